//! Fields that Kubernetes has removed from a kind. kubectl's validation rejects a manifest that still has one.

use wasmgate_sdk::Node;

use crate::catalog::Release;
use crate::code;

/// These had no effect by the time that they were removed, so dropping them changes nothing.
const IDLE_METADATA: [(&str, u32); 2] = [("initializers", 16), ("clusterName", 25)];
const METADATA: [&str; 5] = [
    "metadata",
    "spec.template.metadata",
    "spec.jobTemplate.metadata",
    "spec.jobTemplate.spec.template.metadata",
    "spec.volumeClaimTemplates.*.metadata",
];
const NAME_THE_CLAIM: &str = "put resourceClaimName or resourceClaimTemplateName beside the claim's name";

/// The apiVersion or any, the kind or any, the path, the release that removed it, and the remedy.
const REMOVED: [(&str, &str, &str, u32, &str); 11] = [
    ("v1", "Service", "spec.topologyKeys", 22, "use internalTrafficPolicy or trafficDistribution"),
    ("v1", "Service", "spec.ipFamily", 20, "use ipFamilies"),
    ("v1", "Service", "spec.deprecatedPublicIPs", 8, "use externalIPs"),
    ("v1", "PersistentVolumeClaim", "spec.resources.claims", 29, "remove it"),
    ("v1", "Pod", "spec.resourceClaims.*.source", 31, NAME_THE_CLAIM),
    ("", "", "spec.template.spec.resourceClaims.*.source", 31, NAME_THE_CLAIM),
    ("", "CronJob", "spec.jobTemplate.spec.template.spec.resourceClaims.*.source", 31, NAME_THE_CLAIM),
    ("", "Event", "series.state", 19, "remove it"),
    ("apps/v1", "Deployment", "spec.rollbackTo", 16, "remove it, and use `kubectl rollout undo`"),
    ("apps/v1", "DaemonSet", "spec.templateGeneration", 16, "remove it"),
    ("batch/v1", "Job", "spec.autoSelector", 6, "use manualSelector, which means the opposite"),
];

pub fn check(object: Node, kind: &str, release: Release) {
    for metadata in METADATA.into_iter().flat_map(|path| all_at(object, path)) {
        for field in metadata.children() {
            let key = field.key();
            let is_gone = |(name, removed): &(&str, u32)| *name == key && Release(*removed) <= release;
            if let Some((_, removed)) = IDLE_METADATA.into_iter().find(is_gone) {
                field.remove();
                let reason = format!("dropped, as Kubernetes {} removed this field", Release(removed));
                field.with_code(code::REMOVED_FIELD).explain(&reason);
            }
        }
    }
    for (api_version, of_kind, path, removed, remedy) in REMOVED {
        let applies = Release(removed) <= release
            && ["", kind].contains(&of_kind)
            && (api_version.is_empty() || object.get("apiVersion").is(api_version));
        for field in applies.then(|| all_at(object, path)).into_iter().flatten() {
            let message = format!("Kubernetes {} removed this field; {remedy}", Release(removed));
            field.with_code(code::REMOVED_FIELD).warn(&message);
        }
    }
}

/// A `*` in the path stands for each item of a list.
fn all_at(node: Node, path: &str) -> Vec<Node> {
    match path.split_once(".*.") {
        Some((list, rest)) => node.at(list).children().flat_map(|item| all_at(item, rest)).collect(),
        None => Some(node.at(path)).filter(|found| found.exists()).into_iter().collect(),
    }
}
