//! Loads WasmPolicies, each on its own, and remembers the last version of each that worked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Interval, MissedTickBehavior};
use wasmgate_cluster::{Cluster, PolicyResource, PolicyResources, PolicyStatus, PolicyStatuses};
use wasmgate_core::{FailurePolicy, Policy, one_line};

use wasmgate_audit::resource_loader::{Attempt, ResourceLoader};
use wasmgate_loader::read_one_document;

const DEFINITION: &[u8] = include_bytes!("../../../deploy/chart/crds/wasmpolicies.yaml");
/// For a registry that could not be reached, or a pull Secret that was not there yet.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct Resources {
    loader: ResourceLoader,
    feed: watch::Receiver<Option<PolicyResources>>,
    entries: BTreeMap<String, Entry>,
    loads: JoinSet<(String, PolicyResource, Attempt)>,
    retries: Interval,
}

#[derive(Default)]
struct Entry {
    loading: bool,
    /// The version that was last tried, and how that went.
    tried: Option<(PolicyResource, Attempt)>,
    serving: Option<Serving>,
    due_for_retry: bool,
}

struct Serving {
    policy: Arc<Policy>,
    order: i64,
    /// Absent for the stand-in of a policy that has never loaded.
    generation: Option<i64>,
}

impl Resources {
    pub fn follow(cluster: &Cluster, loader: ResourceLoader) -> Result<Self> {
        let (published, feed) = watch::channel(None);
        tokio::spawn(cluster.clone().follow_policies(read_one_document(DEFINITION)?, published));
        let mut retries = tokio::time::interval(RETRY_INTERVAL);
        retries.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self { loader, feed, entries: BTreeMap::new(), loads: JoinSet::new(), retries })
    }

    /// Returns once every WasmPolicy has been tried, so that a ready replica enforces what the others do.
    pub async fn synchronise(&mut self) {
        while !self.has_tried_all() {
            self.step().await;
        }
    }

    /// Returns when the policies or their statuses may differ. It can be cancelled at any point.
    pub async fn changed(&mut self) {
        while !self.step().await {}
    }

    /// Each with its order, by name.
    pub fn policies(&self) -> impl Iterator<Item = (i64, Arc<Policy>)> {
        self.entries
            .values()
            .filter_map(|entry| entry.serving.as_ref())
            .map(|it| (it.order, it.policy.clone()))
    }

    /// A policy whose name `is_taken` is not run.
    pub fn statuses(&self, is_taken: impl Fn(&str) -> bool) -> PolicyStatuses {
        let status = |(name, entry): (&String, &Entry)| Some((name.clone(), entry.status(is_taken(name))?));
        self.entries.iter().filter_map(status).collect()
    }

    fn has_tried_all(&self) -> bool {
        let is_tried = |name| self.entries.get(name).is_some_and(|entry| entry.tried.is_some());
        self.feed.borrow().as_ref().is_some_and(|resources| resources.keys().all(is_tried))
    }

    async fn step(&mut self) -> bool {
        let mut changed = false;
        tokio::select! {
            Ok(()) = self.feed.changed() => {}
            Some(Ok((name, resource, attempt))) = self.loads.join_next() => {
                changed = self.entries.get_mut(&name).is_some_and(|entry| entry.finish(&name, resource, attempt));
            }
            _ = self.retries.tick() => {
                for entry in self.entries.values_mut() {
                    entry.due_for_retry = matches!(&entry.tried, Some((_, Attempt::Failed(failure))) if failure.may_pass);
                }
            }
        }
        self.start_loads() || changed
    }

    /// Whether a policy has gone.
    fn start_loads(&mut self) -> bool {
        let feed = self.feed.borrow_and_update();
        let Some(resources) = &*feed else { return false };
        let before = self.entries.len();
        self.entries.retain(|name, _| resources.contains_key(name));
        let removed = self.entries.len() < before;
        for (name, resource) in resources {
            let entry = self.entries.entry(name.clone()).or_default();
            let is_current = entry.tried.as_ref().is_some_and(|(tried, _)| tried.is_same_version(resource));
            if !entry.loading && !resource.is_waiting_for_module() && (!is_current || entry.due_for_retry) {
                (entry.loading, entry.due_for_retry) = (true, false);
                let (loader, name, resource) = (self.loader.clone(), name.clone(), resource.clone());
                self.loads.spawn(async move {
                    let attempt = loader.load(&name, &resource).await;
                    (name, resource, attempt)
                });
            }
        }
        removed
    }
}

impl Entry {
    /// Whether there is anything new to publish.
    fn finish(&mut self, name: &str, resource: PolicyResource, attempt: Attempt) -> bool {
        let before = self.status(false);
        let order = resource.spec["order"].as_i64().unwrap_or_default();
        match &attempt {
            Attempt::Loaded { policy, .. } => {
                self.serving =
                    Some(Serving { policy: policy.clone(), order, generation: Some(resource.generation) });
            }
            Attempt::Failed(_)
                if self.serving.as_ref().is_some_and(|serving| serving.generation.is_some()) => {}
            Attempt::Failed(failure) => {
                self.serving =
                    failure.stand_in.clone().map(|policy| Serving { policy, order, generation: None });
            }
        }
        (self.loading, self.tried) = (false, Some((resource, attempt)));
        let after = self.status(false);
        if let Some(status) = after.as_ref().filter(|status| !status.ready && after != before) {
            tracing::error!(policy = name, "a WasmPolicy did not load: {}", status.message);
        }
        after.as_ref().is_some_and(|status| status.ready) || after != before
    }

    fn status(&self, name_is_taken: bool) -> Option<PolicyStatus> {
        let (resource, attempt) = self.tried.as_ref()?;
        let (reason, message, loaded) = match attempt {
            _ if name_is_taken => ("NameTaken", "the config file has a policy of this name".to_owned(), None),
            Attempt::Loaded { policy, digest } => {
                let mut matching = json!(policy.matcher.spec);
                matching["phase"] = json!(policy.phase);
                ("Loaded", String::new(), Some((digest.clone(), matching.to_string())))
            }
            Attempt::Failed(failure) => {
                (failure.reason, format!("{}; {}", one_line(&failure.cause, 500), self.consequence()), None)
            }
        };
        let (uid, generation) = (resource.uid.clone(), resource.generation);
        Some(PolicyStatus { uid, generation, ready: loaded.is_some(), reason, message, loaded })
    }

    fn consequence(&self) -> &'static str {
        match &self.serving {
            Some(Serving { generation: Some(_), .. }) => "the last good version still serves",
            Some(Serving { policy, .. }) if policy.failure_policy == FailurePolicy::Fail => {
                "what it matches is refused"
            }
            Some(_) => "it is skipped",
            None => "its rules are unknown, so it matches nothing",
        }
    }
}
