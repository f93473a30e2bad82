//! What is kept of a verdict: in the API server's audit log, and in the decision log. Neither gets a value of the object.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::names::is_label_value;
use crate::{Finding, Run, Verdict, one_line};

const MAX_POLICIES: usize = 50;
const MAX_ITEMS: usize = 20;
const MAX_KEY: usize = 63;

#[derive(Serialize)]
struct PolicyRecord<'a> {
    policy: &'a str,
    outcome: &'static str,
    codes: BTreeSet<&'a str>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    exceptions: BTreeSet<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    places: Option<BTreeSet<String>>,
}

impl Verdict {
    /// The API server puts the webhook's name before each key.
    pub(crate) fn audit_annotations(&self) -> BTreeMap<String, String> {
        let own =
            self.runs.iter().flat_map(|run| run.audit_annotations.iter().map(move |it| (&run.policy, it)));
        let named = own.filter(|(_, (key, _))| !key.is_empty() && is_label_value(key)).map(
            |(policy, (key, value))| {
                let policy = policy[..policy.len().min((MAX_KEY - 1).saturating_sub(key.len()))]
                    .trim_start_matches(['-', '.', '_']);
                (if policy.is_empty() { key.clone() } else { format!("{policy}.{key}") }, value.clone())
            },
        );
        let mut annotations: BTreeMap<_, _> = named.take(MAX_ITEMS).collect();
        if !self.findings.is_empty() {
            annotations.insert(
                "findings".to_owned(),
                serde_json::to_string(&self.records(false)).unwrap_or_default(),
            );
        }
        annotations
    }

    /// `None` if no policy had anything to say.
    pub fn decision(&self, phase: &str) -> Option<Value> {
        self.findings.first()?;
        let text = |keys: &[&str]| self.before.request().str_at(keys).map(|text| one_line(&text, 300));
        let metadata =
            |key| self.before.subject()?.str_at(&["metadata", key]).map(|text| one_line(&text, 300));
        Some(json!({
            "time": jiff::Timestamp::now().to_string(),
            "uid": text(&["uid"]),
            "user": text(&["userInfo", "username"]),
            "phase": phase,
            "operation": self.before.operation(),
            "object": {
                "group": text(&["kind", "group"]), "version": text(&["kind", "version"]), "kind": text(&["kind", "kind"]),
                "subresource": text(&["subResource"]), "namespace": text(&["namespace"]),
                "name": metadata("name").or_else(|| text(&["name"])), "generateName": metadata("generateName"),
            },
            "dryRun": self.before.request().get("dryRun").is_some_and(|flag| flag.raw() == b"true"),
            "allowed": self.is_allowed(),
            "policies": self.records(true),
        }))
    }

    fn records<'a>(&'a self, is_detailed: bool) -> Vec<PolicyRecord<'a>> {
        let by_policy = self.findings.iter().into_group_map_by(|finding| finding.policy.as_deref());
        let record = |run: &'a Run| {
            let own = by_policy.get(&Some(&*run.policy))?;
            let findings = || own.iter().copied();
            let places = || {
                findings()
                    .filter(|it| !it.path.is_root())
                    .take(MAX_ITEMS)
                    .map(|it| one_line(&it.path.to_string(), 200))
            };
            Some(PolicyRecord {
                policy: &run.policy,
                outcome: run.outcome.as_str(),
                codes: first(findings().filter_map(|finding| finding.code.as_deref())),
                exceptions: first(
                    findings().filter_map(Finding::exception).map(|exception| exception.name.as_str()),
                ),
                digest: is_detailed.then_some(&run.digest),
                places: is_detailed.then(|| places().collect()),
            })
        };
        self.runs.iter().filter_map(record).take(MAX_POLICIES).collect()
    }
}

fn first<'a>(names: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    BTreeSet::from_iter(names).into_iter().take(MAX_ITEMS).collect()
}
