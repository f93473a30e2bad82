//! Guesses the resource of a kind, for when there is no cluster whose discovery could be asked.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub plural: String,
    pub namespaced: bool,
}

const CLUSTER_SCOPED: &[&str] = &[
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ComponentStatus",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IPAddress",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "NodeFile",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ResourceSlice",
    "RuntimeClass",
    "ServiceCIDR",
    "StorageClass",
    "ThirdPartyResource",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
    "WasmPolicy",
    "WasmPolicyException",
];

const NAMESPACED: &str = "ConfigMap ControllerRevision CronJob CSIStorageCapacity DaemonSet Deployment Endpoints \
    EndpointSlice Event HorizontalPodAutoscaler Ingress Job Lease LimitRange NetworkPolicy PersistentVolumeClaim Pod \
    PodDisruptionBudget PodTemplate ReplicaSet ReplicationController ResourceClaim ResourceClaimTemplate ResourceQuota \
    Role RoleBinding Secret Service ServiceAccount StatefulSet";

impl Resource {
    /// Exact for Kubernetes' own kinds. A custom kind is taken to have the usual plural, and to be
    /// namespaced unless it is called `ClusterSomething`.
    pub fn guess(group: &str, kind: &str) -> Self {
        let built_in = is_built_in(group) || group == crate::API_GROUP;
        let cluster_scoped = (built_in && CLUSTER_SCOPED.contains(&kind))
            || (kind.starts_with("Cluster") && kind != "Cluster" && !group.ends_with("x-k8s.io"));
        Self { plural: plural(&kind.to_lowercase()), namespaced: !cluster_scoped }
    }
}

/// Some custom resources have such a group too.
fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// The kind of one of Kubernetes' own resources.
pub fn built_in_kind(group: &str, resource: &str) -> Option<&'static str> {
    let mut kinds = NAMESPACED
        .split(' ')
        .chain(CLUSTER_SCOPED.iter().copied())
        .chain(["ClusterRole", "ClusterRoleBinding"]);
    kinds.find(|kind| is_built_in(group) && plural(&kind.to_lowercase()) == resource)
}

/// The group is empty for `v1`.
pub fn group_and_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn plural(singular: &str) -> String {
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if singular == "endpoints" => singular.to_owned(),
        _ if ["s", "x", "ch", "sh"].iter().any(|ending| singular.ends_with(ending)) => {
            format!("{singular}es")
        }
        _ => format!("{singular}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guesses_match_discovery() {
        for (group, kind, plural, namespaced) in [
            ("", "Endpoints", "endpoints", true),
            ("", "Node", "nodes", false),
            ("longhorn.io", "Node", "nodes", true),
            ("networking.k8s.io", "NetworkPolicy", "networkpolicies", true),
            ("networking.k8s.io", "IngressClass", "ingressclasses", false),
            ("gateway.networking.k8s.io", "Gateway", "gateways", true),
            ("rbac.authorization.k8s.io", "ClusterRole", "clusterroles", false),
            ("cluster.x-k8s.io", "ClusterClass", "clusterclasses", true),
        ] {
            assert_eq!(Resource::guess(group, kind), Resource { plural: plural.to_owned(), namespaced });
        }
    }
}
