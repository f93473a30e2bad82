//! Runs a policy function natively, for `cargo test`.
//!
//! Only the function runs. Rules, selectors and limits belong to the host: `wasmgate policy test`
//! covers those.

use std::fmt;

use serde_json::{Value, json};

use crate::host::{SESSION, Session};
use crate::{Outcome, Request, Settings, abi, entry};

/// A request to try a policy on.
#[derive(Clone, Debug)]
pub struct Case {
    input: Value,
    resources: Vec<Value>,
}

/// What a policy said.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The object after the policy's edits.
    pub object: Value,
    pub changed: bool,
    pub denials: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub explanations: Vec<Finding>,
    /// The codes that the policy gave its denials, warnings and explanations, in the order of reporting.
    pub codes: Vec<String>,
    /// The error that the policy returned, or the reason that its settings or edits were refused.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub path: String,
    pub value: String,
    pub message: String,
}

impl Case {
    pub fn create(object: Value) -> Self {
        Self::new("CREATE", object, Value::Null)
    }

    pub fn update(old_object: Value, object: Value) -> Self {
        Self::new("UPDATE", object, old_object)
    }

    pub fn delete(old_object: Value) -> Self {
        Self::new("DELETE", Value::Null, old_object)
    }

    fn new(operation: &str, object: Value, old_object: Value) -> Self {
        let subject = if object.is_null() { &old_object } else { &object };
        let api_version = subject["apiVersion"].as_str().unwrap_or_default();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let kind = json!({"group": group, "version": version, "kind": subject["kind"]});
        let request = json!({
            "kind": kind, "requestKind": kind, "operation": operation,
            "name": subject["metadata"]["name"], "namespace": subject["metadata"]["namespace"],
            "object": object, "oldObject": old_object,
        });
        Self { input: json!({"request": request, "settings": {}, "cluster": {}}), resources: Vec::new() }
    }

    /// Sets a member of the AdmissionRequest, such as `userInfo`.
    pub fn request(mut self, key: &str, value: Value) -> Self {
        self.input["request"][key] = value;
        self
    }

    pub fn settings(mut self, settings: Value) -> Self {
        self.input["settings"] = settings;
        self
    }

    pub fn cluster(mut self, facts: Value) -> Self {
        self.input["cluster"] = facts;
        self
    }

    /// Adds an object for lookups to find.
    pub fn resource(mut self, object: Value) -> Self {
        self.resources.push(object);
        self
    }

    pub fn run<O: Outcome>(self, policy: impl FnOnce(Request) -> O) -> Verdict {
        self.in_session(|| entry::evaluate(policy))
    }

    /// Checks the settings as the host does at load, and then runs the policy with them.
    pub fn run_with_settings<S: Settings, O: Outcome>(
        self,
        policy: impl FnOnce(Request, &S) -> O,
    ) -> Verdict {
        let checked = self.clone().in_session(entry::check_settings::<S>);
        if checked.failure.is_some() { checked } else { self.in_session(|| entry::evaluate_with(policy)) }
    }

    fn in_session(self, run: impl FnOnce()) -> Verdict {
        SESSION.set(Session { input: self.input, resources: self.resources, ..Session::default() });
        run();
        let Session { input, edits, mut verdict, .. } = SESSION.take();
        verdict.object = input["request"]["object"].clone();
        if let Err(error) = abi::apply(&mut verdict.object, edits) {
            verdict.failure = Some(error.to_string());
        }
        verdict.changed = verdict.object != input["request"]["object"];
        verdict
    }
}

impl Verdict {
    pub fn is_denied(&self) -> bool {
        !self.denials.is_empty()
    }

    /// Whether the policy admitted the object unchanged and with no warning.
    pub fn is_silent(&self) -> bool {
        !self.changed && !self.is_denied() && self.warnings.is_empty() && self.failure.is_none()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} = {:?}: {}", self.path, self.value, self.message)
    }
}
