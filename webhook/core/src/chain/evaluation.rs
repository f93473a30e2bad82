//! One policy's part in a request: whether it matches, what it answers, and what follows from that.

use std::sync::Arc;
use std::time::Instant;

use super::pass::Pass;
use super::slots::Slots;
use super::waivers::{Waived, Waivers};
use super::wording::Wording;
use super::{CheckedByApiServer, existing_faults, immutable};
use crate::json::{self, Change};
use crate::matching::Matcher;
use crate::{
    ExistingFaults, Failure, FailurePolicy, Finding, Meter, Mode, Operation, Outcome, PendingReply, Phase,
    Policy, Reply, Report, Review, Run,
};

pub(super) struct Evaluation<'a> {
    pass: &'a Pass<'a>,
    policy: &'a Policy,
    review: &'a Review,
    deadline: Option<Instant>,
}

pub(super) struct Evaluated {
    pub run: Run,
    pub findings: Vec<Finding>,
    pub edited: Option<Edited>,
}

/// How far a policy is known to match before it is run.
pub(super) enum Matched {
    Wholly,
    UnlessConditionsFail,
    Unknown(Failure),
}

/// The request after a policy's edits, and how it differs.
type Edited = (Review, Vec<Change>);

/// A reply, and the denials that were taken out of it.
struct Answer {
    reply: Reply,
    /// The stored object has the same faults.
    excused: Vec<Report>,
    waived: Vec<Waived>,
}

impl<'a> Evaluation<'a> {
    pub fn new(
        pass: &'a Pass<'a>,
        policy: &'a Policy,
        review: &'a Review,
        deadline: Option<Instant>,
    ) -> Self {
        Self { pass, policy, review, deadline }
    }

    /// Nothing, if a condition is false.
    pub async fn run(&self, matched: Matched) -> Option<Evaluated> {
        let started = Instant::now();
        let mut answer = match matched {
            Matched::Unknown(failure) => Err(failure),
            _ => self.ask(matches!(matched, Matched::Wholly)).await.transpose()?,
        };
        let audit_annotations =
            answer.as_mut().map(|it| std::mem::take(&mut it.reply.audit_annotations)).unwrap_or_default();
        let (outcome, findings, edited) =
            answer.and_then(|answer| self.conclude(answer)).unwrap_or_else(|failure| self.fail(&failure));
        let (policy, digest) = (self.policy.name.clone(), self.policy.digest.clone());
        let run = Run { policy, digest, outcome, time: started.elapsed(), audit_annotations };
        Some(Evaluated { run, findings, edited })
    }

    /// Nothing, if the policy is certain to leave the request out.
    pub fn matched(&self) -> Option<Matched> {
        match self.is_selected() {
            Ok(true) => {}
            Ok(false) => return None,
            Err(failure) => return Some(Matched::Unknown(failure)),
        }
        let conditions = &self.policy.matcher.conditions;
        let is_settled = conditions.is_empty()
            || self.review.attributes.node_file
            || (self.pass.checked == CheckedByApiServer::SelectorsAndConditions
                && (!self.is_edited() || conditions.read_the_same(&self.pass.received, self.review)));
        if is_settled {
            return Some(Matched::Wholly);
        }
        match conditions.hold_at_a_glance(self.review, self.policy.limits) {
            Some(holds) => holds.then_some(Matched::Wholly),
            None => Some(Matched::UnlessConditionsFail),
        }
    }

    fn is_selected(&self) -> Result<bool, Failure> {
        match self.pass.checked {
            CheckedByApiServer::Nothing => self.policy.matcher.selects(self.review, &self.pass.namespace),
            _ => Ok(!self.is_edited() || self.policy.matcher.still_selects(self.review)),
        }
    }

    fn is_edited(&self) -> bool {
        !Arc::ptr_eq(self.review.document(), self.pass.received.document())
    }

    /// Nothing, if a condition is false.
    async fn ask(&self, is_settled: bool) -> Result<Option<Answer>, Failure> {
        let meter = Meter::new(self.policy.limits.time(), self.deadline);
        let mut slots = Slots::new(self.policy, &meter);
        if let Some(matcher) = &self.policy.pod_matcher {
            // Few requests come this way, so the box keeps the future of the others small.
            return Box::pin(self.ask_about_template(matcher, &meter, &mut slots)).await;
        }
        if !is_settled && !self.conditions_hold(&self.policy.matcher, self.review, &meter, &mut slots).await?
        {
            return Ok(None);
        }
        let mut reply = slots.run(self.evaluate(self.review, &meter)).await?;
        let waived = self.waive(&mut reply.denials, self.review);
        let may_be_excused = self.policy.existing_faults == ExistingFaults::Warn
            && self.review.operation() == Operation::Update
            && !reply.denials.is_empty()
            && reply.denials.len() + waived.len() < Reply::MAX_REPORTS;
        let excused = match may_be_excused {
            true => Box::pin(self.excuse_existing_faults(&mut reply, &meter, &mut slots)).await?,
            false => Vec::new(),
        };
        Ok((!reply.is_unmatched).then_some(Answer { reply, excused, waived }))
    }

    fn waive(&self, denials: &mut Vec<Report>, judged: &Review) -> Vec<Waived> {
        if denials.is_empty() {
            return Vec::new();
        }
        let is_template = self.policy.pod_matcher.is_some();
        Waivers::new(self.pass.chain.exceptions(), self.policy, judged, is_template).take_denials(denials)
    }

    async fn ask_about_template(
        &self,
        matcher: &Matcher,
        meter: &Arc<Meter>,
        slots: &mut Slots<'_>,
    ) -> Result<Option<Answer>, Failure> {
        let Some((template, pod)) = self.pass.template_pod(self.review).await else { return Ok(None) };
        let is_selected = matcher.covers(pod) && matcher.still_selects(pod);
        if !is_selected || !self.conditions_hold(matcher, pod, meter, slots).await? {
            return Ok(None);
        }
        let mut reply = slots.run(self.evaluate(pod, meter)).await?;
        let mut waived = self.waive(&mut reply.denials, pod);
        let reports = reply
            .denials
            .iter_mut()
            .chain(&mut reply.warnings)
            .chain(waived.iter_mut().map(|it| &mut it.report));
        reports.for_each(|report| template.map_back(report, pod));
        Ok((!reply.is_unmatched).then_some(Answer { reply, excused: Vec::new(), waived }))
    }

    async fn conditions_hold(
        &self,
        Matcher { conditions, .. }: &Matcher,
        review: &Review,
        meter: &Arc<Meter>,
        slots: &mut Slots<'_>,
    ) -> Result<bool, Failure> {
        if conditions.is_empty() || review.attributes.node_file {
            return Ok(true);
        }
        slots.run(Box::pin(conditions.hold(review, meter, self.policy.limits))).await
    }

    fn evaluate<'b>(&'b self, review: &'b Review, meter: &'b Arc<Meter>) -> PendingReply<'b> {
        self.policy.evaluate(review, &self.pass.facts, &self.pass.chain.inventory, meter)
    }

    async fn excuse_existing_faults(
        &self,
        reply: &mut Reply,
        meter: &Arc<Meter>,
        slots: &mut Slots<'_>,
    ) -> Result<Vec<Report>, Failure> {
        let mut excused = Vec::new();
        // A policy may object to the stored object only on a CREATE, or only on an UPDATE.
        for operation in [Operation::Create, Operation::Update] {
            if !excused.is_empty() {
                break;
            }
            let Some(stored) = self.review.replay_of_old_object(operation) else { break };
            let existing = match self.denials_of(&stored, meter, slots).await {
                Err(failure) if failure.is_timeout() => return Err(failure),
                denials => denials.unwrap_or_default(),
            };
            excused = existing_faults::take_out(&mut reply.denials, self.review, &existing, &stored);
        }
        Ok(excused)
    }

    /// An object that the policy did not match has no faults. Otherwise a writer could store one first, and bring it under the policy afterwards.
    async fn denials_of(
        &self,
        stored: &Review,
        meter: &Arc<Meter>,
        slots: &mut Slots<'_>,
    ) -> Result<Vec<Report>, Failure> {
        let matcher = &self.policy.matcher;
        if !matcher.still_selects(stored) || !self.conditions_hold(matcher, stored, meter, slots).await? {
            return Ok(Vec::new());
        }
        Ok(slots.run(self.evaluate(stored, meter)).await?.denials)
    }

    fn conclude(
        &self,
        Answer { reply, excused, mut waived }: Answer,
    ) -> Result<(Outcome, Vec<Finding>, Option<Edited>), Failure> {
        let wording = Wording::new(self.policy, self.review);
        let mut findings: Vec<Finding> =
            reply.warnings.iter().map(|report| wording.warning(report)).collect();
        findings.extend(excused.iter().map(|report| wording.excused(report)));
        let monitored = self.policy.mode == Mode::Monitor;
        if !reply.denials.is_empty() {
            findings.extend(waived.iter().map(|it| wording.waived(it)));
            findings.extend(reply.denials.iter().map(|report| wording.denial(report)));
            return Ok((if monitored { Outcome::WouldDeny } else { Outcome::Denied }, findings, None));
        }
        let edited = self.edit(reply, &wording, &mut findings, &mut waived)?;
        findings.extend(waived.iter().map(|it| wording.waived(it)));
        let outcome = match edited {
            Some(_) if monitored => Outcome::WouldChange,
            Some(_) => Outcome::Changed,
            None if findings.is_empty() => Outcome::Allowed,
            None if !waived.is_empty() => Outcome::Waived,
            None => Outcome::Warned,
        };
        Ok((outcome, findings, edited.filter(|_| !monitored)))
    }

    /// Nothing, unless the reply's edits change something that may be changed.
    fn edit(
        &self,
        mut reply: Reply,
        wording: &Wording<'_>,
        findings: &mut Vec<Finding>,
        waived: &mut Vec<Waived>,
    ) -> Result<Option<Edited>, Failure> {
        if reply.edits.is_empty() {
            return Ok(None);
        }
        let before = self.review;
        let changes_in = |after: &Review| {
            before.object().zip(after.object()).map_or_else(Vec::new, |(a, b)| json::diff(a, b))
        };
        let waivers = Waivers::new(self.pass.chain.exceptions(), self.policy, before, false);
        let mut after = waivers.edit(reply.edits, &reply.explanations, waived).map_err(Failure::Other)?;
        let mut changes = changes_in(&after);
        if self.policy.phase == Phase::Validating && !changes.is_empty() {
            return Err(Failure::Other("it edited the object, which needs `phase: mutating`".to_owned()));
        }
        if let Some(withheld) = immutable::withhold(before, &after, &changes) {
            findings.extend(withheld.places.iter().map(|place| wording.withheld(place, withheld.reason)));
            after = after.edited(withheld.undo).map_err(Failure::Other)?;
            changes = changes_in(&after);
        }
        if changes.is_empty() {
            return Ok(None);
        }
        if !waived.is_empty() {
            reply.explanations.retain(|Report { path, .. }| {
                let [old, new] = [before, &after].map(|review| Some(review.object()?.find(&path.0)?.raw()));
                old != new
            });
        }
        findings.extend(wording.changes(&changes, &reply.explanations));
        Ok(Some((after, changes)))
    }

    fn fail(&self, failure: &Failure) -> (Outcome, Vec<Finding>, Option<Edited>) {
        let refuses = self.policy.failure_policy == FailurePolicy::Fail;
        let outcome = match failure {
            Failure::OutOfTime => Outcome::OutOfTime,
            Failure::Unfinished => Outcome::Unfinished,
            Failure::OutOfMemory(_) => Outcome::OutOfMemory,
            Failure::Undecided(_) | Failure::Other(_) => Outcome::Failed,
        };
        (outcome, vec![Wording::new(self.policy, self.review).failure(failure, refuses)], None)
    }
}
