//! Kubewarden's protocol, which is the same JSON over two transports: waPC and a WASI command.

pub mod command;
mod host;
pub mod metadata;
mod selectors;
mod unknown_fields;
pub mod wapc;

use serde_json::Value;
use wasmgate_core::abi::kind;
use wasmgate_core::json::{Document, Node, restore_numbers};
use wasmgate_core::{
    Action, Budget, Edit, Evaluator, Failure, Input, Path, PendingReply, Reply, Report, Review, excerpt,
};

use crate::splice;

#[derive(Clone, Copy)]
enum Operation {
    Validate,
    ValidateSettings,
}

enum Kubewarden {
    Wapc(wapc::Wapc),
    Command(command::Command),
}

impl Evaluator for Kubewarden {
    fn evaluate<'a>(&'a self, review: &'a Review, input: Input<'a>) -> PendingReply<'a> {
        Box::pin(async move {
            let answer = self.ask(Operation::Validate, payload(review, None, &input), &input).await?;
            let answer = answer.root();
            let mut reply = Reply { warnings: warnings(answer)?, ..Reply::default() };
            let annotations = answer.at(&["audit_annotations"]).into_iter().flat_map(Node::children);
            let pair = |it: Node<'_>| Some((excerpt(it.key()?.as_bytes()), excerpt(it.as_str()?.as_bytes())));
            reply.audit_annotations = annotations.filter_map(pair).take(Reply::MAX_REPORTS).collect();
            if !flag(answer, "accepted")? {
                reply.denials.push(Report::new(Path::default(), reason(answer.at(&["message"]))));
            } else if let Some(mutated) = answer.at(&["mutated_object"]) {
                self.take_mutation(review, mutated, &input, &mut reply).await?;
            }
            Ok(reply)
        })
    }

    fn check_settings(&self, input: Input<'_>) -> Result<(), Failure> {
        let settings = input.settings.root().raw().to_vec();
        let answer = pollster::block_on(self.ask(Operation::ValidateSettings, settings, &input))?;
        let answer = answer.root();
        if flag(answer, "valid")? { Ok(()) } else { Err(reason(answer.at(&["message"])).into()) }
    }
}

impl Kubewarden {
    /// Runs one operation on a new instance.
    async fn ask(
        &self,
        operation: Operation,
        payload: Vec<u8>,
        input: &Input<'_>,
    ) -> Result<Document, Failure> {
        let answer = match self {
            Self::Wapc(wapc) => wapc.call(operation, payload, input).await?,
            Self::Command(command) => command.call(operation, payload, input).await?,
        };
        Ok(Document::parse(answer).map_err(|error| format!("its reply is {error}"))?)
    }

    async fn take_mutation(
        &self,
        review: &Review,
        mutated: Node<'_>,
        input: &Input<'_>,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let original = review.object().ok_or("there is no object to edit")?.to_value();
        let mut returned = read_object(mutated, input)?;
        let probe = |object: Value| -> unknown_fields::Answer<'_> {
            Box::pin(async move {
                let payload = payload(review, Some(object.to_string().as_bytes()), input);
                match self.ask(Operation::Validate, payload, input).await {
                    Ok(answer) => Ok(Some(answer.root())
                        .filter(|answer| flag(*answer, "accepted") == Ok(true))
                        .and_then(|answer| read_object(answer.at(&["mutated_object"])?, input).ok())),
                    Err(failure) if failure.is_timeout() => Err(failure),
                    Err(_) => Ok(None),
                }
            })
        };
        let removed = unknown_fields::restore(&original, &mut returned, &probe).await?;
        restore_numbers(&original, &mut returned);
        // The chain abbreviates a long list of changes, but always reports one that has an explanation.
        let removed = removed.into_iter().take(Reply::MAX_REPORTS);
        reply.explanations.extend(removed.map(|path| Report::new(path, "removed")));
        reply.edits.push(Edit { path: Path::default(), action: Action::Set(returned) });
        Ok(())
    }
}

/// Kubewarden leaves out the request's null members, and its Rust SDK cannot read them.
fn payload(review: &Review, object: Option<&[u8]>, input: &Input<'_>) -> Vec<u8> {
    let (request, settings) = (review.request(), input.settings.root().raw());
    let mut payload = Vec::with_capacity(request.raw().len() + settings.len() + 32);
    payload.extend(br#"{"request":"#);
    splice::request(&mut payload, request, object);
    payload.extend(br#","settings":"#);
    payload.extend(settings);
    payload.push(b'}');
    payload
}

fn read_object(mutated: Node<'_>, input: &Input<'_>) -> Result<Value, Failure> {
    let object = Budget::new(input).parse("its mutated_object", mutated.raw())?;
    if object.is_object() { Ok(object) } else { Err("its mutated_object is not a map".into()) }
}

pub fn flag(answer: Node<'_>, key: &str) -> Result<bool, Failure> {
    match answer.get(key).map(Node::kind) {
        Some(kind::TRUE) => Ok(true),
        Some(kind::FALSE) => Ok(false),
        _ => Err(format!("its reply is malformed: `{key}` must be true or false").into()),
    }
}

pub fn reason(message: Option<Node<'_>>) -> String {
    let text = message.and_then(Node::text).filter(|text| !text.is_empty());
    text.map_or_else(|| "refused, with no reason given".to_owned(), |text| excerpt(&text))
}

pub fn warnings(answer: Node<'_>) -> Result<Vec<Report>, Failure> {
    let Some(list) = answer.at(&["warnings"]) else { return Ok(Vec::new()) };
    let report = |item: Node<'_>| Some(Report::new(Path::default(), excerpt(item.as_str()?.as_bytes())));
    let reports: Option<Vec<_>> = list.children().take(Reply::MAX_REPORTS).map(report).collect();
    let reports = reports.filter(|_| list.kind() == kind::ARRAY);
    Ok(reports.ok_or("its reply is malformed: `warnings` must be a list of strings")?)
}
