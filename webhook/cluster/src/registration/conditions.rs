//! The matchConditions that spare the API server a call which no policy would look at.

use serde_json::json;
use wasmgate_core::matching::{Match, MatchCondition, PROTECTED, Rule, RuleOperation, Scope};

use super::rules;

pub const NAME_PREFIX: &str = "wasmgate.dev/";
/// Below the limit of the API server's parser.
const MAX_EXPRESSION: usize = 50_000;

const GROUP: &str = "request.resource.group";
const RESOURCE: &str = "request.resource.resource";
const SUBRESOURCE: &str = "(has(request.subResource) ? request.subResource : \"\")";
const IS_NAMESPACED: &str = "(has(request.namespace) && request.namespace != \"\" && \
    !(request.resource.group == \"\" && request.resource.resource == \"namespaces\"))";

/// How much of the matching a cluster is asked to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Conditions {
    WithPolicies,
    /// For when the API server refuses the CEL of a policy.
    OursOnly,
    Unsupported,
}

pub fn narrowing(matches: &[&Match], rules: &[Rule], wanted: Conditions) -> Vec<MatchCondition> {
    if wanted == Conditions::Unsupported {
        return Vec::new();
    }
    let condition =
        |name: &str, expression| MatchCondition { name: format!("{NAME_PREFIX}{name}"), expression };
    let catches_protected = |rule: &Rule| {
        let has_group = |group| rule.api_groups.iter().any(|own| own == group);
        has_group("*") || has_group("") && rule.resources.iter().any(|name| name.starts_with('*'))
    };
    let guard = rules.iter().any(catches_protected).then(|| condition("not-protected", not_protected()));
    let exact = any_policy(matches, wanted == Conditions::WithPolicies);
    let expression = exact
        .and_then(|exact| if exact.len() <= MAX_EXPRESSION { Some(exact) } else { exclusions_only(matches) });
    guard.into_iter().chain(expression.map(|expression| condition("a-policy-matches", expression))).collect()
}

/// Stays short with many policies, since those without exclusions count as one.
fn exclusions_only(matches: &[&Match]) -> Option<String> {
    let (plain, mut excluding): (Vec<&Match>, Vec<_>) =
        matches.iter().partition(|it| it.exclude_rules.is_empty());
    let together = Match { rules: rules::union(&plain, None), ..Match::default() };
    excluding.push(&together);
    any_policy(&excluding, false).filter(|expression| expression.len() <= MAX_EXPRESSION)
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
        let exclusions: Vec<_> =
            matching.exclude_rules.iter().filter(|it| it.api_versions == ["*"]).map(rule).collect();
        let excluded = (!exclusions.is_empty()).then(|| format!("!{}", any(exclusions.into_iter())));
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

/// Leaves the version out: a condition sees the one that the client used, not the one that a rule matched.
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
    all([among(GROUP, &rule.api_groups), Some(resources), operations, scope].into_iter().flatten())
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
