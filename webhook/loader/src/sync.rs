//! Blocking helpers for threads that load modules at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

/// Threads that ask for the same key at the same time share one result.
pub struct SingleFlight<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Clone + Eq + Hash, V: Clone> SingleFlight<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn run(&self, key: K, work: impl FnOnce() -> V) -> V {
        let result = self.0.lock().entry(key.clone()).or_default().clone();
        let lead = || {
            let value = work();
            self.0.lock().remove(&key);
            value
        };
        result.get_or_init(lead).clone()
    }
}

/// It is not fair, so that a small request can pass a large one that has to wait.
pub struct Semaphore {
    free: Mutex<usize>,
    released: Condvar,
}

pub struct Permit<'a>(&'a Semaphore, usize);

impl Semaphore {
    pub fn new(permits: usize) -> Self {
        Self { free: Mutex::new(permits), released: Condvar::new() }
    }

    pub fn acquire(&self, count: usize) -> Permit<'_> {
        let mut free = self.free.lock();
        self.released.wait_while(&mut free, |free| *free < count);
        *free -= count;
        Permit(self, count)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *self.0.free.lock() += self.1;
        self.0.released.notify_all();
    }
}
