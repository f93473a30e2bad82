//! Writes rules as CEL, for what a webhook's own rules cannot state.

use serde_json::json;

use super::{Rule, RuleOperation, Scope};

pub const GROUP: &str = "request.resource.group";
pub const VERSION: &str = "request.resource.version";
pub const RESOURCE: &str = "request.resource.resource";
pub const SUBRESOURCE: &str = "(has(request.subResource) ? request.subResource : \"\")";
const IS_NAMESPACED: &str = "(has(request.namespace) && request.namespace != \"\" && \
    !(request.resource.group == \"\" && request.resource.resource == \"namespaces\"))";

/// It leaves the version out.
pub fn rule(rule: &Rule) -> String {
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

pub fn any(terms: impl Iterator<Item = String>) -> String {
    format!("({})", joined(terms, " || ", "false"))
}

pub fn all(terms: impl Iterator<Item = String>) -> String {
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
