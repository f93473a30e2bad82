//! Keeps a backlog where it is counted. While requests take long, they start one at a time for each thread, and
//! the listener reads all that has come in between. Otherwise the backlog would wait unread and get no 429, and
//! the API server would open a connection for each further request.

use std::num::NonZero;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

use super::Refusal;

/// Beside this, the few microseconds that a turn costs do not count.
const LONG: Duration = Duration::from_micros(250);

pub struct Turns {
    threads: Semaphore,
    last_was_long: AtomicBool,
}

/// The right to keep one of the listener's threads, until it is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    started: Instant,
    _thread: Option<SemaphorePermit<'a>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, NonZero::get))
    }
}

impl Turns {
    fn new(threads: usize) -> Self {
        Self { threads: Semaphore::new(threads), last_was_long: AtomicBool::new(false) }
    }

    pub async fn take(&self, deadline: Instant) -> Result<Turn<'_>, Refusal> {
        let mut thread = None;
        if self.last_was_long.load(Relaxed) {
            // In a long queue, each turn would otherwise go to a request that has no time left to use it.
            let latest = deadline - deadline.saturating_duration_since(Instant::now()) / 4;
            let permit = timeout_at(latest.into(), self.threads.acquire()).await;
            thread = Some(permit.ok().and_then(Result::ok).ok_or(Refusal::Overloaded)?);
            tokio::task::yield_now().await;
        }
        Ok(Turn { turns: self, started: Instant::now(), _thread: thread })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.last_was_long.store(self.started.elapsed() > LONG, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn after_a_long_request_the_others_queue_and_are_shed_in_time() {
        let (turns, now) = (Turns::new(1), Instant::now());
        let far = now + Duration::from_secs(3600);
        let at_once = [(); 2].map(|()| turns.take(far).now_or_never());
        assert!(at_once.iter().all(|turn| matches!(turn, Some(Ok(_)))));
        std::thread::sleep(2 * LONG);
        drop(at_once);

        let first = turns.take(far).await;
        assert!(first.is_ok());
        assert!(matches!(turns.take(now).await, Err(Refusal::Overloaded)));
        let (second, ()) = tokio::join!(turns.take(far), async { drop(first) });
        assert!(second.is_ok());
    }
}
