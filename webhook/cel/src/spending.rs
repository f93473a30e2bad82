//! Counts an evaluation's work and memory. The clock is read only after so much work.

use std::cell::Cell;

use crate::error::Result;
use crate::{Error, Host, Pace};

const STEPS_BETWEEN_CHECKS: usize = 4096;
const BYTES_PER_STEP: usize = 32;

pub(crate) struct Spending<'a> {
    pub host: &'a dyn Host,
    steps: Cell<usize>,
    should_yield: Cell<bool>,
    limit: usize,
    /// Held by values that may yet be dropped.
    temporary: Cell<usize>,
    /// Held by variables, until the evaluation ends.
    kept: Cell<usize>,
    peak: Cell<usize>,
}

impl<'a> Spending<'a> {
    pub fn new(host: &'a dyn Host, limit: usize) -> Self {
        let [steps, temporary, kept, peak] = Default::default();
        Self { host, steps, should_yield: Cell::new(false), limit, temporary, kept, peak }
    }

    pub fn work(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() < STEPS_BETWEEN_CHECKS {
            return Ok(());
        }
        self.steps.set(0);
        match self.host.pace(self.peak.get()) {
            Pace::Continue => {}
            Pace::Yield => self.should_yield.set(true),
            Pace::OutOfTime => return Err(Error::OutOfTime),
        }
        Ok(())
    }

    pub fn read(&self, bytes: usize) -> Result<()> {
        self.work(1 + bytes / BYTES_PER_STEP)
    }

    pub fn take_yield(&self) -> bool {
        self.should_yield.take()
    }

    /// Call it before the memory is taken.
    pub fn allocate(&self, bytes: usize) -> Result<()> {
        self.temporary.set(self.temporary.get().saturating_add(bytes));
        let held = self.temporary.get().saturating_add(self.kept.get());
        if held > self.limit {
            return Err(Error::OutOfMemory);
        }
        self.peak.set(self.peak.get().max(held));
        self.read(bytes)
    }

    pub fn mark(&self) -> usize {
        self.temporary.get()
    }

    /// Records that all values made since the mark have been dropped.
    pub fn release(&self, mark: usize) {
        self.temporary.set(mark);
    }

    /// Records that the values made since the mark outlive any loop that is under way.
    pub fn keep(&self, mark: usize) {
        self.kept.set(self.kept.get() + self.temporary.replace(mark).saturating_sub(mark));
    }
}
