//! Runs the chain over one stored object, and works out whether its edits can be applied.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tracing::subscriber::{NoSubscriber, with_default};
use wasmgate_cluster::{qualified_name, replay};
use wasmgate_core::json::to_patch;
use wasmgate_core::{Chain, Level, ObjectReference, Outcome, Review, Verdict};

use crate::plan::Listing;
use crate::policies::Policies;
use crate::repairs::Repair;
use crate::{AuditFinding, Origin, diff, obstacle, secrecy};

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
    pub findings: Vec<AuditFinding>,
    pub repair: Option<Repair>,
}

impl<'a> Judge<'a> {
    pub fn new(policies: &'a Policies, listing: &'a Listing<'a>, fixing: bool) -> Self {
        let chain = policies.chain(listing.policies.clone());
        Self { policies, listing, chain, timeouts: HashMap::new(), fixing }
    }

    pub fn judge(&mut self, object: &Value) -> Judgement {
        if self.chain.policies().is_empty() {
            return Judgement::default();
        }
        let reference = ObjectReference::of(object);
        let is_secret = reference.is_secret();
        let verdict = match replay::request(object, self.listing.resource, self.listing.preferred) {
            Ok(review) => self.admit(&review, is_secret),
            Err(error) => {
                let findings = vec![AuditFinding::not_checked(object, Origin::Object, error.to_string())];
                return Judgement { findings, repair: None };
            }
        };
        let mut findings = AuditFinding::all_in(&verdict, &reference, Origin::Object);
        if is_secret {
            secrecy::withhold_quotes(&mut findings, object);
        }
        let repair = self.conclude(object, &verdict, &mut findings, is_secret);
        findings.extend(self.drop_slow_policies(&verdict));
        Judgement { findings, repair }
    }

    fn admit(&self, review: &Review, is_secret: bool) -> Verdict {
        let admit = || self.chain.admit(review);
        // A policy's log lines could quote the Secret.
        if is_secret { with_default(NoSubscriber::new(), admit) } else { admit() }
    }

    /// Gives the last finding that needs one its remedy, and returns the repair if the edits can be applied.
    fn conclude(
        &self,
        object: &Value,
        verdict: &Verdict,
        findings: &mut [AuditFinding],
        is_secret: bool,
    ) -> Option<Repair> {
        let any_failed = !findings.iter().all(AuditFinding::is_checked);
        let changes = verdict.changes();
        let Some(last) = findings.iter_mut().rfind(|it| it.finding.level == Level::Changed) else {
            let last = findings.iter_mut().rfind(|it| it.is_checked())?;
            last.remedy = obstacle::fix_the_owner(object);
            return None;
        };
        let is_settled = || {
            let again = self.admit(verdict.review(), is_secret);
            again.is_allowed() && again.changes().is_empty()
        };
        last.remedy = if any_failed {
            Some("fix the policy that failed; without it the repair may be incomplete".to_owned())
        } else if !verdict.is_allowed() {
            obstacle::fix_the_owner(object).or(Some("fix what is refused first".to_owned()))
        } else if changes.is_empty() {
            Some("fix the policies, which undo each other's edits".to_owned())
        } else if let Some(advice) = obstacle::find(object, self.listing.resource, &changes) {
            Some(advice)
        } else if !is_settled() {
            Some("fix the policies, which do not accept their own result, so each repair would add to the last".to_owned())
        } else {
            last.diff = self.fixing.then(|| diff::show(&changes, is_secret));
            last.remedy = (!self.fixing).then(|| "`wasmgate audit --fix` repairs it".to_owned());
            return Some(Repair::new(object, self.listing.resource, to_patch(changes)));
        };
        None
    }

    fn drop_slow_policies(&mut self, verdict: &Verdict) -> Vec<AuditFinding> {
        let mut findings = Vec::new();
        for run in verdict.runs.iter().filter(|run| run.outcome == Outcome::OutOfTime) {
            let count = self.timeouts.entry(run.policy.clone()).or_default();
            *count += 1;
            if *count == MOST_TIMEOUTS {
                let rest = self.chain.policies().iter().filter(|policy| policy.name != run.policy);
                self.chain = self.policies.chain(rest.cloned().collect());
                let resource = qualified_name(self.listing.resource);
                let message = format!(
                    "it ran out of time {MOST_TIMEOUTS} times, and is not run on the other {resource}"
                );
                findings.push(AuditFinding::policy_not_run(&run.policy, message));
            }
        }
        findings
    }
}
