//! ValidatingAdmissionPolicies and MutatingAdmissionPolicies. Each binding makes one policy.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use wasmgate_cel_policy::{NotFoundAction, ParamRef};
use wasmgate_core::matching::{MatchCondition, Selector};
use wasmgate_core::{FailurePolicy, GroupVersionKind, ObjectName, from_value};

use super::matching::{Action, CelPolicy, MatchResources, mode_of};
use super::{Converted, name_of, title};

pub const GROUP: &str = "admissionregistration.k8s.io";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[allow(dead_code, reason = "the fields that are copied as they are must still be known keys")]
struct Spec {
    param_kind: Option<GroupVersionKind>,
    match_constraints: MatchResources,
    match_conditions: Option<Vec<MatchCondition>>,
    failure_policy: Option<FailurePolicy>,
    reinvocation_policy: IgnoredAny,
    variables: IgnoredAny,
    validations: IgnoredAny,
    mutations: IgnoredAny,
    audit_annotations: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Binding {
    policy_name: String,
    param_ref: Option<BindingParams>,
    match_resources: Option<MatchResources>,
    validation_actions: Vec<Action>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct BindingParams {
    name: Option<String>,
    namespace: Option<String>,
    selector: Option<Selector>,
    parameter_not_found_action: NotFoundAction,
}

/// A policy with one binding keeps its name. With several, each name is `POLICY.BINDING`.
pub fn convert(
    policy: &Value,
    all: &[&Value],
    binds_all: bool,
    notes: &mut Vec<String>,
) -> Result<Converted> {
    let name = name_of(policy)?;
    let spec: Spec = from_value(&policy["spec"]).context("spec")?;
    let mut bindings: Vec<_> = all.iter().copied().filter(|object| binds(object, policy)).collect();
    bindings.dedup();
    if bindings.is_empty() && binds_all {
        return Ok(vec![(name.to_owned(), bound(policy, &spec, Binding::default(), all)?)]);
    }
    notes
        .extend(bindings.is_empty().then(|| format!("{} has no binding, so it does nothing", title(policy))));
    let convert = |binding: &&Value| {
        let name =
            if bindings.len() == 1 { name.to_owned() } else { format!("{name}.{}", name_of(binding)?) };
        anyhow::Ok((name, bound(policy, &spec, from_value(&binding["spec"]).context("spec")?, all)?))
    };
    bindings.iter().map(|binding| convert(binding).with_context(|| title(binding))).collect()
}

pub fn check_binding(binding: &Value, all: &[&Value]) -> Result<()> {
    let Binding { policy_name, .. } = from_value(&binding["spec"]).context("spec")?;
    ensure!(
        all.iter().any(|policy| binds(binding, policy)),
        "its policy {policy_name:?} is not among the files"
    );
    Ok(())
}

fn binds(binding: &Value, policy: &Value) -> bool {
    let kind = binding["kind"].as_str().and_then(|kind| kind.strip_suffix("Binding"));
    kind.is_some_and(|kind| policy["kind"] == kind)
        && binding["spec"]["policyName"] == policy["metadata"]["name"]
}

fn bound(policy: &Value, spec: &Spec, binding: Binding, all: &[&Value]) -> Result<Value> {
    let settings = spec.param_kind.as_ref().map(|kind| params(kind, binding.param_ref, all));
    CelPolicy {
        spec: &policy["spec"],
        constraints: &spec.match_constraints,
        binding: &binding.match_resources.unwrap_or_default(),
        conditions: spec.match_conditions.as_deref().unwrap_or_default(),
        mode: mode_of(&binding.validation_actions),
        failure_policy: spec.failure_policy,
        settings: Map::from_iter(settings.map(|(key, value)| (key.to_owned(), value))),
    }
    .into_spec()
}

/// An object among the files is copied into the settings, if it is the same one for every request.
fn params(
    kind: &GroupVersionKind,
    reference: Option<BindingParams>,
    all: &[&Value],
) -> (&'static str, Value) {
    let Some(BindingParams { name, namespace, selector, parameter_not_found_action }) = reference else {
        return ("params", Value::Null);
    };
    let [name, namespace] = [name, namespace].map(|text| text.filter(|text| !text.is_empty()));
    let is_it = |object: &&&Value| {
        let own = ObjectName::of(object);
        GroupVersionKind::of(object).as_ref() == Some(kind)
            && Some(&own.name) == name.as_ref()
            && (own.namespace.is_empty() || Some(&own.namespace) == namespace.as_ref())
    };
    if let Some(object) = all.iter().find(is_it) {
        return ("params", Value::clone(object));
    }
    let GroupVersionKind { api_version, kind } = kind.clone();
    ("paramRef", json!(ParamRef { api_version, kind, namespace, name, selector, parameter_not_found_action }))
}
