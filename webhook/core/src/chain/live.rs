//! The chain in force.

use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Instant;

use super::Chain;

#[derive(Default)]
pub struct LiveChain {
    chain: RwLock<Option<Arc<Chain>>>,
    counted_until: Mutex<Option<Instant>>,
}

impl LiveChain {
    /// Nothing, until every policy is known.
    pub fn get(&self) -> Option<Arc<Chain>> {
        self.chain.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, chain: Arc<Chain>) {
        // No request should have to wait while the policies are grouped.
        chain.webhooks();
        // Dropped after the lock, since freeing the last user of a module takes a while.
        let _old = self.chain.write().unwrap_or_else(PoisonError::into_inner).replace(chain);
    }

    /// Until then the other replicas wait for this one before they mark a policy Ready.
    pub fn set_counted_until(&self, time: Instant) {
        *self.counted_until.lock().unwrap_or_else(PoisonError::into_inner) = Some(time);
    }

    /// Whether a policy that this replica has not heard of may have been marked Ready.
    pub fn may_be_behind(&self) -> bool {
        self.counted_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_some_and(|end| Instant::now() > end)
    }
}
