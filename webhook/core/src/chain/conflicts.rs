//! Notices one mutator overwriting the edit of an earlier one.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::wording::Wording;
use crate::json::{Change, Node};
use crate::{Finding, Path, Policy, Review};

/// For each policy, since looking for conflicts is quadratic.
const MAX_TRACKED_CHANGES: usize = 200;
const MAX_REMEMBERED_CALLS: usize = 256;
const MAX_REMEMBERED_BYTES: usize = 4 << 20;
const REMEMBERED_TIME: Duration = Duration::from_secs(10);

/// Who changed what in one write.
#[derive(Clone, Default)]
pub(super) struct History(Vec<(Arc<str>, Arc<Change>)>);

/// The edits of recent calls. The API server calls each webhook separately and tells it nothing of the others.
#[derive(Default)]
pub(super) struct RecentEdits(Mutex<VecDeque<Call>>);

struct Call {
    write: u64,
    /// The webhook's place in the order.
    webhook: usize,
    time: Instant,
    bytes: usize,
    history: History,
}

impl History {
    /// Returns a warning for each of `changes` that overwrites an earlier one.
    pub fn record(&mut self, policy: &Policy, before: &Review, mut changes: Vec<Change>) -> Vec<Finding> {
        changes.truncate(MAX_TRACKED_CHANGES);
        let conflict = |change: &Change| {
            let (author, _) = self.0.iter().rev().find(|(_, earlier)| overwrites(change, earlier))?;
            Some(Wording::new(policy, before).conflict(&change.path, author))
        };
        let warnings = changes.iter().filter_map(conflict).collect();
        self.0.extend(changes.into_iter().map(|change| (policy.name.clone(), Arc::new(change))));
        warnings
    }
}

impl RecentEdits {
    /// What the webhooks before `webhook` did to this write, if this replica answered them.
    pub fn before(&self, webhook: usize, review: &Review) -> History {
        let write = identity(review);
        let calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_earlier = |call: &&Call| {
            call.write == write && call.webhook < webhook && call.time.elapsed() < REMEMBERED_TIME
        };
        calls.iter().rev().find(is_earlier).map(|call| call.history.clone()).unwrap_or_default()
    }

    pub fn remember(&self, webhook: usize, edited: &Review, history: History) {
        let (write, bytes) = (identity(edited), edited.request().raw().len());
        let mut calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        calls.push_back(Call { write, webhook, time: Instant::now(), bytes, history });
        let mut total: usize = calls.iter().map(|call| call.bytes).sum();
        while calls.len() > MAX_REMEMBERED_CALLS || total > MAX_REMEMBERED_BYTES {
            total -= calls.pop_front().map_or(total, |call| call.bytes);
        }
    }
}

/// Each call has a `uid` of its own, so a write is known by who does what to which object.
fn identity(review: &Review) -> u64 {
    let mut hasher = DefaultHasher::new();
    for key in ["userInfo", "operation", "requestResource", "namespace", "name", "dryRun"] {
        review.request().get(key).map(Node::raw).hash(&mut hasher);
    }
    hasher.finish()
}

fn overwrites(later: &Change, earlier: &Change) -> bool {
    let within = |outer: &Change, inner: &Change| {
        inner.path.0.strip_prefix(&outer.path.0[..]).map(|rest| Path(rest.to_vec()))
    };
    // Values are compared too, since an insertion in between may have moved another item to this path.
    match (&later.old, &earlier.new) {
        (Some(old), Some(written)) => {
            within(earlier, later).is_some_and(|rest| rest.find(written) == Some(old))
                || within(later, earlier).is_some_and(|rest| rest.find(old) == Some(written))
        }
        (None, None) => later.path == earlier.path && later.new == earlier.old,
        _ => false,
    }
}
