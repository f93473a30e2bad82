//! Keeps the bridge's APIServices in step with the versions that it serves and with its CA.

mod availability;
mod external_name;
mod removal;

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::sync::watch;
use wasmgate_core::Kind;

use crate::ReconcileLoop;
use crate::UNREGISTERED;
use crate::{Cluster, Endpoint, Error, NAME};
use crate::{Update, reflect};
pub use availability::Unavailable;

/// The name of the bridge's Service.
pub const BRIDGE_NAME: &str = "wasmgate-bridge";

const API_VERSION: &str = "apiregistration.k8s.io/v1";
const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
/// Marks what the bridge made, which is all that it ever changes or removes.
const OWNER_LABEL: &str = "wasmgate.dev/made-by";
/// Below every built-in group and version, so that a bare `ingress` still means the current one.
const GROUP_PRIORITY: u32 = 100;
const VERSION_PRIORITY: u32 = 1;
/// How often an unavailable APIService is tried again.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);

pub struct BridgeRegistrar {
    pub cluster: Cluster,
    pub endpoint: Endpoint,
    pub own_namespace: String,
    /// Each as `GROUP/VERSION`. Nothing is registered before the first change.
    pub versions: watch::Receiver<Vec<&'static str>>,
    /// PEM; empty when something else, such as cert-manager's injector, fills it in.
    pub ca_bundle: watch::Receiver<String>,
    /// How long the APIServices may stay unavailable before they are removed.
    pub unavailable_time: Duration,
}

impl BridgeRegistrar {
    /// Calls `ready` once the API server reaches the bridge. Ends after an `unregister`, or with an error
    /// after removing APIServices that stayed unavailable.
    pub async fn run(mut self, ready: impl Fn()) -> Result<(), Unavailable> {
        let (notify, mut unregistered) = watch::channel(false);
        let cluster = self.cluster.clone();
        let register = async {
            let _ = (self.versions.changed().await, unregistered.changed().await);
            let (mut reconciles, mut is_first) = (ReconcileLoop::new("bridge", unregistered), true);
            let mut unavailable_since = None;
            while reconciles.go_on() {
                let Some(wrote) = self.reconcile(is_first).await.transpose() else { break };
                is_first &= wrote.is_err();
                let probed = self.probe().await;
                // A Service leads only to ready pods, so behind one, readiness has to come first.
                let is_behind_service = matches!(self.endpoint, Endpoint::Service { .. });
                if wrote.is_ok() && (is_behind_service || matches!(probed, Ok(None))) {
                    ready();
                }
                let Ok(Some(unavailable)) = probed else {
                    unavailable_since = None;
                    reconciles.wait(wrote, &mut self.versions, &mut self.ca_bundle).await;
                    continue;
                };
                if unavailable_since.get_or_insert_with(Instant::now).elapsed() >= self.unavailable_time {
                    self.withdraw(unavailable).await?;
                    unavailable_since = None;
                }
                let rest = reconciles.wait(wrote, &mut self.versions, &mut self.ca_bundle);
                let _ = tokio::time::timeout(PROBE_INTERVAL, rest).await;
            }
            Ok(())
        };
        tokio::select! {
            result = register => result?,
            () = watch_for_mark(&cluster, notify) => {}
        }
        tracing::warn!("the bridge was unregistered; this process will not register it again");
        Ok(())
    }

    /// Whether it had to write, or nothing if an `unregister` is under way. On the first pass, a mark is
    /// left over from one that was cut short.
    async fn reconcile(&mut self, is_first: bool) -> Result<Option<bool>, Error> {
        let versions = self.versions.borrow_and_update().clone();
        let ca_bundle = self.ca_bundle.borrow_and_update().clone();
        let live = self.cluster.items(API_SERVICES).await?;
        if !is_first && live.iter().any(is_marked) {
            return Ok(None);
        }
        let mut wrote = false;
        for stale in live.iter().filter(|live| is_ours(live)) {
            if !versions.iter().any(|version| name_of(version) == name(stale)) {
                wrote |= self.cluster.delete(&format!("{API_SERVICES}/{}", name(stale))).await?;
            }
        }
        if versions.is_empty() {
            return Ok(Some(wrote));
        }
        let service = match &self.endpoint {
            Endpoint::Service { namespace, name, port } => {
                json!({"namespace": namespace, "name": name, "port": port})
            }
            Endpoint::Url(url) => external_name::ensure(&self.cluster, &self.own_namespace, url).await?,
        };
        for version in versions {
            let live = live.iter().find(|live| name(live) == name_of(version));
            wrote |= self.apply(version, live, &service, &ca_bundle).await?;
        }
        Ok(Some(wrote))
    }

    async fn apply(
        &self,
        version: &str,
        live: Option<&Value>,
        service: &Value,
        ca_bundle: &str,
    ) -> Result<bool, Error> {
        let name = name_of(version);
        if live.is_some_and(|live| !is_ours(live)) {
            tracing::warn!("left {version} alone: its APIService, {name}, is not the bridge's");
            return Ok(false);
        }
        let new = json!({"apiVersion": API_VERSION, "kind": "APIService", "metadata": metadata(&name)});
        let mut wanted = live.unwrap_or(&new).clone();
        let (group, short_version) = version.split_once('/').unwrap_or_default();
        let ca_bundle = if ca_bundle.is_empty() {
            wanted["spec"]["caBundle"].take()
        } else {
            STANDARD.encode(ca_bundle).into()
        };
        wanted["spec"] = json!({
            "group": group, "version": short_version, "service": service,
            "groupPriorityMinimum": GROUP_PRIORITY, "versionPriority": VERSION_PRIORITY,
        });
        if !ca_bundle.is_null() {
            wanted["spec"]["caBundle"] = ca_bundle;
        }
        if let Some(Value::Object(annotations)) = wanted.pointer_mut("/metadata/annotations") {
            annotations.remove(UNREGISTERED);
        }
        match live {
            Some(live) if *live == wanted => return Ok(false),
            Some(_) => self.cluster.replace(&format!("{API_SERVICES}/{name}"), &wanted).await?,
            None => self.cluster.create(API_SERVICES, &wanted).await?,
        };
        tracing::info!("registered the APIService {name}");
        Ok(true)
    }
}

impl Cluster {
    async fn items(&self, collection: &str) -> Result<Vec<Value>, Error> {
        let list = self.get(collection).await?.unwrap_or_default();
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }
}

/// Notifies of the first listing and of each change to the bridge's own APIServices.
async fn watch_for_mark(cluster: &Cluster, unregistered: watch::Sender<bool>) {
    let kind = Kind::new(API_VERSION, "APIService");
    let keep = |service: Value| is_ours(&service).then(|| is_marked(&service));
    let report = |update| match update {
        Update::Put(_, None) | Update::Gone(_, None) => {}
        Update::Put(_, Some(marked)) | Update::Gone(_, Some(marked)) => {
            unregistered.send_modify(|seen| *seen |= marked)
        }
        Update::All(_) | Update::Failed(_) => unregistered.send_modify(|_| {}),
    };
    reflect(cluster.api(&kind, None), &kind, None, keep, report).await;
}

fn metadata(name: &str) -> Value {
    json!({"name": name, "labels": {"app.kubernetes.io/managed-by": NAME, OWNER_LABEL: BRIDGE_NAME}})
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Of a version's APIService.
fn name_of(api_version: &str) -> String {
    api_version.rsplit('/').collect::<Vec<_>>().join(".")
}

fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][OWNER_LABEL] == BRIDGE_NAME
}

fn is_marked(service: &Value) -> bool {
    is_ours(service) && !service["metadata"]["annotations"][UNREGISTERED].is_null()
}
