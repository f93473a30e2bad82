//! How server-side apply merges the lists and maps of Kubernetes' own kinds, apart from their status.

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

/// The value that a key has where an item leaves it out.
pub fn default_of_key(field: &str) -> Option<&'static str> {
    match field {
        "protocol" => Some("TCP"),
        "name" | "mountPath" | "devicePath" | "ip" => Some(""),
        _ => None,
    }
}
