//! One request: the conditions, then the mutations in turn, then the validations on their result.

use serde_json::Value as Json;
use wasmgate_cel::{Error, Evaluation};
use wasmgate_core::json::{Document, Node};
use wasmgate_core::{Action, Budget, CelRequest, Edit, Failure, Input, Path, Reply, Report, Review, excerpt};

use crate::compile::{Compiled, Validation};
use crate::host::PolicyHost;
use crate::settings::PatchType;
use crate::{apply, json_patch, params};

const ERROR_CODE: &str = "expression-error";
/// The API server takes no longer result of a messageExpression.
const MAX_MESSAGE_BYTES: usize = 5 << 10;

struct Run<'a> {
    policy: &'a Compiled,
    review: &'a Review,
    input: Input<'a>,
    /// The object, once a mutation has changed it.
    object: Option<Document>,
    reply: Reply,
    /// As in Kubernetes, an expression's error does not keep the others from being evaluated.
    errors: Vec<String>,
}

pub async fn reply(policy: &Compiled, review: &Review, input: Input<'_>) -> Result<Reply, Failure> {
    let reply = Reply { is_unmatched: true, ..Reply::default() };
    let mut run = Run { policy, review, input, object: None, reply, errors: Vec::new() };
    match &policy.param_ref {
        None => run.with_params(policy.params.as_ref().map(Document::root)).await?,
        Some(reference) => {
            for params in params::find(reference, review, &input)? {
                run.with_params(Some(params.root())).await?;
                input.meter.check()?;
            }
        }
    }
    run.finish()
}

impl<'a> Run<'a> {
    async fn with_params(&mut self, params: Option<Node<'_>>) -> Result<(), Failure> {
        if !self.policy.conditions.is_empty() && !self.conditions_hold(params).await? {
            return Ok(());
        }
        self.reply.is_unmatched = false;
        for index in (0..self.policy.mutations.len()).filter(|_| self.review.object().is_some()) {
            // Its future is large, and most policies have no mutations.
            match Box::pin(self.mutated(index, params)).await? {
                Ok(changed) => self.object = changed.or(self.object.take()),
                Err(cause) => self.errors.push(format!("mutations[{index}]: {cause}")),
            }
        }
        self.validate(params).await
    }

    async fn conditions_hold(&mut self, params: Option<Node<'_>>) -> Result<bool, Failure> {
        let host = self.host(params);
        let verdict = CelRequest::conditions_hold(&mut self.evaluation(&host), &self.policy.conditions).await;
        verdict.map_err(|(condition, error)| host.failure(&condition, &error))
    }

    /// The inner error is the expression's own.
    async fn mutated(
        &self,
        index: usize,
        params: Option<Node<'_>>,
    ) -> Result<Result<Option<Document>, String>, Failure> {
        let (host, (kind, program)) = (self.host(params), &self.policy.mutations[index]);
        let patch = match self.evaluation(&host).json(program).await {
            Ok(patch) => patch,
            Err(error) => return own_error(&host, &format!("mutations[{index}]"), &error).map(Err),
        };
        let Some(before) = host.object().filter(|_| patch != Json::Array(Vec::new())) else {
            return Ok(Ok(None));
        };
        let mut budget = Budget::new(&self.input);
        let object = budget.parse("the object", before.raw())?;
        let after = match kind {
            PatchType::JsonPatch => json_patch::apply(object, patch, &mut budget),
            PatchType::ApplyConfiguration => apply::merge(object, patch).map(Some).map_err(Failure::Other),
        };
        let document =
            |after: Json| Document::from_value(&after).map_err(|error| format!("its result is {error}"));
        match after {
            Ok(after) => Ok(after.map(document).transpose()),
            Err(Failure::Other(cause)) => Ok(Err(cause)),
            Err(failure) => Err(failure),
        }
    }

    async fn validate(&mut self, params: Option<Node<'_>>) -> Result<(), Failure> {
        let request = self.request();
        let host = PolicyHost::new(self.policy, request, &self.input, params, self.object.as_ref());
        let mut evaluation =
            Evaluation::new(&self.policy.environment, &host, self.input.limits.memory_bytes());
        for (index, validation) in self.policy.validations.iter().enumerate() {
            let key = || format!("validations[{index}]");
            match evaluation.holds(&validation.program).await {
                Ok(true) => {}
                Ok(false) => {
                    let message = message(&mut evaluation, validation)
                        .await
                        .map_err(|error| host.failure(&key(), &error))?;
                    let report = Report::new(validation.place.clone(), message);
                    self.reply.denials.push(Report { code: validation.code.clone(), ..report });
                }
                Err(error) => self.errors.push(format!("{}: {}", key(), own_error(&host, &key(), &error)?)),
            }
        }
        self.reply.denials.truncate(Reply::MAX_REPORTS);
        for (name, program) in &self.policy.annotations {
            match evaluation.run(program).await {
                Ok(value) => {
                    let value = value.as_str().map(str::trim).filter(|value| !value.is_empty());
                    self.reply
                        .audit_annotations
                        .extend(value.map(|value| (name.clone(), excerpt(value.as_bytes()))));
                }
                Err(error) => {
                    self.errors.push(format!("auditAnnotation {name}: {}", own_error(&host, name, &error)?))
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Reply, Failure> {
        let Self { mut reply, errors, object, policy, .. } = self;
        let has_other_result = !reply.denials.is_empty() || (object.is_some() && !policy.fails_closed);
        if !errors.is_empty() && !has_other_result {
            return Err(excerpt(errors.join("; ").as_bytes()).into());
        }
        let reports = errors.into_iter().take(Reply::MAX_REPORTS).map(|cause| Report {
            code: Some(ERROR_CODE.to_owned()),
            ..Report::new(Path::default(), format!("an expression failed: {cause}"))
        });
        if policy.fails_closed {
            reply.denials.extend(reports)
        } else {
            reply.warnings.extend(reports)
        }
        reply.edits.extend(
            object.map(|it| Edit { path: Path::default(), action: Action::Set(it.root().to_value()) }),
        );
        Ok(reply)
    }

    fn request(&self) -> CelRequest<'a> {
        CelRequest { review: self.review, meter: self.input.meter, limits: self.input.limits }
    }

    fn host<'h>(&'h self, params: Option<Node<'h>>) -> PolicyHost<'h> {
        PolicyHost::new(self.policy, self.request(), &self.input, params, self.object.as_ref())
    }

    fn evaluation<'h>(&'h self, host: &'h PolicyHost<'h>) -> Evaluation<'h> {
        Evaluation::new(&self.policy.environment, host, self.input.limits.memory_bytes())
    }
}

/// The text of an error that concerns one expression only. Any other is the policy's failure.
fn own_error(host: &PolicyHost<'_>, key: &str, error: &Error) -> Result<String, Failure> {
    if error.ends_evaluation() { Err(host.failure(key, error)) } else { Ok(error.to_string()) }
}

/// As in Kubernetes, a messageExpression that fails or gives no single line is passed over.
async fn message<'a>(evaluation: &mut Evaluation<'a>, validation: &'a Validation) -> Result<String, Error> {
    let Some(program) = &validation.message_program else { return Ok(validation.message.clone()) };
    let value = match evaluation.run(program).await {
        Err(error) if error.ends_evaluation() => return Err(error),
        value => value.ok(),
    };
    let text = value.as_ref().and_then(|value| value.as_str()).map(str::trim);
    let text = text.filter(|text| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n'));
    Ok(text.map_or_else(|| validation.message.clone(), |text| excerpt(text.as_bytes())))
}
