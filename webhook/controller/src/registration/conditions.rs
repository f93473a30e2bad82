//! The matchConditions of a webhook: its policies' own, and those that state what rules cannot.

use k8s_openapi::api::admissionregistration::v1::MatchCondition;
use serde_json::json;
use wasmgate_core::matching::expressions::{GROUP, RESOURCE, SUBRESOURCE, VERSION, all, any, rule};
use wasmgate_core::matching::{Match, PROTECTED, Rule, RuleOperation};
use wasmgate_core::{FINALIZER_BOOKKEEPING, FailurePolicy, Webhook};

use super::rules;

pub const NAME_PREFIX: &str = "wasmgate.dev/";
/// Comparing two lists of finalizers is quadratic, and all conditions of a webhook share one cost limit.
const MAX_FINALIZERS: usize = 100;

/// `rules` are those that are registered. Without `takes_own`, the policies' own conditions are left to the chain.
pub fn of(webhook: &Webhook, rules: &[Rule], takes_own: bool) -> Vec<MatchCondition> {
    let matches: Vec<&Match> = webhook.policies.iter().map(|policy| &policy.matcher.spec).collect();
    let own = if takes_own { &webhook.shared_match().match_conditions[..] } else { &[] };
    let mut conditions = Vec::new();
    let mut add =
        |name: &str, expression: Option<String>| conditions.extend(expression.map(|it| named(name, it)));
    add("not-protected", rules.iter().any(catches_protected).then(not_protected));
    if webhook.has_stock_matching() {
        add("a-policy-matches", any_policy(&matches, takes_own));
    } else {
        add("not-excluded", not_excluded(&webhook.shared_match().exclude_rules, rules));
        for (index, condition) in own.iter().enumerate() {
            add(&format!("condition-{}", index + 1), Some(condition.expression.clone()));
        }
    }
    // The API server skips a webhook if any condition is false, even when another one errs and would refuse the write.
    let may_refuse =
        webhook.failure_policy == FailurePolicy::Fail && !own.is_empty() && !webhook.has_stock_matching();
    add(
        "not-only-finalizers",
        (may_refuse && rules.iter().any(takes_updates)).then(|| not_pure_removal(rules)),
    );
    conditions
}

pub fn outside(namespaces: &[String]) -> MatchCondition {
    named("not-exempt", format!("!(has(request.namespace) && request.namespace in {})", json!(namespaces)))
}

fn named(name: &str, expression: String) -> MatchCondition {
    MatchCondition { name: format!("{NAME_PREFIX}{name}"), expression }
}

fn catches_protected(rule: &Rule) -> bool {
    let has_group = |group| rule.api_groups.iter().any(|own| own == group);
    has_group("*") || has_group("") && rule.resources.iter().any(|name| name.starts_with('*'))
}

fn takes_updates(rule: &Rule) -> bool {
    rule.operations.iter().any(|operation| matches!(operation, RuleOperation::Update | RuleOperation::Any))
}

fn not_protected() -> String {
    let (whole, partial): (Vec<_>, Vec<_>) = PROTECTED.iter().partition(|entry| entry.resources.is_empty());
    let groups = format!("{GROUP} in {}", json!(whole.iter().map(|entry| entry.group).collect::<Vec<_>>()));
    let resources = partial.iter().map(|entry| {
        format!("{GROUP} == {} && {RESOURCE} in {}", json!(entry.group), json!(entry.resources))
    });
    format!("!{}", any(resources.chain([groups])))
}

/// The same test as the chain makes, for an update that only removes finalizers.
fn not_pure_removal(rules: &[Rule]) -> String {
    let list = |object: &str, holder: &str| {
        format!(
            "(has({object}.{holder}) && has({object}.{holder}.finalizers) ? {object}.{holder}.finalizers : [])"
        )
    };
    let compare = |holder: &str, operator: &str| {
        format!("size({}) {operator} size({})", list("object", holder), list("oldObject", holder))
    };
    let adds_none = |holder: &str| {
        let (new, old) = (list("object", holder), list("oldObject", holder));
        format!("size({old}) <= {MAX_FINALIZERS} && {} && {new}.all(f, f in {old})", compare(holder, "<="))
    };
    let same_members = |path: &str, ignored: &[&str]| {
        let (new, old, ignored) = (format!("object{path}"), format!("oldObject{path}"), json!(ignored));
        format!(
            "{new}.all(k, k in {ignored} || k in {old} && {new}[k] == {old}[k]) && {old}.all(k, k in {ignored} || k in {new})"
        )
    };
    let removal = |holders: &[&str], ignored: &[&str]| {
        let fewer = any(holders.iter().map(|holder| compare(holder, "<")));
        let rest = [same_members("", ignored), same_members(".metadata", &FINALIZER_BOOKKEEPING)];
        all([fewer].into_iter().chain(holders.iter().map(|holder| adds_none(holder))).chain(rest))
    };
    let of_namespace = rules::match_resource(rules, "", "namespaces/finalize").then(|| {
        let finalizes =
            format!("{GROUP} == \"\" && {RESOURCE} == \"namespaces\" && {SUBRESOURCE} == \"finalize\"");
        all([finalizes, removal(&["metadata", "spec"], &["metadata", "spec", "status"])].into_iter())
    });
    let removals = [removal(&["metadata"], &["metadata"])].into_iter().chain(of_namespace);
    format!("!(request.operation == \"UPDATE\" && {})", any(removals))
}

/// A condition sees the version that the client used, not the one that a rule had it converted to. An
/// exclusion for which that matters is left to the chain.
fn not_excluded(exclusions: &[Rule], rules: &[Rule]) -> Option<String> {
    let exclusion = |exclusion: &Rule| {
        let overlapping = || rules.iter().filter(|rule| rule.overlaps(exclusion));
        let has = |version: &String| exclusion.api_versions.iter().any(|it| it == "*" || it == version);
        match () {
            () if overlapping().next().is_none() => None,
            () if overlapping().all(|rule| rule.api_versions.iter().all(has)) => Some(rule(exclusion)),
            () if overlapping().all(|rule| rule.api_versions == ["*"]) => {
                Some(format!("{} && {VERSION} in {}", rule(exclusion), json!(exclusion.api_versions)))
            }
            () => None,
        }
    };
    let exclusions: Vec<_> = exclusions.iter().filter_map(exclusion).collect();
    (!exclusions.is_empty()).then(|| format!("!{}", any(exclusions.into_iter())))
}

/// For the built-ins, whose exclusions and conditions differ. There is none when the rules say it all.
fn any_policy(matches: &[&Match], takes_own: bool) -> Option<String> {
    let limits = |matching: &Match| {
        let own = matching.match_conditions.iter().filter(|_| takes_own);
        // The line break ends a comment at the end of the expression.
        let own = own.map(|condition| format!("({}\n)", condition.expression));
        not_excluded(&matching.exclude_rules, &matching.rules).into_iter().chain(own).collect::<Vec<_>>()
    };
    let policy =
        |matching: &&Match| all([any(matching.rules.iter().map(rule))].into_iter().chain(limits(matching)));
    matches.iter().any(|matching| !limits(matching).is_empty()).then(|| any(matches.iter().map(policy)))
}
