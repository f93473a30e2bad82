//! Reads one case, and runs it through the chain.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wasmgate_core::{
    Chain, ClusterFacts, Facts, GroupVersionKind, Inventory, Module, Operation, Outcome, Phrasing, Policy,
    PolicySpec, RequestBuilder, Review, from_value,
};
use wasmgate_loader::read_one_document;

use super::Subjects;
use crate::NAMESPACE;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// An object, or the path of a file that holds one. So is `old_object`.
    object: Value,
    old_object: Value,
    operation: Option<Operation>,
    user: Option<User>,
    /// Members of the AdmissionRequest.
    request: Map<String, Value>,
    settings: Option<Map<String, Value>>,
    /// Members of the policy's entry in a config file.
    policy: Map<String, Value>,
    cluster: ClusterFacts,
    resources: Vec<Value>,
    pub expect: Option<Verdict>,
    message: Option<Messages>,
    pub result: Option<Map<String, Value>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct User {
    username: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    uid: String,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    extra: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Messages {
    One(String),
    Many(Vec<String>),
}

/// Where several policies answer, the later of these counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allowed,
    Warned,
    Changed,
    Denied,
    /// The policy was not asked.
    Unmatched,
    /// It trapped, returned an error or passed a limit.
    Failed,
    /// It does not load with these settings.
    Invalid,
}

pub struct Observed {
    pub verdict: Verdict,
    pub messages: Vec<String>,
    /// The object to store, if it was admitted.
    pub result: Option<Value>,
    /// What became of a changed object that was sent in again.
    pub again: Option<Box<Observed>>,
}

impl Case {
    pub fn messages(&self) -> &[String] {
        match &self.message {
            Some(Messages::One(message)) => std::slice::from_ref(message),
            Some(Messages::Many(messages)) => messages,
            None => &[],
        }
    }

    /// An error means that the case is wrong. A failure of the policy is a verdict.
    pub(super) fn run(&mut self, subjects: &Subjects, folder: &Path) -> Result<Observed> {
        inline(&mut self.object, folder).context("object")?;
        inline(&mut self.old_object, folder).context("oldObject")?;
        for (index, resource) in self.resources.iter_mut().enumerate() {
            inline(resource, folder).with_context(|| format!("resources[{index}]"))?;
            ensure!(resource["metadata"]["name"].is_string(), "resources[{index}]: it needs a metadata.name");
        }
        let review = self.review()?;
        let mut policies = Vec::new();
        for (entry, module) in &subjects.policies {
            match Policy::new(&self.spec(entry.clone(), module)?, module, &Facts::new(self.cluster.clone())) {
                Ok(policy) => policies.push(Arc::new(policy)),
                Err(cause) => {
                    let messages = vec![cause.to_string()];
                    return Ok(Observed { verdict: Verdict::Invalid, messages, result: None, again: None });
                }
            }
        }
        let chain = Chain::new(policies, self.cluster.clone(), Inventory::of_files())
            .protecting(NAMESPACE)
            .with_exceptions(subjects.exceptions.clone());
        subjects.objects.iter().chain(&self.resources).for_each(|it| chain.add_manifest(it, "default"));
        let (mut observed, after) = observe(&chain, &review);
        if observed.verdict == Verdict::Changed {
            observed.again = Some(Box::new(observe(&chain, &after).0));
        }
        Ok(observed)
    }

    fn spec(&self, mut spec: Value, module: &Module) -> Result<PolicySpec> {
        for (key, value) in self.settings.iter().flatten() {
            spec["settings"][key] = value.clone();
        }
        // Some modules state no rules, and their cases must.
        ensure!(
            !module.description.rules.is_empty()
                || self.policy.contains_key("rules")
                || spec.get("rules").is_some(),
            "the module has no rules of its own; add them to policy.yaml, or to the case as policy.rules"
        );
        for (key, value) in &self.policy {
            ensure!(key != "module", "policy.module: name the module with --module");
            spec[key] = value.clone();
        }
        from_value(&spec).context("policy")
    }

    fn review(&self) -> Result<Review> {
        let implied = match (self.object.is_null(), self.old_object.is_null()) {
            (false, true) => Operation::Create,
            (false, false) => Operation::Update,
            (true, false) => Operation::Delete,
            (true, true) => bail!("it needs an object, an oldObject or both"),
        };
        let mut builder = RequestBuilder::create(&self.object);
        builder.old_object = &self.old_object;
        builder.operation = match (self.operation, implied) {
            (Some(Operation::Connect), Operation::Create) => Operation::Connect,
            (Some(stated), _) if stated != implied => bail!(
                "operation: CREATE and CONNECT take an object, DELETE takes an oldObject, and UPDATE takes both"
            ),
            _ => implied,
        };
        if let Some(user) = &self.user {
            builder.user_info = json!(user);
        }
        builder.overrides = self.request.clone().into();
        builder.build().context("request")
    }
}

/// Reads an object that is given as a path.
fn inline(object: &mut Value, folder: &Path) -> Result<()> {
    if let Some(file) = object.as_str().map(|file| folder.join(file)) {
        let read = || read_one_document(&std::fs::read(&file)?);
        *object = read().with_context(|| file.display().to_string())?;
    }
    ensure!(object.is_null() || GroupVersionKind::of(object).is_some(), "it needs an apiVersion and a kind");
    Ok(())
}

/// Returns what happened, and the request with the policy's edits.
fn observe(chain: &Chain, review: &Review) -> (Observed, Review) {
    let answer = chain.admit(review);
    let verdicts = answer.runs.iter().map(|run| match run.outcome {
        Outcome::Allowed => Verdict::Allowed,
        Outcome::Warned | Outcome::Waived | Outcome::WouldChange | Outcome::WouldDeny => Verdict::Warned,
        Outcome::Changed => Verdict::Changed,
        Outcome::Denied => Verdict::Denied,
        Outcome::Failed | Outcome::OutOfTime | Outcome::Unfinished | Outcome::OutOfMemory => Verdict::Failed,
    });
    let verdict = verdicts.max().unwrap_or(Verdict::Unmatched);
    let messages = match verdict {
        Verdict::Unmatched => vec![why_unmatched(review)],
        _ => answer.findings.iter().map(|finding| finding.text(Phrasing::Request)).collect(),
    };
    let result = answer.review().object().filter(|_| answer.is_allowed()).map(|object| object.to_value());
    (Observed { verdict, messages, result, again: None }, answer.review().clone())
}

fn why_unmatched(review: &Review) -> String {
    let text = |keys: &[&str]| review.request().str_at(keys).unwrap_or_default();
    let resource = [text(&["resource", "resource"]), text(&["subResource"])].join("/");
    format!(
        "the policy was not asked about this {} of {:?} in the API group {:?}: its rules, selectors or \
         conditions leave it out, or no policy is ever asked about it",
        text(&["operation"]),
        resource.trim_end_matches('/'),
        text(&["resource", "group"]),
    )
}
