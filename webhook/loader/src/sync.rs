//! Blocking helpers for threads that load modules at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Threads that ask for the same key at the same time share one result.
pub struct SingleFlight<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Clone + Eq + Hash, V: Clone> SingleFlight<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn run(&self, key: K, work: impl FnOnce() -> V) -> V {
        let result = lock(&self.0).entry(key.clone()).or_default().clone();
        let lead = || {
            let value = work();
            lock(&self.0).remove(&key);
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
        let free = self.released.wait_while(lock(&self.free), |free| *free < count);
        *free.unwrap_or_else(PoisonError::into_inner) -= count;
        Permit(self, count)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += self.1;
        self.0.released.notify_all();
    }
}
