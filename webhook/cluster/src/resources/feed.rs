//! Follows the WasmPolicies, and the ConfigMaps that hold their modules.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{AbortHandle, JoinSet};
use wasmgate_core::{Kind, ObjectName};

use super::{is_name, kind};
use crate::Cluster;
use crate::mirror::{Update, mirror};

pub const CONFIG_MAP_PREFIX: &str = "configmap://";
const NO_CONFIG_MAP: &str = "there is no such ConfigMap";
const DEFAULT_KEY: &str = "policy.wasm";

/// By name.
pub type PolicyResources = BTreeMap<String, PolicyResource>;
type ModuleBytes = Result<Arc<[u8]>, String>;

#[derive(Clone)]
pub struct PolicyResource {
    pub uid: String,
    pub generation: i64,
    pub spec: Value,
    pub status: Value,
    /// For a `configmap://` module, once the ConfigMap has been looked for.
    pub module: Option<ModuleBytes>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Reference {
    config_map: ObjectName,
    key: String,
}

enum Event {
    Policies(Update<Value>),
    Module(Reference, Update<ModuleBytes>),
}

struct Feed {
    cluster: Cluster,
    events: mpsc::UnboundedSender<Event>,
    tasks: JoinSet<()>,
    policies: Option<BTreeMap<ObjectName, Value>>,
    modules: BTreeMap<Reference, (AbortHandle, Option<ModuleBytes>)>,
}

impl PolicyResource {
    fn new(policy: &Value, module: Option<ModuleBytes>) -> Self {
        Self {
            uid: policy["metadata"]["uid"].as_str().unwrap_or_default().to_owned(),
            generation: policy["metadata"]["generation"].as_i64().unwrap_or_default(),
            spec: policy["spec"].clone(),
            status: policy["status"].clone(),
            module,
        }
    }

    /// With its module as that is now.
    pub(crate) async fn read(cluster: &Cluster, policy: &Value) -> Self {
        let module = match Reference::of(&policy["spec"]) {
            Some(Ok(reference)) => Some(reference.read(cluster).await),
            Some(Err(cause)) => Some(Err(cause)),
            None => None,
        };
        Self::new(policy, module)
    }

    pub fn is_waiting_for_module(&self) -> bool {
        self.module.is_none() && Reference::of(&self.spec).is_some()
    }

    /// Whether loading it would give the same policy.
    pub fn is_same_version(&self, other: &Self) -> bool {
        (&self.uid, self.generation, &self.module) == (&other.uid, other.generation, &other.module)
    }
}

impl Cluster {
    /// Publishes every WasmPolicy after each change. Until the first listing there is nothing to publish.
    pub async fn follow_policies(self, definition: Value, published: watch::Sender<Option<PolicyResources>>) {
        let (tried, first_answer) = oneshot::channel();
        let mut tasks = JoinSet::new();
        tasks.spawn(self.clone().keep_defining_policies(definition, tried));
        let _ = first_answer.await;
        let (events, mut received) = mpsc::unbounded_channel();
        let (api, sender) = (self.api(&kind(), None), events.clone());
        let mut feed = Feed { cluster: self, events, tasks, policies: None, modules: BTreeMap::new() };
        feed.tasks.spawn(async move {
            mirror(api, &kind(), None, |policy| policy, |update| _ = sender.send(Event::Policies(update)))
                .await;
        });
        while let Some(event) = received.recv().await {
            feed.take(event);
            if received.is_empty() {
                feed.follow_modules();
                published.send_replace(feed.resources());
            }
        }
    }
}

impl Feed {
    fn take(&mut self, event: Event) {
        match event {
            // Without the definition or the right to read it there are none; otherwise they are still unknown.
            Event::Policies(Update::Failed(error)) if !error.has_code(403) && !error.has_code(404) => {}
            Event::Policies(update) => update.apply_to(self.policies.get_or_insert_default()),
            Event::Module(reference, update) => {
                let Some((_, module)) = self.modules.get_mut(&reference) else { return };
                let missing = || Err(NO_CONFIG_MAP.to_owned());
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
        let wanted: Vec<Reference> =
            policies.filter_map(|policy| Reference::of(&policy["spec"])?.ok()).collect();
        self.modules
            .extract_if(.., |reference, _| !wanted.contains(reference))
            .for_each(|(_, (task, _))| task.abort());
        for reference in wanted {
            let follow = follow_module(self.cluster.clone(), reference.clone(), self.events.clone());
            self.modules.entry(reference).or_insert_with(|| (self.tasks.spawn(follow), None));
        }
        while self.tasks.try_join_next().is_some() {}
    }

    fn resources(&self) -> Option<PolicyResources> {
        let resource = |policy: &Value| {
            let module = Reference::of(&policy["spec"]).and_then(|reference| match reference {
                Ok(reference) => self.modules.get(&reference)?.1.clone(),
                Err(cause) => Some(Err(cause)),
            });
            PolicyResource::new(policy, module)
        };
        Some(
            self.policies
                .as_ref()?
                .iter()
                .map(|(name, policy)| (name.name.clone(), resource(policy)))
                .collect(),
        )
    }
}

impl Reference {
    /// Nothing, for a module that is not in a ConfigMap.
    fn of(spec: &Value) -> Option<Result<Self, String>> {
        let mut parts = spec["module"].as_str()?.strip_prefix(CONFIG_MAP_PREFIX)?.splitn(3, '/');
        Some(match (parts.next(), parts.next(), parts.next().unwrap_or(DEFAULT_KEY)) {
            (Some(namespace), Some(name), key) if is_name(namespace) && is_name(name) => {
                Ok(Self { config_map: ObjectName::new(namespace, name), key: key.to_owned() })
            }
            _ => Err(format!("expected {CONFIG_MAP_PREFIX}NAMESPACE/NAME/KEY")),
        })
    }

    async fn read(&self, cluster: &Cluster) -> ModuleBytes {
        let ObjectName { namespace, name } = &self.config_map;
        let found = cluster.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).await;
        self.module_in(&found.map_err(|error| error.to_string())?.ok_or(NO_CONFIG_MAP)?)
    }

    fn module_in(&self, config_map: &Value) -> ModuleBytes {
        let decoded =
            config_map["binaryData"][&self.key].as_str().and_then(|text| STANDARD.decode(text).ok());
        decoded.map(Arc::from).ok_or_else(|| format!("the ConfigMap's binaryData has no key {:?}", self.key))
    }
}

async fn follow_module(cluster: Cluster, reference: Reference, events: mpsc::UnboundedSender<Event>) {
    let (kind, ObjectName { namespace, name }) = (Kind::new("v1", "ConfigMap"), &reference.config_map);
    let bytes = |config_map: Value| reference.module_in(&config_map);
    let report = |update| _ = events.send(Event::Module(reference.clone(), update));
    mirror(cluster.api(&kind, Some(namespace)), &kind, Some(name), bytes, report).await;
}
