//! The status of each exception: whether it can waive anything, and whether a stored object still needs it.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::sync::watch;
use wasmgate_cluster::{Cluster, Condition, ExceptionStatus, WasmPolicyException};
use wasmgate_core::{Chain, Exception};

use super::StoredException;
use crate::policies::Snapshot;
use crate::replicas::Replicas;
use crate::scan::{Counts, LastScan};

/// An exception expires without any event.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// `last_scan` is absent if there is no scan.
pub(crate) async fn write_statuses(
    cluster: &Cluster,
    replicas: &Replicas,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    last_scan: Option<watch::Receiver<LastScan>>,
) {
    let api = cluster.api(&WasmPolicyException::gvk(), None);
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let snapshot = snapshots.borrow().clone();
        let scan = last_scan.as_ref().map(|it| it.borrow().clone());
        for (name, stored) in snapshot.exceptions.iter().filter(|_| replicas.view.borrow().is_writer) {
            let status = status_of(stored, &snapshot.chain, scan.as_ref());
            if status == stored.status {
                continue;
            }
            let patch = Patch::Merge(
                json!({"metadata": {"resourceVersion": stored.resource_version}, "status": status}),
            );
            match cluster.send(api.patch_status(&name.name, &PatchParams::default(), &patch)).await {
                Err(error) if !error.has_code(409) && !error.has_code(404) => {
                    tracing::warn!("cannot write the status of the exception {}: {error}", name.name);
                    tokio::time::sleep(10 * CHECK_INTERVAL).await;
                }
                _ => {}
            }
        }
    }
}

fn status_of(stored: &StoredException, chain: &Chain, scan: Option<&LastScan>) -> ExceptionStatus {
    let earlier = stored.status.conditions.as_deref().unwrap_or_default();
    let condition = |kind, status, reason, message: &str| {
        Condition::after(earlier, kind, status, (reason, message), stored.generation)
    };
    let ready = match &stored.exception {
        Err(cause) => condition("Ready", "False", "InvalidSpec", cause),
        Ok(exception) if exception.has_expired() => {
            condition("Ready", "False", "Expired", "it waives nothing any more")
        }
        Ok(exception) => match chain.unknown_policies_of(exception) {
            Some(message) => condition("Ready", "False", "UnknownPolicy", &message),
            None => condition("Ready", "True", "Active", ""),
        },
    };
    let counted = stored
        .exception
        .as_ref()
        .ok()
        .zip(scan.and_then(Option::as_ref))
        .filter(|(it, counts)| counts.has_tried(it));
    let is_current =
        |it: &&Condition| it.r#type == "InUse" && it.observed_generation == Some(stored.generation);
    let (in_use, waived) = match (counted, earlier.iter().find(is_current)) {
        _ if scan.is_none() => {
            (condition("InUse", "Unknown", "NoScan", "only the background scan can tell"), None)
        }
        _ if ready.reason.as_deref() == Some("Expired") => {
            (condition("InUse", "False", "Unused", "it has expired"), Some(0))
        }
        (Some((exception, counts)), _) => {
            let (status, reason, message, waived) = use_of(exception, counts);
            (condition("InUse", status, reason, message), Some(waived))
        }
        // What another replica has found stands until this one has scanned.
        (None, Some(found)) => (found.clone(), stored.status.waived),
        (None, None) => (condition("InUse", "Unknown", "NotScanned", "no scan has tried it yet"), None),
    };
    ExceptionStatus {
        observed_generation: Some(stored.generation),
        waived,
        conditions: Some(vec![ready, in_use]),
    }
}

fn use_of(exception: &Exception, counts: &Counts) -> (&'static str, &'static str, &'static str, i64) {
    match counts.waived.get(&exception.name).copied().unwrap_or_default() {
        0 if exception.spec.policies.iter().any(|policy| counts.incomplete.contains(policy)) => {
            ("Unknown", "NotChecked", "the scan could not judge all that its policies match", 0)
        }
        0 => ("False", "Unused", "no stored object needs it", 0),
        waived => ("True", "InUse", "stored objects need it", waived),
    }
}
