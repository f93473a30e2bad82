//! Keeps the bridge's APIServices in step with the versions that it serves and with its CA.

mod availability;
mod external_name;
mod removal;

use std::fmt::Debug;
use std::time::{Duration, Instant};

use k8s_openapi::ByteString;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::{
    APIService, APIServiceSpec, ServiceReference,
};
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;
use wasmgate_core::GroupVersionKind;
use wasmgate_core::kinds::group_and_version;

use crate::client::absent_if_missing;
use crate::{Cluster, Endpoint, Error, NAME, ReconcileLoop, UNREGISTERED, Update, reflect};
pub use availability::Unavailable;

/// The name of the bridge's Service.
pub const BRIDGE_NAME: &str = "wasmgate-bridge";

/// Marks what the bridge made, which is all that it ever changes or removes.
const OWNER_LABEL: &str = "wasmgate.dev/made-by";
/// Below every built-in group and version, so that a bare `ingress` still means the current one.
const GROUP_PRIORITY: i32 = 100;
const VERSION_PRIORITY: i32 = 1;
/// How often an unavailable APIService is tried again.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);

/// One of Kubernetes' own kinds.
trait Object: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> Object for K {}

pub struct BridgeRegistrar {
    /// It must not retry, or the 503 that says why an APIService is unavailable would become a timeout.
    pub cluster: Cluster,
    pub endpoint: Endpoint,
    pub own_namespace: String,
    /// The versions to serve, as `GROUP/VERSION`. Nothing is registered before the first change.
    pub versions: watch::Receiver<Vec<&'static str>>,
    /// The CA as PEM. It is empty when something else, such as cert-manager's injector, fills it in.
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

    /// Returns whether it had to write, or `None` if an `unregister` is under way. The first pass ignores
    /// the mark of an `unregister`, which can only be left over from one that was interrupted.
    async fn reconcile(&mut self, is_first: bool) -> Result<Option<bool>, Error> {
        let versions = self.versions.borrow_and_update().clone();
        let ca_bundle = self.ca_bundle.borrow_and_update().clone();
        let api = Api::<APIService>::all(self.cluster.client());
        let live = self.cluster.send(api.list(&ListParams::default())).await?.items;
        if !is_first && live.iter().any(is_marked) {
            return Ok(None);
        }
        let mut wrote = false;
        for name in live.iter().filter(|live| is_ours(*live)).map(ResourceExt::name_any) {
            if !versions.iter().any(|version| name_of(version) == name) {
                wrote |= self.cluster.remove(&api, &name).await?;
            }
        }
        if versions.is_empty() {
            return Ok(Some(wrote));
        }
        let (namespace, name, port) = match &self.endpoint {
            Endpoint::Service { namespace, name, port } => (namespace, name.as_str(), *port),
            Endpoint::Url(url) => (
                &self.own_namespace,
                BRIDGE_NAME,
                external_name::ensure(&self.cluster, &self.own_namespace, url).await?,
            ),
        };
        let service = ServiceReference {
            namespace: Some(namespace.clone()),
            name: Some(name.into()),
            port: Some(port.into()),
        };
        for version in versions {
            let name = name_of(version);
            let live = live.iter().find(|live| live.name_any() == name);
            let wanted = api_service(version, live, &service, &ca_bundle);
            match live {
                Some(live) if !is_ours(live) => {
                    tracing::warn!("left {version} alone: its APIService, {name}, is not the bridge's");
                    continue;
                }
                Some(live) if *live == wanted => continue,
                Some(_) => self.cluster.send(api.replace(&name, &as_wasmgate(), &wanted)).await?,
                None => self.cluster.send(api.create(&as_wasmgate(), &wanted)).await?,
            };
            tracing::info!("registered the APIService {name}");
            wrote = true;
        }
        Ok(Some(wrote))
    }
}

/// The APIService as it should be. It keeps the live one's metadata, and its CA if `ca_bundle` is empty.
fn api_service(
    api_version: &str,
    live: Option<&APIService>,
    service: &ServiceReference,
    ca_bundle: &str,
) -> APIService {
    let new = || APIService { metadata: metadata(&name_of(api_version)), ..APIService::default() };
    let mut wanted = live.cloned().unwrap_or_else(new);
    let injected = wanted.spec.take().and_then(|spec| spec.ca_bundle);
    let (group, version) = group_and_version(api_version);
    wanted.spec = Some(APIServiceSpec {
        group: Some(group.to_owned()),
        version: Some(version.to_owned()),
        service: Some(service.clone()),
        ca_bundle: if ca_bundle.is_empty() { injected } else { Some(ByteString(ca_bundle.into())) },
        group_priority_minimum: GROUP_PRIORITY,
        version_priority: VERSION_PRIORITY,
        insecure_skip_tls_verify: None,
    });
    if let Some(annotations) = &mut wanted.metadata.annotations {
        annotations.remove(UNREGISTERED);
    }
    wanted
}

impl Cluster {
    async fn made_by_bridge<K: Object>(&self) -> Result<Vec<K>, Error> {
        let selector = ListParams::default().labels(&format!("{OWNER_LABEL}={BRIDGE_NAME}"));
        Ok(self.send(Api::all(self.client()).list(&selector)).await?.items)
    }

    /// Returns whether the object was there.
    async fn remove<K: Object>(&self, api: &Api<K>, name: &str) -> Result<bool, Error> {
        Ok(absent_if_missing(self.send(api.delete(name, &DeleteParams::default())).await)?.is_some())
    }
}

/// Notifies of the first listing and of each change to the bridge's own APIServices.
async fn watch_for_mark(cluster: &Cluster, unregistered: watch::Sender<bool>) {
    let kind = GroupVersionKind::new(&APIService::api_version(&()), "APIService");
    let keep = |service: Value| serde_json::from_value(service).ok().filter(is_ours).map(|it| is_marked(&it));
    let report = |update| match update {
        Update::Put(_, None) | Update::Gone(_, None) => {}
        Update::Put(_, Some(marked)) | Update::Gone(_, Some(marked)) => {
            unregistered.send_modify(|seen| *seen |= marked)
        }
        Update::All(_) | Update::Failed(_) => unregistered.send_modify(|_| {}),
    };
    reflect(cluster.api(&kind, None), &kind, None, keep, report).await;
}

fn metadata(name: &str) -> ObjectMeta {
    let labels = [("app.kubernetes.io/managed-by", NAME), (OWNER_LABEL, BRIDGE_NAME)];
    let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned()));
    ObjectMeta { name: Some(name.to_owned()), labels: Some(labels.into()), ..ObjectMeta::default() }
}

fn as_wasmgate() -> PostParams {
    PostParams { field_manager: Some(NAME.to_owned()), dry_run: false }
}

/// The name of a version's APIService, such as `v1beta1.extensions`.
fn name_of(api_version: &str) -> String {
    api_version.rsplit('/').collect::<Vec<_>>().join(".")
}

fn is_ours(object: &impl Resource) -> bool {
    object.labels().get(OWNER_LABEL).is_some_and(|owner| owner == BRIDGE_NAME)
}

fn is_marked(service: &APIService) -> bool {
    is_ours(service) && service.annotations().contains_key(UNREGISTERED)
}
