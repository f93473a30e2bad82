//! Judges the copy of a manifest that `kubectl apply` leaves on its object. The copy is never repaired, because
//! the fault is in the file that it came from, and a repaired copy would only hide that.

use serde_json::Value;
use wasmgate_cluster::{ApiResource, Target, qualified_name};
use wasmgate_core::ObjectReference;

use crate::removed::RemovedApis;
use crate::{AuditFinding, Origin};

pub const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn findings(
    removed: &RemovedApis,
    object: &Value,
    resource: &ApiResource,
    target: &Target,
) -> Vec<AuditFinding> {
    let text = object["metadata"]["annotations"][ANNOTATION].as_str().unwrap_or_default();
    if text.trim().is_empty() {
        return Vec::new();
    }
    let unreadable = |cause: String| vec![AuditFinding::not_checked(object, Origin::LastApplied, cause)];
    let applied: Value = match serde_json::from_str(text) {
        Ok(applied) => applied,
        Err(error) => return unreadable(format!("it is not JSON: {error}")),
    };
    // Controllers copy their object's annotations to what they make.
    if applied["kind"] != object["kind"] {
        return Vec::new();
    }
    let api_version = applied["apiVersion"].as_str().unwrap_or_default().to_owned();
    let reference = ObjectReference { api_version, ..ObjectReference::of(object) };
    let mut findings = match removed.judge(&applied) {
        Ok(verdict) => AuditFinding::all_in(&verdict, &reference, Origin::LastApplied),
        Err(error) => return unreadable(error.to_string()),
    };
    if let Some(last) = findings.last_mut() {
        last.remedy = Some(remedy(removed, &reference, resource, target));
    }
    findings
}

fn remedy(
    removed: &RemovedApis,
    object: &ObjectReference,
    resource: &ApiResource,
    target: &Target,
) -> String {
    let fix =
        removed.target().map_or("wasmgate fix".to_owned(), |it| format!("wasmgate fix --kube-version {it}"));
    let name = format!("{}/{}", qualified_name(resource), object.name);
    let mut view = vec!["apply", "view-last-applied", &name];
    view.extend(object.namespace.iter().flat_map(|namespace| ["-n", namespace]));
    let (view, set) =
        (target.command("kubectl", &view), target.command("kubectl", &["apply", "set-last-applied"]));
    format!(
        "convert the file that was applied with `{fix} -f FILE --write`, and apply it. If the file is gone: \
         `{view} | {fix} -f - | {set} -f -`"
    )
}
