//! Bounds the evaluations that are under way. Nearly all end within their first time slice and take no
//! slot. One that goes on holds its slots only until it ends, and a policy's backlog queues for that
//! policy's own slots, so it does not hold up another policy.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Failure, FailurePolicy, Meter, Policy};

pub(crate) const SLOTS_PER_POLICY: usize = 2;
/// Half of the wasm instances that can run at once. The rest is for evaluations in their first time slice.
static ALL: Semaphore = Semaphore::const_new(128);
/// Bounds memory: for evaluations that hold more than [`LARGE_BYTES`].
static LARGE: Semaphore = Semaphore::const_new(8);
const LARGE_BYTES: usize = 4 << 20;
/// A fail-open policy is skipped sooner than let its backlog delay writes for longer.
const FAIL_OPEN_WAIT: Duration = Duration::from_secs(3);

/// The slots of one evaluation, given back on drop.
pub(super) struct Slots<'a> {
    policy: &'a Policy,
    meter: &'a Meter,
    /// Always taken in the order of [`Self::semaphores`].
    held: Vec<SemaphorePermit<'a>>,
}

impl<'a> Slots<'a> {
    pub fn new(policy: &'a Policy, meter: &'a Meter) -> Self {
        Self { policy, meter, held: Vec::new() }
    }

    /// Runs `work` one time slice after another, and takes slots as it comes to need them. The boxes keep
    /// the future small, which is copied for every policy of every request.
    pub async fn run<T>(&mut self, mut work: BoxFuture<'_, Result<T, Failure>>) -> Result<T, Failure> {
        // Waiting before the start holds no instance.
        if self.semaphores()[..2].iter().any(|semaphore| semaphore.available_permits() == 0) {
            Box::pin(self.take(false)).await?;
        }
        let meter = self.meter;
        loop {
            let is_large = || meter.bytes() > LARGE_BYTES;
            let step = poll_fn(|context| match meter.measure(|| work.as_mut().poll(context)) {
                Poll::Pending if self.held.len() < Self::needed(is_large()) => Poll::Ready(None),
                polled => polled.map(Some),
            });
            match step.await {
                Some(result) => return result,
                None => Box::pin(self.take(is_large())).await?,
            }
            // The next slice may then run on another thread than the listener's.
            tokio::task::yield_now().await;
        }
    }

    async fn take(&mut self, is_large: bool) -> Result<(), Failure> {
        let Some(deadline) = self.meter.deadline() else { return Ok(()) };
        // In a long queue, each slot would otherwise go to a request that has no time left to use it.
        let now = Instant::now();
        let deadline = deadline - self.policy.limits.time().min(deadline.saturating_duration_since(now) / 4);
        let deadline = match self.policy.failure_policy {
            FailurePolicy::Fail => deadline,
            FailurePolicy::Ignore => deadline.min(now + FAIL_OPEN_WAIT),
        };
        for semaphore in self.semaphores().into_iter().take(Self::needed(is_large)).skip(self.held.len()) {
            let permit = tokio::time::timeout_at(deadline.into(), semaphore.acquire()).await;
            self.held.push(permit.ok().and_then(Result::ok).ok_or(Failure::Unfinished)?);
        }
        Ok(())
    }

    fn semaphores(&self) -> [&'a Semaphore; 3] {
        [&self.policy.slots, &ALL, &LARGE]
    }

    fn needed(is_large: bool) -> usize {
        if is_large { 3 } else { 2 }
    }
}
