//! How server-side apply merges the lists and maps of Kubernetes' own kinds, apart from their status.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListType {
    Atomic,
    Set,
    /// Items with the same values of these fields are merged.
    Keyed(&'static [&'static str]),
}

const KEYED_BY_NAME: &str = "claims containers drivers env ephemeralContainers initContainers matchConditions \
                             resourceClaims schedulingGates secrets volumes webhooks";
const ATOMIC_MAPS: &str = "configMapKeyRef controllerExpandSecretRef controllerPublishSecretRef dataSource fieldRef \
    fileKeyRef involvedObject labelSelector matchConstraints matchResources namespaceSelector nodeExpandSecretRef \
    nodePublishSecretRef nodeSelector nodeStageSecretRef nodeTopology objectSelector paramKind paramRef podSelector port \
    regarding related required requiredDuringSchedulingIgnoredDuringExecution resource resourceFieldRef roleRef \
    scopeSelector secretKeyRef secretRef selector target";

/// `path` is the kind and the fields down to the list.
pub fn list_type(path: &[&str]) -> ListType {
    match path {
        [.., "metadata", "finalizers"] | [.., "podCIDRs" | "validationActions" | "volumeLifecycleModes"] => {
            ListType::Set
        }
        [.., "ownerReferences"] => ListType::Keyed(&["uid"]),
        ["Service", "spec", "ports"] => ListType::Keyed(&["port", "protocol"]),
        [.., "containers" | "initContainers" | "ephemeralContainers", "ports"] => {
            ListType::Keyed(&["containerPort", "protocol"])
        }
        [.., "spec", "imagePullSecrets"] | ["ValidatingAdmissionPolicy", "spec", "variables"] => {
            ListType::Keyed(&["name"])
        }
        [.., "conditions"] => ListType::Keyed(&["type"]),
        [.., "hostAliases"] => ListType::Keyed(&["ip"]),
        [.., "topologySpreadConstraints"] => ListType::Keyed(&["topologyKey", "whenUnsatisfiable"]),
        [.., "volumeDevices"] => ListType::Keyed(&["devicePath"]),
        [.., "volumeMounts"] => ListType::Keyed(&["mountPath"]),
        [.., field] if KEYED_BY_NAME.split(' ').any(|it| it == *field) => ListType::Keyed(&["name"]),
        _ => ListType::Atomic,
    }
}

/// `path` leads to a map, or to the list whose item it is.
pub fn is_atomic_map(path: &[&str], is_item: bool) -> bool {
    match path {
        [.., "ownerReferences" | "secrets" | "imagePullSecrets" | "variables"] => is_item,
        [_, .., field] => !is_item && ATOMIC_MAPS.split(' ').any(|it| it == *field),
        _ => false,
    }
}

impl ListType {
    /// What tells an item from the others. A key that it leaves out may have a default.
    pub fn key_of(self, item: &Value) -> Option<String> {
        let Self::Keyed(fields) = self else { return Some(item.to_string()) };
        let default = |field| match field {
            "protocol" => Some(json!("TCP")),
            "name" | "mountPath" | "devicePath" | "ip" => Some(json!("")),
            _ => None,
        };
        let part = |field: &&'static str| item.as_object()?.get(*field).cloned().or_else(|| default(*field));
        Some(json!(fields.iter().map(part).collect::<Option<Vec<_>>>()?).to_string())
    }
}
