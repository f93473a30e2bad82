//! Kinds that are not served, and what may have been meant.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{spelling, split};

/// The groups under `.k8s.io` that are Kubernetes' own. So is every group without a dot.
const GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization \
    certificates coordination discovery events flowcontrol.apiserver networking node rbac.authorization \
    resource scheduling storage";
/// These API versions were removed, so they will never get another kind.
const RETIRED: &str = "apiextensions.k8s.io/v1beta1 apiregistration.k8s.io/v1beta1 apps/v1beta1 apps/v1beta2 \
    autoscaling/v2beta1 autoscaling/v2beta2 batch/v1beta1 extensions/v1beta1 policy/v1beta1 \
    rbac.authorization.k8s.io/v1beta1";
const KINDS: &str = "APIService Binding CSIDriver CSINode CSIStorageCapacity CertificateSigningRequest \
    ClusterRole ClusterRoleBinding ComponentStatus ConfigMap ControllerRevision CronJob \
    CustomResourceDefinition DaemonSet Deployment DeploymentRollback DeviceClass EndpointSlice Endpoints Event \
    Eviction FlowSchema HorizontalPodAutoscaler IPAddress Ingress IngressClass Job Lease LimitRange List \
    LocalSubjectAccessReview MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
    MutatingWebhookConfiguration Namespace NetworkPolicy Node PersistentVolume PersistentVolumeClaim Pod \
    PodDisruptionBudget PodSecurityPolicy PodTemplate PriorityClass PriorityLevelConfiguration ReplicaSet \
    ReplicationController ResourceClaim ResourceClaimTemplate ResourceClass ResourceQuota ResourceSlice Role \
    RoleBinding RuntimeClass Scale Secret SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview \
    Service ServiceAccount ServiceCIDR StatefulSet StorageClass SubjectAccessReview ThirdPartyResource \
    TokenRequest TokenReview ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
    ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass";

#[derive(Debug, PartialEq)]
pub struct Unserved {
    /// `apiVersion` or `kind`.
    pub key: &'static str,
    pub hint: Option<String>,
}

impl Unserved {
    /// `served` holds apiVersions and kinds.
    pub fn among(api_version: &str, kind: &str, served: &[(String, String)]) -> Self {
        let same_kind = served.iter().filter(|(_, other)| other == kind);
        let versions =
            Vec::from_iter(same_kind.map(|(version, _)| version.as_str()).collect::<BTreeSet<_>>());
        if !versions.is_empty() {
            let hint = format!("it is served in {}", versions.join(", "));
            return Self { key: "apiVersion", hint: Some(hint) };
        }
        let same_group = served.iter().filter(|(other, _)| split(other).0 == split(api_version).0);
        match spelling::nearest(kind, same_group.map(|(_, kind)| kind.as_str())) {
            Some(near) => Self::misspelt(near.name),
            None if served.iter().any(|(other, _)| other == api_version) => Self { key: "kind", hint: None },
            None => Self { key: "apiVersion", hint: None },
        }
    }

    fn misspelt(kind: &str) -> Self {
        Self { key: "kind", hint: Some(format!("did you mean {kind}?")) }
    }
}

/// Finds, without a cluster, a misspelling of a built-in kind, or a kind that a retired version
/// never had. Any other kind may be newer than this list.
pub fn impossible_kind(api_version: &str, kind: &str) -> Option<Unserved> {
    let lists = |words: &str, word: &str| words.split(' ').any(|listed| listed == word);
    let group = split(api_version).0;
    let is_built_in =
        !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|own| lists(GROUPS, own));
    if !is_built_in || lists(KINDS, kind) || kind.ends_with("List") {
        return None;
    }
    let is_retired = lists(RETIRED, api_version);
    match spelling::nearest(kind, KINDS.split(' ')) {
        Some(near) if near.is_certain || is_retired => Some(Unserved::misspelt(near.name)),
        _ => is_retired.then_some(Unserved { key: "kind", hint: None }),
    }
}

/// Whether it is a tool's or a component's configuration, which no API server is meant to get.
pub fn is_only_a_file(object: &Value) -> bool {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let (group, annotations) = (split(api_version).0, &object["metadata"]["annotations"]);
    group.ends_with(".config.k8s.io")
        || ["apiserver.k8s.io", "audit.k8s.io", "kind.x-k8s.io", "kubeadm.k8s.io"].contains(&group)
        || api_version == "builtin"
        || (api_version == "v1" && object["kind"] == "Config")
        || annotations["config.kubernetes.io/local-config"] == "true"
        || annotations["config.kubernetes.io/function"].is_string()
}
