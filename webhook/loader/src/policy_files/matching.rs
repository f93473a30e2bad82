//! What Kubernetes' and Kyverno's CEL policies have in common: how they match, and their expressions.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasmgate_cel::{Dialect, Environment, Expected};
use wasmgate_core::matching::expressions::{any, rule};
use wasmgate_core::matching::{MatchCondition, Rule, RuleOperation, Scope, Selector};
use wasmgate_core::{FailurePolicy, Mode};

/// A policy's `matchConstraints`, or a binding's `matchResources`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MatchResources {
    pub resource_rules: Vec<NamedRule>,
    pub exclude_resource_rules: Vec<NamedRule>,
    pub namespace_selector: Option<Selector>,
    pub object_selector: Option<Selector>,
    /// wasmgate always registers `Equivalent`.
    #[serde(rename = "matchPolicy")]
    _match_policy: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NamedRule {
    operations: Vec<RuleOperation>,
    pub api_groups: Vec<String>,
    api_versions: Vec<String>,
    pub resources: Vec<String>,
    #[serde(default)]
    scope: Scope,
    #[serde(default)]
    pub resource_names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Action {
    Deny,
    Warn,
    Audit,
}

pub struct CelPolicy<'a> {
    /// The spec, from which the expressions are copied as they are.
    pub spec: &'a Value,
    pub constraints: &'a MatchResources,
    pub binding: &'a MatchResources,
    pub conditions: &'a [MatchCondition],
    pub mode: Mode,
    pub failure_policy: Option<FailurePolicy>,
    pub settings: Map<String, Value>,
}

pub fn mode_of(actions: &[Action]) -> Mode {
    if actions.is_empty() || actions.contains(&Action::Deny) { Mode::Enforce } else { Mode::Monitor }
}

impl CelPolicy<'_> {
    /// The spec of a WasmPolicy.
    pub fn into_spec(mut self) -> Result<Value> {
        let (own, binding) = (self.constraints, self.binding);
        ensure!(!own.resource_rules.is_empty(), "spec.matchConstraints.resourceRules: it needs at least one");
        let exclusions = own.exclude_resource_rules.iter().chain(&binding.exclude_resource_rules);
        let (by_name, exclusions): (Vec<_>, Vec<_>) =
            exclusions.partition(|it| !it.resource_names.is_empty());
        let has_names = own.resource_rules.iter().any(|it| !it.resource_names.is_empty());
        let derived = [
            ("resource-names", has_names.then(|| any(own.resource_rules.iter().map(NamedRule::expression)))),
            (
                "binding",
                (!binding.resource_rules.is_empty())
                    .then(|| any(binding.resource_rules.iter().map(NamedRule::expression))),
            ),
            (
                "excluded-names",
                (!by_name.is_empty()).then(|| format!("!{}", any(by_name.iter().map(|it| it.expression())))),
            ),
        ];
        let mut conditions: Vec<_> = derived
            .into_iter()
            .filter_map(|(name, it)| Some(MatchCondition { name: name.to_owned(), expression: it? }))
            .collect();
        // The API server evaluates the entry's conditions, and so spares a call.
        if self.conditions.iter().all(suits_a_webhook) {
            conditions.extend_from_slice(self.conditions);
        } else {
            self.settings.insert("matchConditions".to_owned(), json!(self.conditions));
        }
        for key in ["variables", "validations", "mutations", "auditAnnotations"] {
            self.settings
                .extend(self.spec.get(key).filter(|it| !it.is_null()).map(|it| (key.to_owned(), it.clone())));
        }
        let mut spec = json!({
            "module": wasmgate_cel_policy::MODULE,
            "mode": self.mode,
            "failurePolicy": self.failure_policy,
            "rules": Vec::from_iter(own.resource_rules.iter().map(NamedRule::rule)),
            "excludeRules": Vec::from_iter(exclusions.into_iter().map(NamedRule::rule)),
            "namespaceSelector": both(&own.namespace_selector, &binding.namespace_selector),
            "objectSelector": both(&own.object_selector, &binding.object_selector),
            "matchConditions": conditions,
            "settings": self.settings,
        });
        if let Some(members) = spec.as_object_mut() {
            members.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
        }
        Ok(spec)
    }
}

impl NamedRule {
    fn rule(&self) -> Rule {
        let Self { operations, api_groups, api_versions, resources, scope, .. } = self.clone();
        Rule { operations, api_groups, api_versions, resources, scope, if_setting: None }
    }

    fn expression(&self) -> String {
        match &self.resource_names[..] {
            [] => rule(&self.rule()),
            names => {
                format!("{} && has(request.name) && request.name in {}", rule(&self.rule()), json!(names))
            }
        }
    }
}

fn suits_a_webhook(condition: &MatchCondition) -> bool {
    let environment = Environment::new(Dialect::Kubernetes, &MatchCondition::INPUTS);
    condition.expression.len() <= MatchCondition::MAX_LENGTH
        && environment.compile(&condition.expression, Expected::Bool).is_ok()
}

fn both(one: &Option<Selector>, other: &Option<Selector>) -> Selector {
    let mut selector = one.clone().unwrap_or_default();
    selector.match_expressions.extend(other.iter().flat_map(Selector::requirements));
    selector
}
