//! Measures what one policy spends on one request. Its time limit is processor time, so that waiting
//! for other policies, or for a busy machine, is not held against it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use crate::Failure;

/// Reading a thread's processor time is a system call, which most evaluations end too soon to need.
const UNMEASURED_TIME: Duration = Duration::from_millis(1);
/// How long an evaluation keeps its thread before it lets others run.
const TIME_SLICE: Duration = Duration::from_millis(2);

pub struct Meter {
    limit: Duration,
    /// The time at which the API server stops waiting. Without one, the evaluation may block its thread.
    deadline: Option<Instant>,
    time: Mutex<Time>,
    bytes: AtomicUsize,
}

struct Time {
    spent: Duration,
    slice_started: Instant,
    /// The thread's processor time when `spent` was last brought up to date.
    last_reading: Option<Duration>,
}

impl Meter {
    pub fn new(limit: Duration, deadline: Option<Instant>) -> Arc<Self> {
        let time = Time { spent: Duration::ZERO, slice_started: Instant::now(), last_reading: None };
        Arc::new(Self { limit, deadline, time: Mutex::new(time), bytes: AtomicUsize::new(0) })
    }

    pub fn check(&self) -> Result<(), Failure> {
        let mut time = self.time.lock();
        time.update();
        if time.spent >= self.limit {
            Err(Failure::OutOfTime)
        } else if !time.spent.is_zero() && self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Failure::Unfinished)
        } else {
            Ok(())
        }
    }

    pub fn should_yield(&self) -> bool {
        self.deadline.is_some() && self.time.lock().slice_started.elapsed() >= TIME_SLICE
    }

    /// A policy's own sleep counts against its limit.
    pub async fn sleep(&self, length: Duration) -> Result<(), Failure> {
        {
            let mut time = self.time.lock();
            time.spent = time.spent.saturating_add(length);
        }
        self.check()?;
        match self.deadline {
            _ if length.is_zero() => {}
            Some(deadline) => tokio::time::sleep_until(deadline.min(Instant::now() + length).into()).await,
            None => std::thread::sleep(length),
        }
        Ok(())
    }

    /// Waits for the host, which costs the policy none of its time.
    pub async fn wait_for<T>(&self, event: impl Future<Output = T>) -> Result<T, Failure> {
        let Some(deadline) = self.deadline else { return Ok(event.await) };
        tokio::time::timeout_at(deadline.into(), event).await.map_err(|_| Failure::Unfinished)
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Counts the time that `work` takes on this thread.
    pub(crate) fn measure<T>(&self, work: impl FnOnce() -> T) -> T {
        {
            let mut time = self.time.lock();
            time.slice_started = Instant::now();
            time.last_reading = (!time.spent.is_zero()).then(processor_time);
        }
        let result = work();
        self.time.lock().update();
        result
    }

    pub fn add_bytes(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

impl Time {
    fn update(&mut self) {
        if self.last_reading.is_none() && self.slice_started.elapsed() < UNMEASURED_TIME {
            return;
        }
        let now = processor_time();
        let used = self.last_reading.replace(now).map_or(UNMEASURED_TIME, |last| now.saturating_sub(last));
        self.spent = self.spent.saturating_add(used);
    }
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
