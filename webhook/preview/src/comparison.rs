//! The findings that only one of two sets of policies has, by policy, namespace and workload.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use wasmgate_core::json::Node;
use wasmgate_core::{
    Detail, Finding, Level, ObjectReference, Path, Step, Verdict, containers_at, is_made_by_a_workload,
    one_line, owners_of,
};

#[derive(Default)]
pub struct Comparison {
    pub(crate) objects: usize,
    pub(crate) changes: BTreeMap<Group, Changes>,
    /// What the proposed policies object to, whether or not the current ones do too.
    pub(crate) violations: BTreeMap<Group, BTreeSet<Fault>>,
    pub(crate) not_checked: BTreeSet<String>,
}

/// One policy and one workload. An object that nothing owns is a workload of its own.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Group {
    pub policy: String,
    pub namespace: Option<String>,
    pub kind: String,
    pub name: String,
}

#[derive(Default)]
pub(crate) struct Changes {
    pub objects: usize,
    pub added: BTreeSet<Fault>,
    pub removed: BTreeSet<Fault>,
}

/// A finding without what tells a Pod from its template, or one Pod from another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Fault {
    pub effect: Effect,
    pub code: Option<String>,
    pub containers: Vec<String>,
    pub field: String,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Effect {
    Refused,
    Failed,
    Changed,
    WouldRefuse,
    WouldChange,
    Waived,
    Warned,
}

/// The kind and name by which an exception covers the object and its Pods.
fn workload_of(reference: &ObjectReference, object: &Value, verdict: &Verdict) -> (String, String) {
    let follows_owner = |it: &Node<'_>| reference.kind == "Pod" || is_made_by_a_workload(*it);
    let owner = verdict.review().object().filter(follows_owner).and_then(|object| owners_of(object).pop());
    let prefix = object["metadata"]["generateName"].as_str().filter(|_| object["metadata"]["name"].is_null());
    owner.unwrap_or_else(|| {
        (reference.kind.clone(), prefix.map_or_else(|| reference.name.clone(), |it| format!("{it}*")))
    })
}

impl Comparison {
    pub(crate) fn add(&mut self, object: &Value, current: &Verdict, proposed: &Verdict) {
        self.objects += 1;
        let reference = ObjectReference::of(object);
        let (kind, name) = workload_of(&reference, object, proposed);
        let group = |policy: &str| Group {
            policy: policy.to_owned(),
            namespace: reference.namespace.clone(),
            kind: kind.clone(),
            name: name.clone(),
        };
        let [before, after] = [current, proposed].map(|verdict| self.faults_in(verdict, &reference));
        for (policy, fault) in
            after.iter().filter(|(_, it)| matches!(it.effect, Effect::Refused | Effect::WouldRefuse))
        {
            self.violations.entry(group(policy)).or_default().insert(fault.clone());
        }
        let mut touched = BTreeSet::new();
        for entry @ (policy, fault) in before.symmetric_difference(&after) {
            let changes = self.changes.entry(group(policy)).or_default();
            changes.objects += usize::from(touched.insert(policy));
            if after.contains(entry) { &mut changes.added } else { &mut changes.removed }
                .insert(fault.clone());
        }
    }

    /// Whether a write that passes today would be refused or changed, be it only once a policy is enforced.
    pub fn affects_writes(&self) -> bool {
        self.changes.values().flat_map(|changes| &changes.added).any(|fault| fault.effect < Effect::Waived)
    }

    pub fn is_complete(&self) -> bool {
        self.not_checked.is_empty()
    }

    fn faults_in(&mut self, verdict: &Verdict, object: &ObjectReference) -> BTreeSet<(Arc<str>, Fault)> {
        let (unknown, known): (Vec<_>, Vec<_>) =
            verdict.findings.iter().partition(|it| it.level == Level::NotChecked);
        self.not_checked.extend(unknown.iter().map(ToString::to_string));
        let fault = |finding: &Finding| {
            let containers =
                verdict.review().object().map(|it| containers_at(it, &finding.path)).unwrap_or_default();
            let message = if object.is_secret() { "" } else { &finding.message };
            let (code, field) = (finding.code.as_deref().map(str::to_owned), field_of(&finding.path));
            Some((
                finding.policy.clone()?,
                Fault {
                    effect: effect_of(finding),
                    code,
                    containers,
                    field,
                    message: one_line(message, 300),
                },
            ))
        };
        known.into_iter().filter_map(fault).collect()
    }
}

fn effect_of(finding: &Finding) -> Effect {
    match (&finding.detail, finding.level) {
        (Detail::Failure { .. }, _) => Effect::Failed,
        (Detail::MonitoredDenial, _) => Effect::WouldRefuse,
        (Detail::Edit { monitored: true, .. }, _) => Effect::WouldChange,
        (Detail::Waived { .. }, _) => Effect::Waived,
        (_, Level::Refused) => Effect::Refused,
        (_, Level::Changed) => Effect::Changed,
        _ => Effect::Warned,
    }
}

/// The place within the Pod, or within the container if it is in one.
fn field_of(path: &Path) -> String {
    let is = |step: &Step, names: &[&str]| matches!(step, Step::Key(key) if names.contains(&key.as_str()));
    let container =
        path.0.iter().position(|step| is(step, &["containers", "initContainers", "ephemeralContainers"]));
    let template = path.0.iter().take(4).position(|step| is(step, &["template"]));
    let start = container.map(|at| at + 2).filter(|at| *at <= path.0.len()).or(template.map(|at| at + 1));
    one_line(&Path(path.0[start.unwrap_or_default()..].to_vec()).to_string(), 200)
}
