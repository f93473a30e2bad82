//! Converts the kinds that a constraint matches to the resources that a webhook's rules match.

use anyhow::{Result, bail, ensure};
use itertools::{Itertools, iproduct};
use serde::Deserialize;
use serde_json::json;
use wasmgate_core::kinds::Resource;
use wasmgate_core::matching::{PROTECTED, Rule, RuleOperation, Scope};

/// The subresources that Gatekeeper registers for: the group and kind of their requests, and their own group and name.
const SUBRESOURCES: [(&str, &str, &str, &str); 7] = [
    ("", "Pod", "", "pods/ephemeralcontainers"),
    ("", "Pod", "", "pods/resize"),
    ("", "Binding", "", "pods/binding"),
    ("policy", "Eviction", "", "pods/eviction"),
    ("", "Service", "", "services/status"),
    ("autoscaling", "Scale", "", "replicationcontrollers/scale"),
    ("autoscaling", "Scale", "apps", "*/scale"),
];

/// An empty list means any.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Kinds {
    api_groups: Vec<String>,
    kinds: Vec<String>,
}

#[derive(Default)]
pub struct Coverage {
    pub rules: Vec<Rule>,
    /// A CEL condition, for when the rules match more than the kinds do.
    pub condition: Option<String>,
    pub never_sent: Vec<String>,
}

pub fn cover(entries: &[Kinds], scope: Scope) -> Result<Coverage> {
    let everything = [Kinds::default()];
    let entries = if entries.is_empty() { &everything } else { entries };
    let mut coverage = Coverage::default();
    let mut is_exact = true;
    for (group, kind) in entries.iter().flat_map(|it| iproduct!(names(&it.api_groups), names(&it.kinds))) {
        if kind.starts_with("Pod") && kind.ends_with("Options") {
            bail!("{kind} arrives only with CONNECT; import the rest, and add a rule for it");
        }
        // Only Kubernetes' own plurals are known without a cluster to ask.
        let is_known = kind != "*" && group != "*" && (!group.contains('.') || group.ends_with(".k8s.io"));
        let resource = if is_known { Resource::guess(group, kind).plural } else { "*".to_owned() };
        if PROTECTED.iter().any(|entry| entry.covers(group, &resource)) {
            let name = format!("{group}/{}", kind.escape_debug());
            coverage.never_sent.push(name.trim_start_matches('/').to_owned());
            continue;
        }
        is_exact &= is_known || kind == "*";
        coverage.add(group, &resource, scope);
        for (own_group, own_kind, parent_group, subresource) in SUBRESOURCES {
            if ["*", own_kind].contains(&kind) && ["*", own_group].contains(&group) {
                coverage.add(parent_group, subresource, scope);
            }
        }
    }
    ensure!(!coverage.rules.is_empty(), "no policy is ever asked about {}", coverage.never_sent.join(", "));
    coverage.condition = (!is_exact).then(|| entries.iter().map(Kinds::condition).join(" || "));
    Ok(coverage)
}

impl Kinds {
    fn condition(&self) -> String {
        let test = |field, list| match names(list)[..] {
            ["*"] => "true".to_owned(),
            _ => format!("request.kind.{field} in {}", json!(list)),
        };
        format!("{} && {}", test("group", &self.api_groups), test("kind", &self.kinds))
    }
}

fn names(list: &[String]) -> Vec<&str> {
    match list.is_empty() || list.iter().any(|name| name == "*") {
        true => vec!["*"],
        false => list.iter().map(String::as_str).collect(),
    }
}

impl Coverage {
    fn add(&mut self, group: &str, resource: &str, scope: Scope) {
        match self.rules.iter_mut().find(|rule| rule.api_groups == [group]) {
            Some(rule) if rule.resources.iter().any(|listed| listed == resource) => {}
            Some(rule) => rule.resources.push(resource.to_owned()),
            None => self.rules.push(Rule {
                operations: vec![RuleOperation::Create, RuleOperation::Update],
                api_groups: vec![group.to_owned()],
                api_versions: vec!["*".to_owned()],
                resources: vec![resource.to_owned()],
                scope,
                if_setting: None,
            }),
        }
    }
}
