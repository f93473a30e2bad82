//! The copy of a manifest that `kubectl apply` leaves on its object. It is never repaired here: the
//! fault is in the file that it came from, and a mended copy would only hide that.

use serde_json::Value;
use wasmgate_cluster::{Collection, Target};
use wasmgate_core::ObjectName;

use super::finding::{Finding, Origin, Subject};
use super::removed::Removed;
use crate::wording::{cluster_flags, shell_word};

pub const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn findings(
    removed: &Removed,
    object: &Value,
    collection: &Collection,
    cluster: &Target,
) -> Vec<Finding> {
    let text = object["metadata"]["annotations"][ANNOTATION].as_str().unwrap_or_default();
    if text.trim().is_empty() {
        return Vec::new();
    }
    let unreadable = |cause: String| vec![Finding::not_checked(object, Origin::LastApplied, cause)];
    let applied: Value = match serde_json::from_str(text) {
        Ok(applied) => applied,
        Err(error) => return unreadable(format!("it is not JSON: {error}")),
    };
    // Controllers copy their object's annotations to what they make.
    if applied["kind"] != object["kind"] {
        return Vec::new();
    }
    let mut findings = match removed.judge(&applied) {
        Ok(verdict) => Finding::all_in(&verdict, object, Origin::LastApplied),
        Err(cause) => return unreadable(cause),
    };
    let api_version = applied["apiVersion"].as_str().unwrap_or_default();
    for finding in &mut findings {
        finding.object = Some(Subject { api_version: api_version.to_owned(), ..Subject::of(object) });
    }
    if let Some(last) = findings.last_mut() {
        last.cure = Some(cure(removed, &ObjectName::of(object), collection, cluster));
    }
    findings
}

fn cure(removed: &Removed, object: &ObjectName, collection: &Collection, cluster: &Target) -> String {
    let kubectl =
        cluster_flags(cluster).iter().fold("kubectl".to_owned(), |line, word| line + " " + &shell_word(word));
    let fix =
        removed.target().map_or("wasmgate fix".to_owned(), |it| format!("wasmgate fix --kube-version {it}"));
    let within = if object.namespace.is_empty() {
        String::new()
    } else {
        format!(" -n {}", shell_word(&object.namespace))
    };
    let which = shell_word(&format!("{}/{}", collection.name(), object.name));
    format!(
        "convert the file that was applied with `{fix} -f FILE --write`, and apply it. If the file is gone: \
         `{kubectl} apply view-last-applied {which}{within} | {fix} -f - | {kubectl} apply set-last-applied -f -`"
    )
}
