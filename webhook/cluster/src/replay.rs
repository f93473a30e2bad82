//! The request that would create a stored object again. It is a CREATE, because an UPDATE is allowed to keep the
//! faults that the object already has.

use serde_json::{Value, json};
use wasmgate_core::kinds::Resource;
use wasmgate_core::{RequestBuilder, Review, ReviewError};

use crate::{ServedResource, qualified_name};

/// The metadata that a policy never sees in a CREATE.
const BOOKKEEPING: [&str; 5] =
    ["managedFields", "resourceVersion", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds"];

/// `listed` is the version that the object was read in, and `preferred` the one that a client would write.
pub fn request(
    stored: &Value,
    listed: &ServedResource,
    preferred: &ServedResource,
) -> Result<Review, ReviewError> {
    let (group, version) = (&preferred.group, &preferred.version);
    let overrides = json!({
        "requestKind": {"group": group, "version": version, "kind": preferred.kind},
        "requestResource": {"group": group, "version": version, "resource": preferred.plural},
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    });
    let resource = Some(Resource { plural: listed.plural.clone(), namespaced: listed.is_namespaced() });
    RequestBuilder { resource, overrides, ..RequestBuilder::create(&as_written(stored, listed)) }.build()
}

/// A request about a made-up object, which serves to ask whose rules match the resource.
pub fn sample(resource: &ServedResource) -> Option<Review> {
    let object =
        json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "sample"}});
    request(&object, resource, resource).ok()
}

/// Removes what the cluster added. No list item is removed, so a patch for the result fits the stored object too.
fn as_written(stored: &Value, listed: &ServedResource) -> Value {
    let mut object = stored.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
    }
    let resource = qualified_name(listed);
    // A kubelet creates its Node with a status.
    if listed.has_status() && resource != "nodes" && object.get("status").is_some() {
        object["status"] = json!({});
    }
    if resource == "pods"
        && was_scheduled(stored)
        && let Some(spec) = object["spec"].as_object_mut()
    {
        spec.shift_remove("nodeName");
    }
    object
}

/// The scheduler's binding sets `nodeName` without an entry in `managedFields`, unlike a client that sets it.
fn was_scheduled(pod: &Value) -> bool {
    let managers = pod["metadata"]["managedFields"].as_array();
    managers
        .is_some_and(|all| all.iter().all(|manager| manager["fieldsV1"]["f:spec"]["f:nodeName"].is_null()))
}
