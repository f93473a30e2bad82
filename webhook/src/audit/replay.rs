//! The request that would create a stored object again. It is a CREATE, since an UPDATE is forgiven
//! the faults that the object already has.

use serde_json::{Value, json};
use wasmgate_cluster::Collection;
use wasmgate_core::{ObjectName, Review, ReviewError};

/// What no request to create an object shows a policy.
const BOOKKEEPING: [&str; 5] =
    ["managedFields", "resourceVersion", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds"];

/// `listed` is the version that the object was read in, and `preferred` the one that a client would write.
pub fn request(stored: &Value, listed: &Collection, preferred: &Collection) -> Result<Review, ReviewError> {
    let ObjectName { namespace, name } = ObjectName::of(stored);
    let ((kind, resource), (request_kind, request_resource)) = (names(listed), names(preferred));
    let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "00000000-0000-0000-0000-000000000000", "operation": "CREATE", "name": name, "dryRun": false,
        "kind": kind, "resource": resource, "requestKind": request_kind, "requestResource": request_resource,
        "userInfo": {"username": "wasmgate", "groups": ["system:authenticated"]},
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"}, "oldObject": null,
    }});
    let request = &mut review["request"];
    if listed.name() == "namespaces" {
        request["namespace"] = name.into();
    } else if !namespace.is_empty() {
        request["namespace"] = namespace.into();
    }
    request["object"] = as_written(stored, listed);
    Review::parse(review.to_string())
}

/// A request about any object of the collection, to ask which policies' rules take it.
pub fn sample(collection: &Collection) -> Option<Review> {
    let namespace = if collection.resource.namespaced { "default" } else { "" };
    request(&json!({"metadata": {"name": "sample", "namespace": namespace}}), collection, collection).ok()
}

fn names(collection: &Collection) -> (Value, Value) {
    let (group, version) = collection.kind.group_and_version();
    (
        json!({"group": group, "version": version, "kind": collection.kind.kind}),
        json!({"group": group, "version": version, "resource": collection.resource.plural}),
    )
}

/// Takes out only members of maps, so that a patch for the result fits the stored object too.
fn as_written(stored: &Value, collection: &Collection) -> Value {
    let mut object = stored.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
    }
    let resource = collection.name();
    // A kubelet creates its Node with a status.
    if collection.has_status && resource != "nodes" && object.get("status").is_some() {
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

/// A binding sets `nodeName` without becoming its manager.
fn was_scheduled(pod: &Value) -> bool {
    let managers = pod["metadata"]["managedFields"].as_array();
    managers
        .is_some_and(|all| all.iter().all(|manager| manager["fieldsV1"]["f:spec"]["f:nodeName"].is_null()))
}
