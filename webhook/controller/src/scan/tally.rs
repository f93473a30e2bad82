//! What one scan has found. Its size is bounded however many violations there are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use wasmgate_cluster::Unread;
use wasmgate_core::{Chain, Detail, Exception, Level, ObjectReference, Verdict, one_line};

pub const MAX_RESULTS: usize = 500;
const MAX_RESULTS_IN_ALL: usize = 50_000;
const MAX_MESSAGE: usize = 300;

pub struct Tally {
    pub counts: Counts,
    /// By namespace, which is empty for cluster-scoped objects.
    pub reports: BTreeMap<String, Report>,
    pub warnings: BTreeSet<String>,
    /// The policies for which a listing broke off. What was reported for them before stays.
    pub interrupted: BTreeSet<String>,
    results: usize,
}

pub(crate) struct Counts {
    chain: Arc<Chain>,
    pub objects: usize,
    /// By policy.
    pub violations: BTreeMap<String, i64>,
    /// By exception.
    pub waived: BTreeMap<String, i64>,
    /// The policies that have not judged all that they match.
    pub incomplete: BTreeSet<String>,
}

#[derive(Default)]
pub struct Report {
    pub violations: usize,
    pub results: Vec<Violation>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    pub policy: Arc<str>,
    /// With its uid.
    pub object: Arc<(ObjectReference, String)>,
    pub place: String,
    pub code: Option<String>,
    pub message: String,
    pub is_monitored: bool,
}

impl Counts {
    pub fn has_tried(&self, exception: &Exception) -> bool {
        self.chain.exceptions().iter().any(|tried| **tried == *exception)
    }
}

impl Tally {
    pub fn new(chain: Arc<Chain>) -> Self {
        let violations = chain.policies().iter().map(|policy| (policy.name.to_string(), 0)).collect();
        let waived = chain.exceptions().iter().map(|exception| (exception.name.clone(), 0)).collect();
        let counts = Counts { chain, objects: 0, violations, waived, incomplete: BTreeSet::new() };
        let (reports, warnings, interrupted) = Default::default();
        Self { counts, reports, warnings, interrupted, results: 0 }
    }

    pub fn add(&mut self, stored: &Value, verdict: &Verdict) {
        self.counts.objects += 1;
        let uid = stored["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
        let object = Arc::new((ObjectReference::of(stored), uid));
        for (finding, policy) in verdict.findings.iter().filter_map(|it| Some((it, it.policy.as_ref()?))) {
            if let Some(exception) = finding.exception() {
                *self.counts.waived.entry(exception.name.clone()).or_default() += 1;
            }
            if (finding.is_failure() || finding.level == Level::NotChecked)
                && self.counts.incomplete.insert(policy.to_string())
            {
                self.warnings.insert(format!(
                    "in the scan, {policy} failed on some objects; `wasmgate audit --in-force` names them"
                ));
            }
            if !finding.is_violation() {
                continue;
            }
            *self.counts.violations.entry(policy.to_string()).or_default() += 1;
            let report = self.reports.entry(object.0.namespace.clone().unwrap_or_default()).or_default();
            report.violations += 1;
            if report.results.len() < MAX_RESULTS && self.results < MAX_RESULTS_IN_ALL {
                self.results += 1;
                // Whoever may read a report may have no right to Secrets, and a policy's words can quote one.
                let message =
                    if object.0.is_secret() { "the policy refuses this Secret" } else { &finding.message };
                report.results.push(Violation {
                    policy: policy.clone(),
                    object: object.clone(),
                    place: one_line(&finding.path.to_string(), MAX_MESSAGE),
                    code: finding.code.as_deref().map(str::to_owned),
                    message: one_line(message, MAX_MESSAGE),
                    is_monitored: finding.detail == Detail::MonitoredDenial,
                });
            }
        }
    }

    pub fn add_unread(&mut self, Unread { what, error, policies }: &Unread) {
        self.warnings.insert(format!("the scan cannot read {what}: {error}"));
        let names = || policies.iter().map(ToString::to_string);
        self.counts.incomplete.extend(names());
        self.interrupted.extend(names().filter(|_| !error.has_code(403)));
    }
}
