//! Keeps the inventory filled with what the loaded policies have declared, and with nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use wasmgate_core::{
    Chain, Fact, GroupVersionKind, Inventory, Lookup, NODE_ANNOTATION_PREFIX, NodeFacts, Policy,
};

use crate::{Cluster, Error, Update, reflect};

/// How long a new chain waits for its first listings before it goes on without them.
const FIRST_LISTING_TIME: Duration = Duration::from_secs(30);
const VERSION_INTERVAL: Duration = Duration::from_secs(60);
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);

pub struct Observer {
    cluster: Cluster,
    inventory: Arc<Inventory>,
    watches: HashMap<Need, Watch>,
    unreadable: watch::Sender<Unreadable>,
    access_changes: watch::Receiver<Unreadable>,
}

/// Why each kind that cannot be listed cannot.
type Unreadable = HashMap<Lookup, String>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Need {
    Fact(Fact),
    Objects(Lookup),
}

struct Watch {
    task: JoinHandle<()>,
    /// Set once the first attempt has ended, well or badly.
    tried: watch::Receiver<bool>,
}

impl Observer {
    pub fn new(cluster: Cluster, inventory: Arc<Inventory>) -> Self {
        inventory.start_watching();
        let (unreadable, access_changes) = watch::channel(Unreadable::new());
        Self { cluster, inventory, watches: HashMap::new(), unreadable, access_changes }
    }

    /// Says why, if the policy needs a kind that cannot be read.
    pub fn unreadable_lookup(&self, policy: &Policy) -> Option<String> {
        let unreadable = self.unreadable.borrow();
        let explain = |lookup: &Lookup| {
            Some(format!("it cannot look up {}: {}", lookup.gvk(), unreadable.get(lookup)?))
        };
        policy.lookups.iter().find_map(explain)
    }

    /// Returns when a kind has become readable or unreadable.
    pub async fn access_changed(&mut self) {
        let _ = self.access_changes.changed().await;
    }

    /// Starts what `chain` needs and waits for the first listings. Call it before the chain serves.
    pub async fn prepare(&mut self, chain: &Chain) {
        let deadline = tokio::time::Instant::now() + FIRST_LISTING_TIME;
        for need in needs(chain) {
            self.watches.entry(need.clone()).or_insert_with(|| {
                let (tried, has_tried) = watch::channel(false);
                if let Need::Objects(lookup) = &need {
                    self.unreadable
                        .send_modify(|all| _ = all.insert(lookup.clone(), "it is not listed yet".to_owned()));
                }
                let (cluster, inventory) = (self.cluster.clone(), self.inventory.clone());
                let task = tokio::spawn(observe(cluster, inventory, need, tried, self.unreadable.clone()));
                Watch { task, tried: has_tried }
            });
        }
        for watch in self.watches.values_mut() {
            let _ = tokio::time::timeout_at(deadline, watch.tried.wait_for(|tried| *tried)).await;
        }
    }

    /// Drops what `chain` does not need. Call it once the chain serves.
    pub async fn trim(&mut self, chain: &Chain) {
        let needed = needs(chain);
        let unneeded: Vec<_> = self.watches.extract_if(|need, _| !needed.contains(need)).collect();
        for (need, watch) in unneeded {
            watch.task.abort();
            let _ = watch.task.await;
            if let Need::Objects(lookup) = need {
                self.inventory.forget(&lookup);
            }
        }
    }
}

pub(crate) fn needs(chain: &Chain) -> Vec<Need> {
    let is_unstated = |fact: &Fact| chain.stated_facts().lacks(*fact);
    let facts = chain.policies().iter().flat_map(|policy| policy.facts.iter().copied()).filter(is_unstated);
    facts.unique().map(Need::Fact).chain(chain.lookups().iter().cloned().map(Need::Objects)).collect()
}

async fn observe(
    cluster: Cluster,
    inventory: Arc<Inventory>,
    need: Need,
    tried: watch::Sender<bool>,
    unreadable: watch::Sender<Unreadable>,
) {
    let tried = || _ = tried.send_if_modified(|tried| !std::mem::replace(tried, true));
    match need {
        Need::Fact(Fact::KubeVersion) => observe_version(&cluster, &inventory, tried).await,
        Need::Fact(Fact::Nodes) => observe_nodes(&cluster, &inventory, tried).await,
        Need::Fact(Fact::ClusterDns) => observe_dns(&cluster, &inventory, tried).await,
        Need::Objects(lookup) => {
            let listed = |error: Option<&Error>| {
                unreadable.send_if_modified(|all| match error {
                    // What was listed before stays good enough while the API server is away.
                    Some(Error::Unreachable(_)) if !all.contains_key(&lookup) => false,
                    Some(error) => all.insert(lookup.clone(), error.to_string()) != Some(error.to_string()),
                    None => all.remove(&lookup).is_some(),
                });
                tried();
            };
            observe_objects(&cluster, &inventory, &lookup, listed).await;
        }
    }
}

async fn observe_version(cluster: &Cluster, inventory: &Inventory, tried: impl Fn()) {
    loop {
        let version = cluster.version().await;
        match &version {
            Ok(version) => inventory.observe(|facts| facts.kube_version = Some(*version)),
            Err(error) => tracing::warn!("cannot read the cluster's version: {error}"),
        }
        tried();
        tokio::time::sleep(if version.is_ok() { VERSION_INTERVAL } else { DISCOVERY_INTERVAL }).await;
    }
}

async fn observe_nodes(cluster: &Cluster, inventory: &Inventory, tried: impl Fn()) {
    let (kind, mut nodes) = (GroupVersionKind::new("v1", "Node"), BTreeMap::new());
    let report = |update: Update<NodeFacts>| {
        let is_heartbeat = matches!(&update, Update::Put(name, facts) if nodes.get(name) == Some(facts));
        if !is_heartbeat && !matches!(update, Update::Failed(_)) {
            update.apply_to(&mut nodes);
            let distinct: BTreeSet<&NodeFacts> = nodes.values().collect();
            inventory.observe(|facts| facts.nodes = Some(distinct.into_iter().cloned().collect()));
        }
        tried();
    };
    reflect(cluster.api(&kind, None), &kind, None, node_facts, report).await;
}

pub(crate) fn node_facts(node: Value) -> NodeFacts {
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let annotations = node["metadata"]["annotations"].as_object().into_iter().flatten();
    let annotations = annotations.filter(|(key, _)| key.starts_with(NODE_ANNOTATION_PREFIX));
    NodeFacts {
        os_image: text(&node["status"]["nodeInfo"]["osImage"]).unwrap_or_default(),
        operating_system: text(&node["status"]["nodeInfo"]["operatingSystem"]),
        annotations: annotations.map(|(key, value)| (key.clone(), text(value).unwrap_or_default())).collect(),
    }
}

/// The Service is `kube-dns` almost everywhere, whichever server stands behind it.
async fn observe_dns(cluster: &Cluster, inventory: &Inventory, tried: impl Fn()) {
    let (kind, mut services) = (GroupVersionKind::new("v1", "Service"), BTreeMap::new());
    let report = |update: Update<_>| {
        update.apply_to(&mut services);
        inventory.observe(|facts| facts.cluster_dns = services.values().copied().next().flatten());
        tried();
    };
    reflect(cluster.api(&kind, Some("kube-system")), &kind, Some("kube-dns"), dns_address, report).await;
}

pub(crate) fn dns_address(service: Value) -> Option<std::net::IpAddr> {
    service["spec"]["clusterIP"].as_str()?.parse().ok()
}

/// `listed` hears how each attempt to list went.
async fn observe_objects(
    cluster: &Cluster,
    inventory: &Inventory,
    lookup: &Lookup,
    listed: impl Fn(Option<&Error>),
) {
    let kind = &lookup.gvk();
    let api = loop {
        let found = cluster.discover(kind).await;
        match found {
            Ok(Some(api)) => break api,
            // A kind that is not served has no objects.
            Ok(None) => inventory.replace(lookup, BTreeMap::new()),
            Err(ref error) => tracing::warn!("cannot discover {kind}: {error}"),
        }
        listed(found.as_ref().err());
        tokio::time::sleep(DISCOVERY_INTERVAL).await;
    };
    let report = |update| match update {
        Update::All(objects) => {
            inventory.replace(lookup, objects);
            listed(None);
        }
        Update::Put(name, object) => inventory.update(lookup, name, Some(object)),
        Update::Gone(name, _) => inventory.update(lookup, name, None),
        Update::Failed(error) => listed(Some(&error).filter(|error| !error.has_code(404))),
    };
    reflect(api, kind, None, |object| lookup.keep(&object), report).await;
}
