//! All that a running replica keeps current: its policies and certificate, and in a cluster the
//! registration and the status of each WasmPolicy.

pub mod certificates;
mod controller;
mod definitions;
mod exceptions;
mod file_watch;
mod policies;
mod registration;
mod replicas;
mod scan;
mod wasm_policies;

use kube::api::ObjectMeta;
use serde_json::Value;
use wasmgate_cluster::{MANAGED_BY, NAME};

pub use controller::{Controller, Options};
pub use definitions::delete_crds;
pub use file_watch::FileWatch;
pub use policies::Policies;
pub use registration::unregister_webhooks;
pub use replicas::delete_leases;

/// For an object that `--register` makes and `unregister` removes.
fn own_metadata() -> ObjectMeta {
    let labels = ["app.kubernetes.io/name", MANAGED_BY].map(|key| (key.to_owned(), NAME.to_owned()));
    ObjectMeta { name: Some(NAME.to_owned()), labels: Some(labels.into()), ..ObjectMeta::default() }
}

fn is_ours(metadata: &ObjectMeta) -> bool {
    metadata.labels.as_ref().and_then(|labels| labels.get(MANAGED_BY)).is_some_and(|manager| manager == NAME)
}

/// Stands for a value in an annotation, where there is little room.
fn short_digest(value: &Value) -> String {
    wasmgate_loader::sha256(value.to_string().as_bytes()).chars().skip("sha256:".len()).take(16).collect()
}
