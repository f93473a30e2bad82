//! Follows the WasmPolicyExceptions. A cluster may lack their CRD, or an older chart the right to read them.

mod status;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::CustomResourceExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use wasmgate_cluster::{Cluster, ExceptionStatus, Update, WasmPolicyException, reflect};
use wasmgate_core::{Exception, ObjectName};

use crate::definitions::{create_crd, has_objects};
pub(crate) use status::write_statuses;

const RETRY_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct StoredException {
    pub exception: Result<Arc<Exception>, String>,
    generation: i64,
    resource_version: String,
    status: ExceptionStatus,
}

/// They are unknown until the API server has answered.
pub(crate) type StoredExceptions = Option<BTreeMap<ObjectName, StoredException>>;

pub(crate) fn follow(cluster: Cluster) -> watch::Receiver<StoredExceptions> {
    let (published, receiver) = watch::channel(None);
    tokio::spawn(async move {
        // The chart gives no right to make it, and that is no fault.
        let _ = create_crd(&cluster, WasmPolicyException::crd()).await;
        let mut has_warned = false;
        loop {
            match has_objects(&cluster, &WasmPolicyException::crd()).await {
                Ok(Some(_)) => watch_until_refused(&cluster, &published).await,
                Ok(None) => drop(
                    published
                        .send_if_modified(|all| all.replace(BTreeMap::new()).is_none_or(|it| !it.is_empty())),
                ),
                // A restarting API server refuses for a moment, so those that are known stay.
                Err(error) if error.has_code(403) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("cannot read the cluster's exceptions: {error}");
                    }
                    published.send_if_modified(|all| all.is_none() && all.insert(BTreeMap::new()).is_empty());
                }
                Err(_) => {}
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    });
    receiver
}

async fn watch_until_refused(cluster: &Cluster, published: &watch::Sender<StoredExceptions>) {
    let (kind, refused) = (WasmPolicyException::gvk(), Notify::new());
    let report = |update: Update<StoredException>| match update {
        Update::Failed(_) => refused.notify_one(),
        update => published.send_modify(|all| update.apply_to(all.get_or_insert_default())),
    };
    tokio::select! {
        () = reflect(cluster.api(&kind, None), &kind, None, StoredException::new, report) => {}
        () = refused.notified() => {}
    }
}

impl StoredException {
    fn new(object: Value) -> Self {
        Self {
            exception: WasmPolicyException::read(&object).map(Arc::new),
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            resource_version: object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned(),
            status: ExceptionStatus::deserialize(&object["status"]).unwrap_or_default(),
        }
    }
}
