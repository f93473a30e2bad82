//! Runs the chain over one stored object, and works out whether its edits can be applied.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tracing::subscriber::{NoSubscriber, with_default};
use wasmgate_core::json::to_patch;
use wasmgate_core::{Chain, Outcome, Review, Verdict};

use super::finding::{Finding, Level, Origin, Subject};
use super::plan::Listing;
use super::policies::Policies;
use super::repairs::Repair;
use super::{diff, obstacle, replay, secrecy};

/// A policy that loops would otherwise take its whole time limit for each of thousands of objects.
const MOST_TIMEOUTS: usize = 3;

pub struct Judge<'a> {
    policies: &'a Policies,
    listing: &'a Listing<'a>,
    chain: Chain,
    timeouts: HashMap<Arc<str>, usize>,
    /// Whether repairs are going to be applied, and so must be shown.
    fixing: bool,
}

#[derive(Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    pub repair: Option<Repair>,
}

impl<'a> Judge<'a> {
    pub fn new(policies: &'a Policies, listing: &'a Listing<'a>, fixing: bool) -> Self {
        Self {
            policies,
            listing,
            chain: policies.chain(listing.policies.clone()),
            timeouts: HashMap::new(),
            fixing,
        }
    }

    pub fn judge(&mut self, object: &Value) -> Judgement {
        if self.chain.policies().is_empty() {
            return Judgement::default();
        }
        let is_secret = Subject::of(object).is_secret();
        let verdict = match replay::request(object, self.listing.collection, self.listing.preferred) {
            Ok(review) => self.admit(&review, is_secret),
            Err(error) => {
                let findings = vec![Finding::not_checked(object, Origin::Object, error.to_string())];
                return Judgement { findings, repair: None };
            }
        };
        let mut findings = Finding::all_in(&verdict, object, Origin::Object);
        if is_secret {
            secrecy::withhold_quotes(&mut findings, object);
        }
        let repair = self.conclude(object, &verdict, &mut findings, is_secret);
        findings.extend(self.drop_the_slow(&verdict));
        Judgement { findings, repair }
    }

    fn admit(&self, review: &Review, is_secret: bool) -> Verdict {
        let admit = || self.chain.admit(review);
        // A policy's log lines could quote the Secret.
        if is_secret { with_default(NoSubscriber::new(), admit) } else { admit() }
    }

    /// Puts the cure on the last finding that asks for one, and returns the repair if that is the cure.
    fn conclude(
        &self,
        object: &Value,
        verdict: &Verdict,
        findings: &mut [Finding],
        is_secret: bool,
    ) -> Option<Repair> {
        let any_failed = findings.iter().any(|finding| finding.level == Level::NotChecked);
        let changes = verdict.changes();
        let Some(last) = findings.iter_mut().rfind(|finding| finding.level == Level::Changed) else {
            let last = findings.iter_mut().rfind(|finding| finding.level != Level::NotChecked)?;
            last.cure = obstacle::mend_the_owner(object);
            return None;
        };
        let is_settled = || {
            let again = self.admit(verdict.review(), is_secret);
            again.is_allowed() && again.changes().is_empty()
        };
        last.cure = if any_failed {
            Some("mend the policy that failed; without it the repair may be incomplete".to_owned())
        } else if !verdict.is_allowed() {
            obstacle::mend_the_owner(object).or(Some("mend what is refused first".to_owned()))
        } else if changes.is_empty() {
            Some("mend the policies, which undo each other's edits".to_owned())
        } else if let Some(advice) = obstacle::find(object, self.listing.collection, &changes) {
            Some(advice)
        } else if !is_settled() {
            Some("mend the policies, which do not accept their own result, so each repair would add to the last".to_owned())
        } else {
            last.diff = self.fixing.then(|| diff::show(&changes, is_secret));
            last.cure = (!self.fixing).then(|| "`wasmgate audit --fix` repairs it".to_owned());
            let patch = to_patch(changes).0.iter().map(|operation| serde_json::json!(operation)).collect();
            return Some(Repair::new(object, self.listing.collection, patch));
        };
        None
    }

    fn drop_the_slow(&mut self, verdict: &Verdict) -> Vec<Finding> {
        let mut findings = Vec::new();
        for run in verdict.runs.iter().filter(|run| run.outcome == Outcome::OutOfTime) {
            let count = self.timeouts.entry(run.policy.clone()).or_default();
            *count += 1;
            if *count == MOST_TIMEOUTS {
                let rest = self.chain.policies().iter().filter(|policy| policy.name != run.policy);
                self.chain = self.policies.chain(rest.cloned().collect());
                let resource = self.listing.collection.name();
                let message = format!(
                    "it ran out of time {MOST_TIMEOUTS} times, and is not run on the other {resource}"
                );
                findings.push(Finding {
                    policy: Some(run.policy.to_string()),
                    message,
                    ..Finding::default()
                });
            }
        }
        findings
    }
}
