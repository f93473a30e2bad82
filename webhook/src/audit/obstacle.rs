//! Why an edit that suits a new object must not be made to a stored one.

use serde_json::Value;
use wasmgate_cluster::Collection;
use wasmgate_core::json::Change;
use wasmgate_core::{Path, Step};

const IDENTITY: [&[&str]; 4] =
    [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
const RECREATE: &str = "delete it and create it again";

/// What to do in place of `--fix`. A repair is made whole or not at all: an annotation that tells of
/// a sidecar must not come without the sidecar.
pub fn find(object: &Value, collection: &Collection, changes: &[Change]) -> Option<String> {
    let touches = |keys: &[&str]| changes.iter().any(|change| change.path.overlaps(&Path::from_keys(keys)));
    let resource = collection.name();
    if let Some(advice) = mend_the_owner(object).filter(|_| !changes.iter().all(adds_metadata)) {
        return Some(advice);
    }
    let reason = if !object["metadata"]["deletionTimestamp"].is_null() {
        return Some("none is needed: it is being deleted".to_owned());
    } else if resource == "pods" && touches(&["spec"]) {
        "a Pod's spec is fixed once it is created"
    } else if resource == "jobs.batch" && (touches(&["spec", "template"]) || touches(&["spec", "selector"])) {
        "a Job's template is fixed once it is created"
    } else if object["immutable"] == true && (touches(&["data"]) || touches(&["binaryData"])) {
        "it is immutable"
    } else if IDENTITY.into_iter().any(touches) {
        "an object keeps its type and name"
    } else if collection.has_status && touches(&["status"]) {
        "a status is not written with its object"
    } else {
        return None;
    };
    Some(format!("{RECREATE}: {reason}"))
}

/// A controller makes its objects again from their owner, and would undo a repair or multiply them.
pub fn mend_the_owner(object: &Value) -> Option<String> {
    let mut owners = object["metadata"]["ownerReferences"].as_array()?.iter();
    let owner = owners.find(|owner| owner["controller"] == true)?;
    let (kind, name) = (owner["kind"].as_str()?, owner["name"].as_str()?);
    Some(match (object["kind"].as_str(), kind) {
        (Some("Pod"), "Node") => format!("mend its static Pod manifest on the Node {name}"),
        (Some("Pod"), _) => {
            format!("mend its owner, the {kind} {name}, if the fault is there too; then replace the Pod")
        }
        _ => format!("mend its owner, the {kind} {name}"),
    })
}

/// No selector stops matching for a further label.
fn adds_metadata(change: &Change) -> bool {
    change.old.is_none()
        && matches!(&change.path.0[..], [Step::Key(first), Step::Key(second), ..]
            if first == "metadata" && (second == "labels" || second == "annotations"))
}
