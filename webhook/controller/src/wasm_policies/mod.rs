//! Loads WasmPolicies, each on its own, and remembers the last version of each that worked.

mod feed;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Interval, MissedTickBehavior};
use wasmgate_cluster::PolicyResource;
use wasmgate_core::{FailurePolicy, Policy, one_line};
use wasmgate_loader::{LoadFailure, LoadedPolicy, ResourceLoader};

use feed::Stored;
pub(crate) use status::StatusWriter;

/// For a registry that could not be reached, or a pull Secret that was not there yet.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

type Attempt = (PolicyResource, Result<LoadedPolicy, LoadFailure>);

pub(crate) struct WasmPolicies {
    pub loader: ResourceLoader,
    feed: watch::Receiver<Stored>,
    /// By name. They are unknown until a listing has worked.
    entries: Option<BTreeMap<String, Entry>>,
    loads: JoinSet<Attempt>,
    retries: Interval,
}

/// How the latest version of a WasmPolicy fares on this replica. While it loads, it has neither result.
pub(crate) struct LoadState {
    pub resource: PolicyResource,
    pub loaded: Option<LoadedPolicy>,
    pub problem: Option<Problem>,
}

/// Why a WasmPolicy is not ready.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(crate) struct Problem {
    pub reason: String,
    pub message: String,
}

struct Entry {
    latest: PolicyResource,
    is_loading: bool,
    last_attempt: Option<Attempt>,
    /// The last version that loaded, with its order.
    working: Option<(i64, Arc<Policy>)>,
}

impl WasmPolicies {
    pub fn follow(loader: ResourceLoader) -> Self {
        let (published, feed) = watch::channel(Stored::default());
        tokio::spawn(feed::follow(loader.cluster.clone(), published));
        let mut retries = tokio::time::interval(RETRY_INTERVAL);
        retries.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { loader, feed, entries: None, loads: JoinSet::new(), retries }
    }

    /// Returns when anything may have changed. It can be cancelled at any point.
    pub async fn changed(&mut self) {
        let mut is_time_to_retry = false;
        tokio::select! {
            Ok(()) = self.feed.changed() => self.take_feed(),
            Some(Ok(attempt)) = self.loads.join_next() => self.finish(attempt),
            _ = self.retries.tick() => is_time_to_retry = true,
        }
        while let Some(Ok(attempt)) = self.loads.try_join_next() {
            self.finish(attempt);
        }
        for entry in self.entries.iter_mut().flat_map(BTreeMap::values_mut) {
            let is_due = entry
                .result()
                .is_none_or(|it| is_time_to_retry && it.is_err_and(|failure| failure.is_transient));
            let waits_for_module = entry.latest.module.is_none() && entry.latest.module_reference().is_some();
            if is_due && !waits_for_module && !std::mem::replace(&mut entry.is_loading, true) {
                let (loader, resource) = (self.loader.clone(), entry.latest.clone());
                self.loads.spawn(async move { (resource.clone(), loader.load(&resource).await) });
            }
        }
    }

    pub fn has_tried_all(&self) -> bool {
        self.entries.is_some() && self.entries().all(|entry| entry.last_attempt.is_some())
    }

    pub fn is_crd_missing(&self) -> bool {
        self.feed.borrow().is_crd_missing
    }

    /// Each with its order, by name.
    pub fn serving(&self) -> impl Iterator<Item = (i64, Arc<Policy>)> {
        self.entries().filter_map(Entry::serving)
    }

    pub fn never_loaded(&self) -> impl Iterator<Item = &String> {
        self.entries().filter(|entry| entry.working.is_none()).map(|entry| &entry.latest.name)
    }

    pub fn states(&self) -> Vec<LoadState> {
        let state = |entry: &Entry| LoadState {
            resource: entry.latest.clone(),
            loaded: entry.result().and_then(Result::ok).cloned(),
            problem: entry.problem(),
        };
        self.entries().map(state).collect()
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().flat_map(BTreeMap::values)
    }

    fn take_feed(&mut self) {
        let Some(stored) = &self.feed.borrow_and_update().policies else { return };
        let entries = self.entries.get_or_insert_default();
        entries.retain(|name, entry| stored.get(name).is_some_and(|it| it.uid == entry.latest.uid));
        for (name, resource) in stored {
            let new =
                || Entry { latest: resource.clone(), is_loading: false, last_attempt: None, working: None };
            entries.entry(name.clone()).or_insert_with(new).latest = resource.clone();
        }
    }

    fn finish(&mut self, (resource, result): Attempt) {
        let entry = self.entries.as_mut().and_then(|entries| entries.get_mut(&resource.name));
        let Some(entry) = entry.filter(|entry| entry.latest.uid == resource.uid) else { return };
        let before = entry.problem();
        if let Ok(loaded) = &result {
            entry.working = Some((resource.order(), loaded.policy.clone()));
        }
        (entry.is_loading, entry.last_attempt) = (false, Some((resource, result)));
        if let Some(problem) = entry.problem().filter(|problem| before.as_ref() != Some(problem)) {
            tracing::error!(policy = entry.latest.name, "a WasmPolicy did not load: {}", problem.message);
        }
    }
}

impl Entry {
    /// How the latest version loaded, if it has been tried.
    fn result(&self) -> Option<Result<&LoadedPolicy, &LoadFailure>> {
        let (tried, result) = self.last_attempt.as_ref()?;
        tried.is_same_version(&self.latest).then_some(result.as_ref())
    }

    fn serving(&self) -> Option<(i64, Arc<Policy>)> {
        let (tried, result) = self.last_attempt.as_ref()?;
        self.working.clone().or_else(|| Some((tried.order(), result.as_ref().err()?.stand_in.clone()?)))
    }

    fn problem(&self) -> Option<Problem> {
        let failure = self.result()?.err()?;
        let consequence = match &failure.stand_in {
            _ if self.working.is_some() => "the last good version still serves",
            Some(policy) if policy.failure_policy == FailurePolicy::Fail => "what it matches is refused",
            Some(_) => "it is skipped",
            None => "its rules are unknown, so it matches nothing",
        };
        Some(Problem::new(failure.reason, format!("{}; {consequence}", one_line(&failure.cause, 500))))
    }
}

impl Problem {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into() }
    }
}
