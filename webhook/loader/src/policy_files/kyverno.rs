//! Kyverno's ValidatingPolicy and MutatingPolicy.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use wasmgate_core::matching::{MatchCondition, NAMESPACE_NAME_LABEL, Selector};
use wasmgate_core::{FailurePolicy, Mode, from_value};

use super::matching::{Action, CelPolicy, MatchResources, mode_of};
use super::{Converted, name_of, title};

/// Those for which Kyverno generates rules unless a policy names others.
const POD_CONTROLLERS: [&str; 6] =
    ["daemonsets", "deployments", "replicasets", "statefulsets", "jobs", "cronjobs"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[allow(dead_code, reason = "the fields that are copied or read as they are must still be known keys")]
struct Spec {
    match_constraints: MatchResources,
    match_conditions: Option<Vec<MatchCondition>>,
    failure_policy: Option<FailurePolicy>,
    validation_actions: Vec<Action>,
    target_match_constraints: Option<IgnoredAny>,
    autogen: IgnoredAny,
    evaluation: IgnoredAny,
    webhook_configuration: IgnoredAny,
    reinvocation_policy: IgnoredAny,
    variables: IgnoredAny,
    validations: IgnoredAny,
    mutations: IgnoredAny,
    audit_annotations: IgnoredAny,
}

pub fn convert(policy: &Value, notes: &mut Vec<String>) -> Result<Converted> {
    let kind = policy["kind"].as_str().unwrap_or_default();
    let mutates = match kind.trim_start_matches("Namespaced") {
        "ValidatingPolicy" => false,
        "MutatingPolicy" => true,
        "ClusterPolicy" | "Policy" => bail!(
            "wasmgate does not run Kyverno's older policy language. Rewrite each rule as a ValidatingPolicy or a \
             MutatingPolicy of policies.kyverno.io, whose expressions are CEL, or look for it in `wasmgate policy list`"
        ),
        _ => bail!("of Kyverno's kinds, wasmgate runs only ValidatingPolicy and MutatingPolicy"),
    };
    let spec: Spec = from_value(&policy["spec"]).context("spec")?;
    let evaluation = &policy["spec"]["evaluation"];
    ensure!(
        evaluation["mode"].as_str().is_none_or(|mode| mode == "Kubernetes"),
        "spec.evaluation.mode: wasmgate judges only Kubernetes objects"
    );
    ensure!(
        spec.target_match_constraints.is_none(),
        "spec.targetMatchConstraints: wasmgate changes only the object that is written"
    );
    let acts_on_admission = evaluation["admission"]["enabled"] != false;
    if !acts_on_admission {
        notes.push(format!("{} is turned off for admission, so it runs in monitor mode", title(policy)));
    }
    let (mut name, mut scope) = (name_of(policy)?.to_owned(), MatchResources::default());
    if kind.starts_with("Namespaced") {
        let namespace = policy["metadata"]["namespace"].as_str().context("it has no metadata.namespace")?;
        let match_labels = [(NAMESPACE_NAME_LABEL.to_owned(), namespace.to_owned())].into();
        scope.namespace_selector = Some(Selector { match_labels, ..Selector::default() });
        scope.exclude_resource_rules = vec![from_value(&json!({
            "operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"], "scope": "Cluster",
        }))?];
        name = format!("{namespace}.{name}");
    }
    let mut converted = CelPolicy {
        spec: &policy["spec"],
        constraints: &spec.match_constraints,
        binding: &scope,
        conditions: spec.match_conditions.as_deref().unwrap_or_default(),
        mode: if acts_on_admission { mode_of(&spec.validation_actions) } else { Mode::Monitor },
        failure_policy: spec.failure_policy,
        settings: Map::from_iter([("dialect".to_owned(), json!("kyverno"))]),
    }
    .into_spec()?;
    if let Some(workloads) = autogen(&policy["spec"], &spec.match_constraints).filter(|_| !mutates) {
        converted["workloads"] = json!(workloads);
    }
    Ok(vec![(name, converted)])
}

/// Kyverno generates rules for Pod controllers only from a policy about Pods and nothing else.
fn autogen(spec: &Value, constraints: &MatchResources) -> Option<Vec<&'static str>> {
    let [rule] = &constraints.resource_rules[..] else { return None };
    let operations = spec["matchConstraints"]["resourceRules"][0]["operations"].as_array()?;
    let is_plain = rule.api_groups == [""]
        && rule.resources == ["pods"]
        && rule.resource_names.is_empty()
        && operations.iter().any(|it| it == "CREATE" || it == "*")
        && constraints.exclude_resource_rules.is_empty()
        && constraints.object_selector.as_ref().is_none_or(Selector::is_empty);
    let chosen = spec["autogen"]["podControllers"]["controllers"].as_array();
    let is_chosen = |name: &&str| {
        chosen.map_or(POD_CONTROLLERS.contains(name), |chosen| chosen.iter().any(|it| it == name))
    };
    let controllers: Vec<_> =
        POD_CONTROLLERS.into_iter().chain(["replicationcontrollers"]).filter(is_chosen).collect();
    (is_plain && !controllers.is_empty()).then_some(controllers)
}
