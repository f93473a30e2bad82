//! One request's way through the chain.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::quotes::{Quote, Quotes};
use super::wording::Wording;
use super::{Chain, NeedsPatience, Pace, QUICK_TIME, finalizers, immutable};
use crate::json::{self, Change};
use crate::matching::NamespaceOf;
use crate::{
    ExistingFaults, Facts, Failure, FailurePolicy, Finding, Mode, Operation, Outcome, Phase, Policy, Reply,
    Report, Review, Run, Step, Verdict,
};

/// For each policy, since looking for conflicts is quadratic.
const MAX_TRACKED_CHANGES: usize = 200;

pub(super) struct Pass<'a> {
    chain: &'a Chain,
    facts: Arc<Facts>,
    namespace: NamespaceOf<'a>,
    pace: &'a Pace,
    deadline: Option<Instant>,
    verdict: Verdict,
    /// Who changed what, to notice one policy undoing another.
    history: Vec<(Arc<str>, Change)>,
}

impl<'a> Pass<'a> {
    pub fn new(chain: &'a Chain, review: &Review, pace: &'a Pace) -> Self {
        Self {
            chain,
            facts: chain.facts(),
            namespace: NamespaceOf::new(&chain.inventory),
            pace,
            deadline: if pace.quick { Some(Instant::now() + QUICK_TIME) } else { pace.deadline },
            verdict: Verdict::untouched(review),
            history: Vec::new(),
        }
    }

    pub fn finish(self) -> Verdict {
        self.verdict
    }

    pub fn ask(&mut self, policy: &Policy) -> Result<(), NeedsPatience> {
        let selected = policy.matcher.selects(self.verdict.review(), &self.namespace);
        if selected == Ok(false) {
            return Ok(());
        }
        if self.pace.given_up.contains(&policy.name) {
            let outcome = self.fail(policy, &Failure::OutOfTime);
            self.verdict.runs.push(Run { policy: policy.name.clone(), outcome, time: policy.limits.time() });
            return Ok(());
        }
        if self.pace.quick && policy.slow.load(Relaxed) {
            return Err(NeedsPatience(policy.name.clone()));
        }
        let started = Instant::now();
        let result = selected.map_err(Failure::Other).and_then(|_| self.consult(policy, started));
        let time = started.elapsed();
        if policy.slow.load(Relaxed) != (time > QUICK_TIME / 2) {
            policy.slow.store(time > QUICK_TIME / 2, Relaxed);
        }
        let outcome = match result {
            Ok(outcome) => outcome,
            Err(Failure::OutOfTime) if self.pace.quick => return Err(NeedsPatience(policy.name.clone())),
            Err(failure) => self.fail(policy, &failure),
        };
        self.verdict.runs.push(Run { policy: policy.name.clone(), outcome, time });
        Ok(())
    }

    /// Changes nothing in the verdict unless it succeeds.
    fn consult(&mut self, policy: &Policy, started: Instant) -> Result<Outcome, Failure> {
        // A quarter of what is left stays for the policies after this one.
        let share = self.deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(started) * 3 / 4);
        let deadline = started + policy.limits.time().min(share);
        let mut reply =
            policy.evaluate(self.verdict.review(), &self.facts, &self.chain.inventory, deadline)?;
        if reply.denials.is_empty() && reply.warnings.is_empty() && reply.edits.is_empty() {
            return Ok(Outcome::Allowed);
        }
        let review = self.verdict.review().clone();
        let wording = Wording::new(policy, &review);
        let excused = self.excuse_existing_faults(policy, &review, &mut reply, deadline)?;
        let mut findings: Vec<Finding> =
            reply.warnings.iter().map(|report| wording.warning(report)).collect();
        findings.extend(excused.iter().map(|report| wording.excused(report)));
        let monitored = policy.mode == Mode::Monitor;
        let outcome = if !reply.denials.is_empty() {
            findings.extend(reply.denials.iter().map(|report| wording.denial(report)));
            if monitored { Outcome::WouldDeny } else { Outcome::Denied }
        } else if self.edit(policy, &review, reply, &wording, &mut findings)? {
            if monitored { Outcome::WouldChange } else { Outcome::Changed }
        } else if findings.is_empty() {
            Outcome::Allowed
        } else {
            Outcome::Warned
        };
        self.verdict.findings.extend(findings);
        Ok(outcome)
    }

    /// Takes out of the reply, and returns, the denials that the stored object earns as well.
    fn excuse_existing_faults(
        &self,
        policy: &Policy,
        review: &Review,
        reply: &mut Reply,
        deadline: Instant,
    ) -> Result<Vec<Report>, Failure> {
        let applies = review.operation() == Operation::Update
            && (1..Reply::MAX_REPORTS).contains(&reply.denials.len())
            && (policy.existing_faults == ExistingFaults::Warn || finalizers::lets_deletion_go_on(review));
        let mut excused = Vec::new();
        // A policy may hold its objection for a CREATE, or for any UPDATE.
        for operation in [Operation::Create, Operation::Update] {
            let stored = (applies && excused.is_empty()).then(|| review.replay_of_old_object(operation));
            let Some(stored) = stored.flatten() else { break };
            let existing = match policy.evaluate(&stored, &self.facts, &self.chain.inventory, deadline) {
                Ok(earlier) => earlier.denials,
                Err(Failure::OutOfTime) => return Err(Failure::OutOfTime),
                Err(_) => Vec::new(),
            };
            let (old_values, new_values) = (Quotes::new(&stored), Quotes::new(review));
            let mut existing: Vec<_> = existing.iter().map(|report| fault(report, &old_values)).collect();
            let is_old = |report: &mut Report| {
                let own = fault(report, &new_values);
                existing.iter().position(|other| *other == own).map(|at| existing.swap_remove(at)).is_some()
            };
            excused.extend(reply.denials.extract_if(.., is_old));
        }
        Ok(excused)
    }

    /// Whether the reply's edits change anything that may be changed.
    fn edit(
        &mut self,
        policy: &Policy,
        before: &Review,
        reply: Reply,
        wording: &Wording<'_>,
        findings: &mut Vec<Finding>,
    ) -> Result<bool, Failure> {
        if reply.edits.is_empty() {
            return Ok(false);
        }
        let changes_in = |after: &Review| {
            before.object().zip(after.object()).map_or_else(Vec::new, |(a, b)| json::diff(a, b))
        };
        let mut after = before.edited(reply.edits).map_err(Failure::Other)?;
        let mut changes = changes_in(&after);
        if policy.phase == Phase::Validating && !changes.is_empty() {
            return Err(Failure::Other("it edited the object, which needs `phase: mutating`".to_owned()));
        }
        if let Some(withheld) = immutable::withhold(before, &after, &changes) {
            findings.extend(withheld.places.iter().map(|place| wording.withheld(place, withheld.reason)));
            after = after.edited(withheld.undo).map_err(Failure::Other)?;
            changes = changes_in(&after);
        }
        if changes.is_empty() {
            return Ok(false);
        }
        findings.extend(wording.changes(&changes, &reply.explanations));
        if policy.mode == Mode::Enforce {
            changes.truncate(MAX_TRACKED_CHANGES);
            for change in &changes {
                if let Some((author, _)) =
                    self.history.iter().rev().find(|(_, earlier)| overwrites(change, earlier))
                {
                    findings.push(wording.conflict(&change.path, author));
                }
            }
            self.history.extend(changes.into_iter().map(|change| (policy.name.clone(), change)));
            self.verdict.after = Some(after);
        }
        Ok(true)
    }

    fn fail(&mut self, policy: &Policy, failure: &Failure) -> Outcome {
        let review = self.verdict.review();
        let refuses =
            policy.failure_policy == FailurePolicy::Fail && !finalizers::lets_deletion_go_on(review);
        let finding = Wording::new(policy, review).failure(failure, refuses);
        self.verdict.findings.push(finding);
        match failure {
            Failure::OutOfTime => Outcome::OutOfTime,
            Failure::OutOfMemory(_) => Outcome::OutOfMemory,
            Failure::Other(_) => Outcome::Failed,
        }
    }
}

/// What makes two denials the same fault: the place, wherever it moved to in its lists, and the value.
/// A denial with no value has only its message to tell it from another.
fn fault(report: &Report, values: &Quotes<'_>) -> (Vec<Step>, Result<Quote, String>) {
    let keys = report.path.0.iter().filter(|step| matches!(step, Step::Key(_))).cloned().collect();
    (keys, values.of(report).ok_or_else(|| report.message.clone()))
}

fn overwrites(later: &Change, earlier: &Change) -> bool {
    let within = |outer: &Change, inner: &Change| {
        inner.path.0.strip_prefix(&outer.path.0[..]).map(|rest| crate::Path(rest.to_vec()))
    };
    // Values are compared too, since an insertion in between may have moved another item to this path.
    match (&later.old, &earlier.new) {
        (Some(old), Some(written)) => {
            within(earlier, later).is_some_and(|rest| rest.find(written) == Some(old))
                || within(later, earlier).is_some_and(|rest| rest.find(old) == Some(written))
        }
        (None, None) => later.path == earlier.path && later.new == earlier.old,
        _ => false,
    }
}
