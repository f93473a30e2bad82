//! The Lease that holds the replicas' records. No policy is ever asked about a Lease, so a replica can
//! write to it while the webhook is down.

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::{Map, Value, json};
use tokio::sync::SetOnce;
use wasmgate_cluster::{Cluster, Error, NAME, Update, reflect};
use wasmgate_core::GroupVersionKind;

use super::{Record, Records};
use crate::registration::owner_reference;
use crate::{is_ours, own_metadata};

const KEY_PREFIX: &str = "replicas.wasmgate.dev/";
/// For a replica outside the cluster, whose own namespace need not exist.
const FALLBACK_NAMESPACE: &str = "kube-system";

/// The Lease's resourceVersion and its records.
pub type Contents = (u64, Records);

pub struct SharedLease {
    cluster: Cluster,
    own_namespace: String,
    /// Where the Lease was first found or made.
    namespace: SetOnce<String>,
}

impl SharedLease {
    pub fn new(cluster: Cluster, own_namespace: &str) -> Self {
        Self { cluster, own_namespace: own_namespace.to_owned(), namespace: SetOnce::new() }
    }

    /// Makes the Lease if there is none.
    pub async fn read(&self) -> Result<Contents, Error> {
        let (namespace, lease) = match self.namespace.get() {
            Some(namespace) => (&**namespace, self.get(namespace).await?),
            None => self.find().await?,
        };
        let (namespace, lease) = match lease {
            Some(lease) => (namespace, lease),
            None => match self.create(namespace).await {
                Err(error) if error.has_code(404) && !self.namespace.initialized() => {
                    (FALLBACK_NAMESPACE, self.create(FALLBACK_NAMESPACE).await?)
                }
                created => (namespace, created?),
            },
        };
        let _ = self.namespace.set(namespace.to_owned());
        Ok(contents(lease.metadata))
    }

    /// Sets one record and removes those in `gone`. The others stay as they are.
    pub async fn write(&self, name: &str, record: &Record, gone: &[String]) -> Result<Contents, Error> {
        let changes =
            gone.iter().map(|name| (&**name, Value::Null)).chain([(name, json!(json!(record).to_string()))]);
        match self.patch(changes.clone()).await {
            Err(error) if error.has_code(404) => self.read().await.and(self.patch(changes).await),
            result => result,
        }
    }

    pub async fn remove(&self, name: &str) -> Result<Contents, Error> {
        self.patch([(name, Value::Null)].into_iter()).await
    }

    pub async fn follow(&self, mut report: impl FnMut(Contents)) {
        let kind = GroupVersionKind::new("coordination.k8s.io/v1", "Lease");
        let api = self.cluster.api(&kind, Some(self.namespace.wait().await));
        let keep =
            |mut lease: Value| contents(serde_json::from_value(lease["metadata"].take()).unwrap_or_default());
        let report = |update| {
            if let Update::Put(_, contents) = update {
                report(contents);
            }
        };
        reflect(api, &kind, Some(NAME), keep, report).await;
    }

    /// Replicas must meet in one place, even if the own namespace was made after the first of them started.
    async fn find(&self) -> Result<(&str, Option<Lease>), Error> {
        if let Some(lease) = self.get(&self.own_namespace).await? {
            return Ok((&self.own_namespace, Some(lease)));
        }
        Ok(match self.get(FALLBACK_NAMESPACE).await {
            Ok(Some(lease)) => (FALLBACK_NAMESPACE, Some(lease)),
            _ => (&self.own_namespace, None),
        })
    }

    async fn get(&self, namespace: &str) -> Result<Option<Lease>, Error> {
        self.cluster.send(self.api(namespace).get_opt(NAME)).await
    }

    async fn create(&self, namespace: &str) -> Result<Lease, Error> {
        let owner_references = owner_reference(&self.cluster).await.map(|owner| vec![owner]);
        let (api, lease) = (
            self.api(namespace),
            Lease { metadata: ObjectMeta { owner_references, ..own_metadata() }, spec: None },
        );
        match self.cluster.send(api.create(&PostParams::default(), &lease)).await {
            Err(error) if error.has_code(409) => self.cluster.send(api.get(NAME)).await,
            result => result,
        }
    }

    async fn patch(&self, changes: impl Iterator<Item = (&str, Value)>) -> Result<Contents, Error> {
        let annotations: Map<_, _> =
            changes.map(|(name, value)| (format!("{KEY_PREFIX}{name}"), value)).collect();
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        let api = self.api(self.namespace.get().unwrap_or(&self.own_namespace));
        Ok(contents(self.cluster.send(api.patch(NAME, &PatchParams::default(), &patch)).await?.metadata))
    }

    fn api(&self, namespace: &str) -> Api<Lease> {
        Api::namespaced(self.cluster.client(), namespace)
    }
}

fn contents(metadata: ObjectMeta) -> Contents {
    let record = |(key, text): (String, String)| {
        Some((key.strip_prefix(KEY_PREFIX)?.to_owned(), serde_json::from_str(&text).ok()?))
    };
    let resource_version = metadata.resource_version.and_then(|version| version.parse().ok());
    (
        resource_version.unwrap_or_default(),
        metadata.annotations.into_iter().flatten().filter_map(record).collect(),
    )
}

/// Removes the replicas' Lease, in whichever namespace it is, and names it.
pub async fn delete_leases(cluster: &Cluster) -> Result<Vec<String>, Error> {
    let named = ListParams::default().fields(&format!("metadata.name={NAME}"));
    let leases = match cluster.send(Api::<Lease>::all(cluster.client()).list(&named)).await {
        Err(error) if error.has_code(403) => return Ok(Vec::new()),
        listed => listed?.items,
    };
    let mut removed = Vec::new();
    for namespace in
        leases.into_iter().filter(|it| is_ours(&it.metadata)).filter_map(|it| it.metadata.namespace)
    {
        let api = Api::<Lease>::namespaced(cluster.client(), &namespace);
        cluster.send_if_found(api.delete(NAME, &DeleteParams::default())).await?;
        removed.push(format!("Lease {namespace}/{NAME}"));
    }
    Ok(removed)
}
