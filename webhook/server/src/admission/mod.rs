//! `POST /mutate` and `POST /validate`, and the path of each registered webhook below them.

mod background;
mod body;
mod refusal;
mod turns;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http::header::CONTENT_TYPE;
use wasmgate_core::{LiveChain, Phase, Review, Verdict};

use crate::{DecisionLog, Metrics, Peer};
use background::Background;
pub use body::MAX_BODY_BYTES;
use body::Memory;
use refusal::Refusal;
use turns::Turns;

/// The API server waits this long unless its `timeout` parameter says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// This much of the caller's timeout is reserved for sending the response.
const MARGIN: Duration = Duration::from_millis(250);

pub struct Admission {
    chain: Arc<LiveChain>,
    metrics: Option<Arc<Metrics>>,
    decision_log: Option<DecisionLog>,
    requires_client_certificate: bool,
    memory: Memory,
    turns: Turns,
    background: Background,
}

impl Admission {
    pub fn new(
        chain: Arc<LiveChain>,
        metrics: Option<Arc<Metrics>>,
        requires_client_certificate: bool,
    ) -> std::io::Result<Self> {
        let (memory, turns, background) = (Memory::default(), Turns::default(), Background::new()?);
        Ok(Self {
            chain,
            metrics,
            decision_log: None,
            requires_client_certificate,
            memory,
            turns,
            background,
        })
    }

    pub fn with_decision_log(self, decision_log: Option<DecisionLog>) -> Self {
        Self { decision_log, ..self }
    }

    pub fn routes(self) -> Router {
        let admission = Arc::new(self);
        let mut router = Router::new();
        for phase in [Phase::Mutating, Phase::Validating] {
            let admission = admission.clone();
            let handler = post(async move |request: Request| admission.answer(phase, request).await);
            let of_webhook = format!("{}/{{failure_policy}}/{{digest}}", phase.route());
            router = router.route(phase.route(), handler.clone()).route(&of_webhook, handler);
        }
        router
    }

    async fn answer(&self, phase: Phase, request: Request) -> Response {
        let started = Instant::now();
        let result = self.decide(phase, request, started).await;
        if let Some(metrics) = &self.metrics {
            let (outcome, runs) = match &result {
                Ok(verdict) if !verdict.is_allowed() => ("denied", &verdict.runs[..]),
                Ok(verdict) => (if verdict.is_edited() { "changed" } else { "allowed" }, &verdict.runs[..]),
                Err(refusal) => (refusal.outcome(), &[][..]),
            };
            metrics.record(phase.as_str(), outcome, started.elapsed(), runs);
        }
        match result {
            Ok(verdict) => {
                log(&verdict);
                if let Some(decisions) = &self.decision_log {
                    verdict.decision(phase.as_str()).iter().for_each(|decision| decisions.add(decision));
                }
                ([(CONTENT_TYPE, "application/json")], verdict.to_response()).into_response()
            }
            Err(refusal) => refusal.into_response(),
        }
    }

    async fn decide(&self, phase: Phase, request: Request, started: Instant) -> Result<Verdict, Refusal> {
        let (head, body) = request.into_parts();
        if self.requires_client_certificate && head.extensions.get::<Peer>().is_none() {
            return Err(Refusal::NoClientCertificate);
        }
        let deadline = started + callers_timeout(head.uri.query());
        let mut held = self.memory.hold();
        let review = Review::parse(body::read(body, &mut held, deadline).await?)?;
        held.grow(review.document().index_bytes())?;
        // A replica that has just started may be called before it has every policy.
        let chain = soon(|| self.chain.get()).await.ok_or(Refusal::Starting)?;
        if !review.namespace().is_empty() {
            // A Namespace made a moment ago may still be on its way through the watch.
            soon(|| (!chain.awaits_namespace(review.namespace())).then_some(())).await;
        }
        let call = chain.call_at(phase, head.uri.path());
        if chain.lacks_policies_of(head.uri.path()) && self.chain.may_be_behind() {
            return Err(Refusal::Behind);
        }
        if Instant::now() >= deadline {
            return Err(Refusal::Expired);
        }
        let turn = self.turns.take(deadline).await?;
        let work = async move { chain.run(&review, call, deadline - MARGIN).await };
        self.background.finish(work, turn).await.ok_or(Refusal::Internal)
    }
}

/// The API server sends whole seconds, as in `timeout=10s`.
fn callers_timeout(query: Option<&str>) -> Duration {
    let seconds = |pair: &str| pair.strip_prefix("timeout=")?.strip_suffix('s')?.parse().ok();
    let stated = query.and_then(|query| query.split('&').find_map(seconds));
    stated.map_or(DEFAULT_TIMEOUT, |seconds: u64| Duration::from_secs(seconds.max(1)).min(MAX_TIMEOUT))
}

/// Retries for up to two seconds.
async fn soon<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    for _ in 0..200 {
        if let Some(value) = attempt() {
            return Some(value);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    None
}

/// Findings can quote the object, so only the caller gets them.
fn log(verdict: &Verdict) {
    for run in &verdict.runs {
        let (policy, outcome) = (&*run.policy, run.outcome.as_str());
        let uid = || verdict.review().request().str_at(&["uid"]).map(|uid| wasmgate_core::one_line(&uid, 64));
        if run.outcome.is_failure() {
            tracing::warn!(policy, outcome, uid = uid(), "a policy failed; the caller was told why");
        } else {
            tracing::debug!(policy, outcome, uid = uid(), "a policy ran");
        }
    }
}
