//! Why an edit that suits a new object must not be made to a stored one.

use serde_json::Value;
use wasmgate_cluster::ServedResource;
use wasmgate_core::json::Change;
use wasmgate_core::{ImmutableFields, Path, Step};

const IDENTITY: [&[&str]; 4] =
    [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
const RECREATE: &str = "delete it and create it again";

/// Returns what to do instead, if the changes cannot be applied. A repair is made whole or not at all, so that
/// an annotation which records a sidecar never comes without the sidecar.
pub fn find(object: &Value, resource: &ServedResource, changes: &[Change]) -> Option<String> {
    let touches = |keys: &[&str]| changes.iter().any(|change| change.path.overlaps(&Path::from_keys(keys)));
    let immutable = ImmutableFields::of(&resource.group, &resource.plural);
    if let Some(advice) = fix_the_owner(object).filter(|_| !changes.iter().all(adds_metadata)) {
        return Some(advice);
    }
    let reason = if !object["metadata"]["deletionTimestamp"].is_null() {
        return Some("none is needed: it is being deleted".to_owned());
    } else if let Some(fields) = immutable.filter(|fields| fields.are_touched_by(changes)) {
        fields.reason
    } else if object["immutable"] == true && (touches(&["data"]) || touches(&["binaryData"])) {
        "it is immutable"
    } else if IDENTITY.into_iter().any(touches) {
        "an object keeps its type and name"
    } else if resource.has_status() && touches(&["status"]) {
        "a status is not written with its object"
    } else {
        return None;
    };
    Some(format!("{RECREATE}: {reason}"))
}

/// A controller would undo the repair of an object that it owns, or create a second object beside it.
pub fn fix_the_owner(object: &Value) -> Option<String> {
    let mut owners = object["metadata"]["ownerReferences"].as_array()?.iter();
    let owner = owners.find(|owner| owner["controller"] == true)?;
    let (kind, name) = (owner["kind"].as_str()?, owner["name"].as_str()?);
    Some(match (object["kind"].as_str(), kind) {
        (Some("Pod"), "Node") => format!("fix its static Pod manifest on the Node {name}"),
        (Some("Pod"), _) => {
            format!("fix its owner, the {kind} {name}, if the fault is there too; then replace the Pod")
        }
        _ => format!("fix its owner, the {kind} {name}"),
    })
}

/// An owned object may get a new label or annotation, because its owner's selector still matches it.
fn adds_metadata(change: &Change) -> bool {
    change.old.is_none()
        && matches!(&change.path.0[..], [Step::Key(first), Step::Key(second), ..]
            if first == "metadata" && (second == "labels" || second == "annotations"))
}
