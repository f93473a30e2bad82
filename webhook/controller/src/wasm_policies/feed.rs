//! Follows the WasmPolicies, and the ConfigMaps that hold their modules.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{AbortHandle, JoinSet};
use wasmgate_cluster::{Cluster, ModuleBytes, ModuleReference, PolicyResource, Update, WasmPolicy, reflect};
use wasmgate_core::{GroupVersionKind, ObjectName};

use crate::definitions::ensure_crd;

#[derive(Default)]
pub struct Stored {
    /// By name. They are unknown until a listing has worked.
    pub policies: Option<BTreeMap<String, PolicyResource>>,
    pub is_crd_missing: bool,
}

enum Event {
    Policies(Update<PolicyResource>),
    Module(ModuleReference, Update<ModuleBytes>),
}

struct Feed {
    cluster: Cluster,
    events: mpsc::UnboundedSender<Event>,
    tasks: JoinSet<()>,
    policies: Option<BTreeMap<ObjectName, PolicyResource>>,
    is_crd_missing: bool,
    modules: BTreeMap<ModuleReference, (AbortHandle, Option<ModuleBytes>)>,
}

/// Publishes every WasmPolicy after each change.
pub async fn follow(cluster: Cluster, published: watch::Sender<Stored>) {
    let (tried, first_answer) = oneshot::channel();
    let mut tasks = JoinSet::new();
    tasks.spawn(ensure_crd(cluster.clone(), tried));
    let _ = first_answer.await;
    let (events, mut received) = mpsc::unbounded_channel();
    let (kind, sender) = (WasmPolicy::gvk(), events.clone());
    let api = cluster.api(&kind, None);
    let report = move |update| _ = sender.send(Event::Policies(update));
    tasks.spawn(async move { reflect(api, &kind, None, PolicyResource::new, report).await });
    let mut feed =
        Feed { cluster, events, tasks, policies: None, is_crd_missing: false, modules: BTreeMap::new() };
    while let Some(event) = received.recv().await {
        feed.take(event);
        if received.is_empty() {
            feed.follow_modules();
            published.send_replace(feed.stored());
        }
    }
}

impl Feed {
    fn take(&mut self, event: Event) {
        match event {
            Event::Policies(Update::Failed(error)) if error.has_code(404) => {
                if !std::mem::replace(&mut self.is_crd_missing, true) {
                    tracing::error!(
                        "the cluster has no WasmPolicy CRD, and so no WasmPolicies; install it and apply them again"
                    );
                }
                self.policies.get_or_insert_default();
            }
            // A restarting API server refuses for a moment, so a 403 does not mean that there are none.
            Event::Policies(Update::Failed(_)) => {}
            Event::Policies(update) => {
                self.is_crd_missing = false;
                update.apply_to(self.policies.get_or_insert_default());
            }
            Event::Module(reference, update) => {
                let Some((_, module)) = self.modules.get_mut(&reference) else { return };
                let missing = || reference.module_in(None);
                *module = match update {
                    Update::All(all) => Some(all.into_values().next().unwrap_or_else(missing)),
                    Update::Put(_, bytes) => Some(bytes),
                    Update::Gone(..) => Some(missing()),
                    Update::Failed(error) => module.take().or(Some(Err(error.to_string()))),
                };
            }
        }
    }

    fn follow_modules(&mut self) {
        let policies = self.policies.iter().flat_map(BTreeMap::values);
        let wanted: BTreeSet<_> = policies.filter_map(PolicyResource::module_reference).collect();
        self.modules
            .extract_if(.., |reference, _| !wanted.contains(reference))
            .for_each(|(_, (task, _))| task.abort());
        for reference in wanted {
            let follow = follow_module(self.cluster.clone(), reference.clone(), self.events.clone());
            self.modules.entry(reference).or_insert_with(|| (self.tasks.spawn(follow), None));
        }
        while self.tasks.try_join_next().is_some() {}
    }

    fn stored(&self) -> Stored {
        let with_module = |policy: &PolicyResource| {
            let module =
                policy.module_reference().and_then(|reference| self.modules.get(&reference)?.1.clone());
            (
                policy.name.clone(),
                PolicyResource { module: module.or(policy.module.clone()), ..policy.clone() },
            )
        };
        let policies = self.policies.as_ref().map(|policies| policies.values().map(with_module).collect());
        Stored { policies, is_crd_missing: self.is_crd_missing }
    }
}

async fn follow_module(cluster: Cluster, reference: ModuleReference, events: mpsc::UnboundedSender<Event>) {
    let (kind, ObjectName { namespace, name }) =
        (GroupVersionKind::new("v1", "ConfigMap"), &reference.config_map);
    let bytes = |config_map: Value| reference.module_in(Some(&config_map));
    let report = |update| _ = events.send(Event::Module(reference.clone(), update));
    reflect(cluster.api(&kind, Some(namespace)), &kind, Some(name), bytes, report).await;
}
