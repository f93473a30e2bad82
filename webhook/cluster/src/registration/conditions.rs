//! The matchConditions that spare the API server a call which no policy would look at.

use serde_json::json;
use wasmgate_core::matching::{Match, MatchCondition, PROTECTED, Rule, RuleOperation, Scope};

pub const NAME_PREFIX: &str = "wasmgate.dev/";
/// Past this, evaluating the expression would cost more than the call that it saves.
const MAX_EXPRESSION: usize = 20_000;

const GROUP: &str = "request.resource.group";
const RESOURCE: &str = "request.resource.resource";
const SUBRESOURCE: &str = "(has(request.subResource) ? request.subResource : \"\")";
const IS_NAMESPACED: &str = "(has(request.namespace) && request.namespace != \"\" && \
    !(request.resource.group == \"\" && request.resource.resource == \"namespaces\"))";

pub fn narrowing(matches: &[&Match], rules: &[Rule], with_own_conditions: bool) -> Vec<MatchCondition> {
    let condition =
        |name: &str, expression| MatchCondition { name: format!("{NAME_PREFIX}{name}"), expression };
    let mut conditions = Vec::new();
    if rules
        .iter()
        .any(|rule| rule.api_groups.iter().chain(&rule.resources).any(|name| name.starts_with('*')))
    {
        conditions.push(condition("not-protected", not_protected()));
    }
    let expressions = [with_own_conditions, false].into_iter().map(|with_own| any_policy(matches, with_own));
    let fitting = expressions
        .into_iter()
        .find(|expression| expression.as_ref().is_none_or(|it| it.len() <= MAX_EXPRESSION));
    conditions.extend(fitting.flatten().map(|expression| condition("a-policy-matches", expression)));
    conditions
}

fn not_protected() -> String {
    let (whole, partial): (Vec<_>, Vec<_>) = PROTECTED.iter().partition(|entry| entry.resources.is_empty());
    let groups = format!("{GROUP} in {}", json!(whole.iter().map(|entry| entry.group).collect::<Vec<_>>()));
    let resources = partial.iter().map(|entry| {
        format!("{GROUP} == {} && {RESOURCE} in {}", json!(entry.group), json!(entry.resources))
    });
    format!("!{}", any(resources.chain([groups])))
}

/// Nothing, when the rules say it all.
fn any_policy(matches: &[&Match], with_own_conditions: bool) -> Option<String> {
    let limits = |matching: &Match| {
        let excluded = (!matching.exclude_rules.is_empty())
            .then(|| format!("!{}", any(matching.exclude_rules.iter().map(rule))));
        let own = matching.match_conditions.iter().filter(|_| with_own_conditions);
        // The line break ends a comment at the end of the expression.
        excluded
            .into_iter()
            .chain(own.map(|condition| format!("({}\n)", condition.expression)))
            .collect::<Vec<_>>()
    };
    let policy =
        |matching: &&Match| all([any(matching.rules.iter().map(rule))].into_iter().chain(limits(matching)));
    matches.iter().any(|matching| !limits(matching).is_empty()).then(|| any(matches.iter().map(policy)))
}

fn rule(rule: &Rule) -> String {
    let among = |field: &str, names: &[String]| {
        (!names.iter().any(|name| name == "*")).then(|| format!("{field} in {}", json!(names)))
    };
    let (plain, patterns): (Vec<String>, Vec<String>) =
        rule.resources.iter().cloned().partition(|name| !name.contains('/'));
    let resource = |names: &[String], subresource: &str| {
        all([among(RESOURCE, names), among(SUBRESOURCE, &[subresource.to_owned()])].into_iter().flatten())
    };
    let patterns = patterns
        .iter()
        .filter_map(|name| name.split_once('/'))
        .map(|(name, sub)| resource(&[name.to_owned()], sub));
    let resources = any((!plain.is_empty()).then(|| resource(&plain, "")).into_iter().chain(patterns));
    let operations = (!rule.operations.contains(&RuleOperation::Any))
        .then(|| format!("request.operation in {}", json!(rule.operations)));
    let scope = match rule.scope {
        Scope::Any => None,
        Scope::Namespaced => Some(IS_NAMESPACED.to_owned()),
        Scope::Cluster => Some(format!("!{IS_NAMESPACED}")),
    };
    let versions = among("request.resource.version", &rule.api_versions);
    all([among(GROUP, &rule.api_groups), Some(resources), versions, operations, scope].into_iter().flatten())
}

fn any(terms: impl Iterator<Item = String>) -> String {
    format!("({})", joined(terms, " || ", "false"))
}

fn all(terms: impl Iterator<Item = String>) -> String {
    joined(terms, " && ", "true")
}

fn joined(terms: impl Iterator<Item = String>, operator: &str, if_none: &str) -> String {
    let mut distinct: Vec<String> = Vec::new();
    for term in terms {
        if !distinct.contains(&term) {
            distinct.push(term);
        }
    }
    if distinct.is_empty() { if_none.to_owned() } else { distinct.join(operator) }
}
