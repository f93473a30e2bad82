//! wasmgate's CRDs, for a cluster in which no install has made them.

use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, CustomResourceExt};
use tokio::sync::oneshot;
use wasmgate_cluster::{Cluster, Error, WasmPolicy, WasmPolicyException};
use wasmgate_core::GroupVersionKind;

use crate::{is_ours, own_metadata};

/// Tries until the CRD is there. A webhook may refuse it, even this one while it starts, so `tried` is
/// dropped at the API server's first answer and the start need not wait for a good one.
pub async fn ensure_crd(cluster: Cluster, tried: oneshot::Sender<()>) {
    let (mut tried, mut pause) = (Some(tried), Duration::from_secs(1));
    while let Err(error) = create_crd(&cluster, WasmPolicy::crd()).await {
        tracing::warn!("cannot define WasmPolicy: {error}");
        if matches!(error, Error::Refused { .. }) {
            tried.take();
            pause = (pause * 2).min(Duration::from_secs(300));
        }
        tokio::time::sleep(pause).await;
    }
}

pub async fn create_crd(cluster: &Cluster, mut crd: CustomResourceDefinition) -> Result<(), Error> {
    if has_objects(cluster, &crd).await?.is_some() {
        return Ok(());
    }
    crd.metadata.labels = own_metadata().labels;
    match cluster.send(Api::all(cluster.client()).create(&PostParams::default(), &crd)).await {
        Err(error) if !error.has_code(409) => return Err(error),
        _ => {}
    }
    // A new kind is served a moment later, and a watch before then would raise an alarm.
    for _ in 0..50 {
        if !matches!(has_objects(cluster, &crd).await, Ok(None)) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// Removes each CRD that `--register` made, but never the user's objects with it.
pub async fn delete_crds(cluster: &Cluster) -> Result<Vec<String>, Error> {
    let policies = delete_crd(cluster, WasmPolicy::crd_name(), "WasmPolicies").await?;
    Ok(policies
        .into_iter()
        .chain(delete_crd(cluster, WasmPolicyException::crd_name(), "exceptions").await?)
        .collect())
}

async fn delete_crd(cluster: &Cluster, name: &str, objects: &str) -> Result<Option<String>, Error> {
    let api = Api::<CustomResourceDefinition>::all(cluster.client());
    let crd = match cluster.send(api.get_opt(name)).await {
        Err(error) if error.has_code(403) => None,
        result => result?,
    };
    let Some(crd) = crd.filter(|crd| is_ours(&crd.metadata)) else { return Ok(None) };
    if has_objects(cluster, &crd).await? == Some(true) {
        tracing::info!("kept the {objects}; `kubectl delete crd {name}` removes them");
        return Ok(None);
    }
    let deleted = cluster.send_if_found(api.delete(name, &DeleteParams::default())).await?;
    Ok(deleted.map(|_| format!("CustomResourceDefinition {name}")))
}

/// Returns `None` if the kind is not served.
pub async fn has_objects(cluster: &Cluster, crd: &CustomResourceDefinition) -> Result<Option<bool>, Error> {
    let api = cluster.api(&GroupVersionKind { kind: crd.spec.names.kind.clone(), ..WasmPolicy::gvk() }, None);
    Ok(cluster
        .send_if_found(api.list(&ListParams::default().limit(1)))
        .await?
        .map(|list| !list.items.is_empty()))
}
