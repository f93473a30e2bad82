//! Where a chain runs. Most finish on the request's own thread in microseconds. One that does not
//! starts again on a spare thread, in a lane that belongs to the slow policy, so that only the
//! requests which match that policy wait for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout_at;
use wasmgate_core::{Chain, NeedsPatience, Pace, Phase, Review, Verdict};

use super::Refusal;

const SLOTS_PER_POLICY: usize = 2;
const SLOTS: usize = 8;
/// A policy with no free slot for this long counts as out of time, and the others still get their say.
const MAX_WAIT: Duration = Duration::from_secs(3);
/// Kept back from the caller's timeout for the answer's way home.
const MARGIN: Duration = Duration::from_millis(250);

pub struct Lanes {
    all: Arc<Semaphore>,
    by_policy: Mutex<HashMap<Arc<str>, Weak<Semaphore>>>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(SLOTS)), by_policy: Mutex::default() }
    }
}

impl Lanes {
    pub async fn run(
        &self,
        chain: Arc<Chain>,
        review: Review,
        phase: Phase,
        deadline: Instant,
    ) -> Result<Verdict, Refusal> {
        let mut pace = Pace { quick: true, deadline: Some(deadline - MARGIN), given_up: Vec::new() };
        let slots = loop {
            if Instant::now() >= deadline {
                return Err(Refusal::Expired);
            }
            let policy = match chain.run(&review, phase, &pace) {
                Ok(verdict) => return Ok(verdict),
                Err(NeedsPatience(policy)) => policy,
            };
            let patience = (Instant::now() + MAX_WAIT).min(deadline - MARGIN);
            match timeout_at(patience.into(), self.enter(&policy)).await {
                Ok(slots) => break slots,
                Err(_) => pace.given_up.push(policy),
            }
        };
        pace.quick = false;
        // The slots go with the thread, which runs on even if the caller hangs up.
        let run = tokio::task::spawn_blocking(move || (chain.run(&review, phase, &pace).ok(), slots).0);
        run.await.ok().flatten().ok_or(Refusal::Internal)
    }

    async fn enter(&self, policy: &Arc<str>) -> [Option<OwnedSemaphorePermit>; 2] {
        [self.lane(policy).acquire_owned().await.ok(), self.all.clone().acquire_owned().await.ok()]
    }

    fn lane(&self, policy: &Arc<str>) -> Arc<Semaphore> {
        let mut lanes = self.by_policy.lock().unwrap_or_else(PoisonError::into_inner);
        lanes.get(policy).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Arc::new(Semaphore::new(SLOTS_PER_POLICY));
            lanes.retain(|_, lane| lane.strong_count() > 0);
            lanes.insert(policy.clone(), Arc::downgrade(&lane));
            lane
        })
    }
}
