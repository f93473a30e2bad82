//! A finding about something that a cluster stores.

use serde::Serialize;
use serde_json::Value;
use wasmgate_core::{Finding, Level, ObjectReference, Verdict};

pub struct AuditFinding {
    pub finding: Finding,
    /// Absent if the finding is not about one object.
    pub origin: Option<Origin>,
    pub release: Option<Release>,
    /// What to do, where the message does not say.
    pub remedy: Option<String>,
    /// The object's repair, for a person to read.
    pub diff: Option<String>,
}

/// Where the object that was judged is kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Object,
    LastApplied,
    HelmRelease,
}

#[derive(Clone, Serialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
    pub revision: u64,
}

impl AuditFinding {
    /// All that the policies said about `object`. A policy that failed has not checked it, whatever its failurePolicy.
    pub(crate) fn all_in(verdict: &Verdict, object: &ObjectReference, origin: Origin) -> Vec<Self> {
        let convert = |finding: &Finding| {
            let level = if finding.is_failure() { Level::NotChecked } else { finding.level };
            Self { origin: Some(origin), ..Finding { level, ..finding.clone().about(object.clone()) }.into() }
        };
        verdict.findings.iter().map(convert).collect()
    }

    pub(crate) fn not_checked(object: &Value, origin: Origin, message: String) -> Self {
        let finding = Finding::new(Level::NotChecked, message).about(ObjectReference::of(object));
        Self { origin: Some(origin), ..finding.into() }
    }

    pub(crate) fn policy_not_run(policy: &str, message: String) -> Self {
        Finding { policy: Some(policy.into()), ..Finding::new(Level::NotChecked, message) }.into()
    }

    pub fn is_fault(&self) -> bool {
        matches!(self.finding.level, Level::Refused | Level::Changed)
    }

    pub(crate) fn is_checked(&self) -> bool {
        self.finding.level != Level::NotChecked
    }
}

impl From<Finding> for AuditFinding {
    fn from(finding: Finding) -> Self {
        Self { finding, origin: None, release: None, remedy: None, diff: None }
    }
}
