//! One request's way through some policies of a phase: who runs when, and for how long.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join_all, poll_immediate};
use tokio::sync::OnceCell;

use super::conflicts::History;
use super::evaluation::{Evaluated, Evaluation, Matched};
use super::{Chain, CheckedByApiServer};
use crate::matching::NamespaceOf;
use crate::workloads::TemplatePod;
use crate::{Facts, FailurePolicy, Phase, Policy, Review, Verdict};

/// What a mutator must leave of the request's time for the policies after it.
const RESERVE: Duration = Duration::from_secs(2);
/// A pass that has gone on for this long lets other requests run between its policies.
const UNINTERRUPTED_TIME: Duration = Duration::from_millis(5);

pub(super) struct Pass<'a> {
    pub chain: &'a Chain,
    pub facts: Arc<Facts>,
    pub namespace: NamespaceOf<'a>,
    /// The request as it came in, which is what the API server has matched.
    pub received: Review,
    pub checked: CheckedByApiServer,
    template_pod: OnceCell<Option<(TemplatePod, Review)>>,
    started: Instant,
    deadline: Option<Instant>,
}

impl<'a> Pass<'a> {
    pub fn new(
        chain: &'a Chain,
        review: &Review,
        checked: CheckedByApiServer,
        deadline: Option<Instant>,
    ) -> Self {
        Self {
            chain,
            facts: chain.facts(),
            namespace: NamespaceOf::new(&chain.inventory),
            received: review.clone(),
            checked,
            template_pod: OnceCell::new(),
            started: Instant::now(),
            deadline,
        }
    }

    /// Mutators run in turn. A policy that cannot change the object sees it as it is at its place in the
    /// order, but runs after them and beside the others of its kind, so that nothing waits for it.
    pub async fn run(&self, policies: &[&Policy], history: &mut History, verdict: &mut Verdict) {
        let mut results = Vec::with_capacity(policies.len());
        let mut unordered = Vec::new();
        for (position, policy) in policies.iter().enumerate() {
            let Some(matched) = Evaluation::new(self, policy, verdict.review(), None).matched() else {
                continue;
            };
            let review = verdict.review().clone();
            if !policy.edits_objects() {
                unordered.push((position, *policy, review, matched));
                continue;
            }
            let deadline = self.deadline_of(policy, &policies[position + 1..]);
            let mut evaluated = self.ask(policy, &review, matched, deadline).await;
            if let Some(evaluated) = &mut evaluated
                && let Some((after, changes)) = evaluated.edited.take()
            {
                evaluated.findings.extend(history.record(policy, &review, changes));
                verdict.after = Some(after);
            }
            results.push((position, evaluated));
        }
        let mut slow = Vec::new();
        for (position, policy, review, matched) in unordered {
            let mut work =
                Box::pin(async move { (position, self.ask(policy, &review, matched, self.deadline).await) });
            match poll_immediate(&mut work).await {
                Some(result) => results.push(result),
                None => slow.push(work),
            }
        }
        results.extend(join_all(slow).await);
        results.sort_by_key(|(position, _)| *position);
        for evaluated in results.into_iter().filter_map(|(_, evaluated)| evaluated) {
            verdict.findings.extend(evaluated.findings);
            verdict.runs.push(evaluated.run);
        }
    }

    /// The Pod that a workload would make, and that Pod after the mutating policies, since those may repair it.
    pub async fn template_pod(&self, workload: &Review) -> Option<&(TemplatePod, Review)> {
        let make = async || {
            let pod = TemplatePod::of(workload)?;
            let mut mutators = self.chain.covering(
                self.chain.by_resource.candidates(&pod.review),
                Phase::Mutating,
                &pod.review,
            );
            mutators.retain(|policy| policy.edits_objects());
            let halfway = self.deadline.map(|end| end - end.saturating_duration_since(Instant::now()) / 2);
            let mut verdict = Verdict::untouched(&pod.review);
            let pass = Pass::new(self.chain, &pod.review, CheckedByApiServer::Nothing, halfway);
            pass.run_boxed(&mutators, &mut verdict).await;
            Some((pod, verdict.review().clone()))
        };
        self.template_pod.get_or_init(make).await.as_ref()
    }

    /// The box ends the recursion of the future's type.
    fn run_boxed<'b>(&'b self, policies: &'b [&Policy], verdict: &'b mut Verdict) -> BoxFuture<'b, ()> {
        Box::pin(async move { self.run(policies, &mut History::default(), verdict).await })
    }

    async fn ask(
        &self,
        policy: &Policy,
        review: &Review,
        matched: Matched,
        deadline: Option<Instant>,
    ) -> Option<Evaluated> {
        if deadline.is_some() && self.started.elapsed() > UNINTERRUPTED_TIME {
            tokio::task::yield_now().await;
        }
        Evaluation::new(self, policy, review, deadline).run(matched).await
    }

    fn deadline_of(&self, policy: &Policy, later: &[&Policy]) -> Option<Instant> {
        let end = self.deadline?;
        if later.is_empty() {
            return Some(end);
        }
        let fails_closed = |policy: &Policy| policy.failure_policy == FailurePolicy::Fail;
        // However many fail-open policies are slow, they cannot get a request refused.
        let guards_reserve = !fails_closed(policy) && later.iter().any(|policy| fails_closed(policy));
        let from = if guards_reserve { self.started } else { Instant::now() };
        Some(end - RESERVE.min(end.saturating_duration_since(from) / 2))
    }
}
