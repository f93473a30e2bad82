//! The WasmPolicy CRD, for a cluster in which no install has made it.

use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, CustomResourceExt};
use tokio::sync::oneshot;
use wasmgate_cluster::{Cluster, Error, WasmPolicy};

use crate::{is_ours, own_metadata};

/// Tries until the CRD is there. A webhook may refuse it, even this one while it starts, so `tried` is
/// dropped at the API server's first answer and the start need not wait for a good one.
pub async fn ensure_crd(cluster: Cluster, tried: oneshot::Sender<()>) {
    let (mut tried, mut pause) = (Some(tried), Duration::from_secs(1));
    while let Err(error) = create_crd(&cluster).await {
        tracing::warn!("cannot define WasmPolicy: {error}");
        if matches!(error, Error::Refused { .. }) {
            tried.take();
            pause = (pause * 2).min(Duration::from_secs(300));
        }
        tokio::time::sleep(pause).await;
    }
}

async fn create_crd(cluster: &Cluster) -> Result<(), Error> {
    if has_policies(cluster).await?.is_some() {
        return Ok(());
    }
    let mut crd = WasmPolicy::crd();
    crd.metadata.labels = own_metadata().labels;
    match cluster.send(Api::all(cluster.client()).create(&PostParams::default(), &crd)).await {
        Err(error) if !error.has_code(409) => return Err(error),
        _ => {}
    }
    // A new kind is served a moment later, and a watch before then would raise an alarm.
    for _ in 0..50 {
        if !matches!(has_policies(cluster).await, Ok(None)) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// Removes the CRD if `--register` made it, but never the user's policies with it.
pub async fn delete_crd(cluster: &Cluster) -> Result<Option<String>, Error> {
    let (api, name) = (Api::<CustomResourceDefinition>::all(cluster.client()), WasmPolicy::crd_name());
    let crd = match cluster.send(api.get_opt(name)).await {
        Err(error) if error.has_code(403) => None,
        result => result?,
    };
    if crd.is_none_or(|crd| !is_ours(&crd.metadata)) {
        return Ok(None);
    }
    if has_policies(cluster).await? == Some(true) {
        tracing::info!("kept the WasmPolicies; `kubectl delete crd {name}` removes them");
        return Ok(None);
    }
    let deleted = cluster.send_if_found(api.delete(name, &DeleteParams::default())).await?;
    Ok(deleted.map(|_| format!("CustomResourceDefinition {name}")))
}

/// Returns `None` if the kind is not served.
async fn has_policies(cluster: &Cluster) -> Result<Option<bool>, Error> {
    let api = cluster.api(&WasmPolicy::gvk(), None);
    Ok(cluster
        .send_if_found(api.list(&ListParams::default().limit(1)))
        .await?
        .map(|list| !list.items.is_empty()))
}
