//! Which versions each kind has had, and which Kubernetes releases serve them.

use std::fmt;

use wasmgate_sdk::Node;

use crate::conversion::Conversion;
use crate::draft::Draft;
use crate::kinds;

/// Kinds that went through the same versions.
pub struct Family {
    kinds: &'static [&'static str],
    /// Oldest first.
    pub versions: &'static [Version],
    pub convert: fn(&mut Draft, &mut Conversion),
    /// Whether `convert` also goes from a newer version to an older one.
    pub is_reversible: bool,
    /// What to use instead of a kind that has no successor.
    pub advice: Option<&'static str>,
}

#[derive(PartialEq)]
pub struct Version {
    pub name: &'static str,
    pub since: Release,
    pub removed: Option<Release>,
}

/// The minor number of a Kubernetes 1.x release.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Release(u32);

pub fn find(object: Node) -> Option<(&'static Family, &'static Version)> {
    let kind = object.get("kind").string()?;
    let family = FAMILIES.iter().find(|family| family.kinds.contains(&kind.as_str()))?;
    Some((family, family.version(&object.get("apiVersion").string()?)?))
}

/// Oldest first. The bridge serves its old versions from this same table.
pub fn versions_of(kind: &str) -> &'static [Version] {
    FAMILIES.iter().find(|family| family.kinds.contains(&kind)).map_or(&[], |family| family.versions)
}

pub fn knows_version(name: &str) -> bool {
    FAMILIES.iter().any(|family| family.version(name).is_some())
}

impl Family {
    pub fn version(&self, name: &str) -> Option<&'static Version> {
        self.versions.iter().find(|version| version.name == name)
    }

    pub fn last_removal(&self) -> Release {
        self.versions.last().and_then(|version| version.removed).unwrap_or(Release::NEWEST)
    }
}

impl Version {
    pub fn is_served_by(&self, release: Release) -> bool {
        self.since <= release && self.removed.is_none_or(|removed| release < removed)
    }
}

impl Release {
    pub const NEWEST: Self = Self(u32::MAX);

    /// Reads `1.21`, and also `v1.21.2-eks` or `1.21+`.
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.trim_start_matches('v').strip_prefix("1.")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Self)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "1.{}", self.0)
    }
}

const fn old(name: &'static str, since: u32, removed: u32) -> Version {
    Version { name, since: Release(since), removed: Some(Release(removed)) }
}

const fn current(name: &'static str, since: u32) -> Version {
    Version { name, since: Release(since), removed: None }
}

/// The kinds of apps/v1beta1 were added in different releases.
const fn apps_v1beta1(since: u32) -> Version {
    old("apps/v1beta1", since, 16)
}

/// Only `apiVersion` differs.
const fn renamed(kinds: &'static [&'static str], versions: &'static [Version]) -> Family {
    Family { kinds, versions, convert: |_, _| {}, is_reversible: true, advice: None }
}

const fn both_ways(
    kinds: &'static [&'static str],
    versions: &'static [Version],
    convert: fn(&mut Draft, &mut Conversion),
) -> Family {
    Family { convert, ..renamed(kinds, versions) }
}

const fn upwards(
    kinds: &'static [&'static str],
    versions: &'static [Version],
    convert: fn(&mut Draft, &mut Conversion),
) -> Family {
    Family { convert, is_reversible: false, ..renamed(kinds, versions) }
}

const fn retired(
    kinds: &'static [&'static str],
    versions: &'static [Version],
    advice: &'static str,
) -> Family {
    Family { advice: Some(advice), ..renamed(kinds, versions) }
}

const EXTENSIONS: Version = old("extensions/v1beta1", 1, 16);
const APPS_V1BETA2: Version = old("apps/v1beta2", 8, 16);
const APPS_V1: Version = current("apps/v1", 9);
const STORAGE_V1BETA1: Version = old("storage.k8s.io/v1beta1", 4, 22);

/// Ingress is first, because it is the only kind that a current cluster sends.
static FAMILIES: &[Family] = &[
    both_ways(
        &["Ingress"],
        &[
            old("extensions/v1beta1", 1, 22),
            old("networking.k8s.io/v1beta1", 14, 22),
            current("networking.k8s.io/v1", 19),
        ],
        kinds::ingress::convert,
    ),
    renamed(
        &["IngressClass"],
        &[old("networking.k8s.io/v1beta1", 18, 22), current("networking.k8s.io/v1", 19)],
    ),
    renamed(&["NetworkPolicy"], &[EXTENSIONS, current("networking.k8s.io/v1", 8)]),
    both_ways(
        &["Deployment"],
        &[EXTENSIONS, apps_v1beta1(6), APPS_V1BETA2, APPS_V1],
        kinds::workload::convert,
    ),
    // apps/v1beta1 never had ReplicaSet, but some manifests name it. It is listed from 1.8, when a newer version
    // always wins.
    both_ways(
        &["ReplicaSet"],
        &[EXTENSIONS, apps_v1beta1(8), APPS_V1BETA2, APPS_V1],
        kinds::workload::convert,
    ),
    both_ways(&["DaemonSet"], &[EXTENSIONS, APPS_V1BETA2, APPS_V1], kinds::workload::convert),
    both_ways(&["StatefulSet"], &[apps_v1beta1(5), APPS_V1BETA2, APPS_V1], kinds::workload::convert),
    renamed(&["ControllerRevision"], &[apps_v1beta1(7), APPS_V1BETA2, APPS_V1]),
    renamed(&["CronJob"], &[old("batch/v1beta1", 8, 25), current("batch/v1", 21)]),
    both_ways(
        &["PodDisruptionBudget"],
        &[old("policy/v1beta1", 5, 25), current("policy/v1", 21)],
        kinds::disruption_budget::convert,
    ),
    both_ways(
        &["HorizontalPodAutoscaler"],
        &[
            old("autoscaling/v2beta1", 8, 25),
            old("autoscaling/v2beta2", 12, 26),
            current("autoscaling/v2", 23),
        ],
        kinds::autoscaler::convert,
    ),
    renamed(
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
        &[old("rbac.authorization.k8s.io/v1beta1", 6, 22), current("rbac.authorization.k8s.io/v1", 8)],
    ),
    upwards(
        &["CustomResourceDefinition"],
        &[old("apiextensions.k8s.io/v1beta1", 7, 22), current("apiextensions.k8s.io/v1", 16)],
        kinds::crd::convert,
    ),
    renamed(
        &["APIService"],
        &[old("apiregistration.k8s.io/v1beta1", 7, 22), current("apiregistration.k8s.io/v1", 10)],
    ),
    upwards(
        &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
        &[old("admissionregistration.k8s.io/v1beta1", 9, 22), current("admissionregistration.k8s.io/v1", 16)],
        kinds::webhooks::convert,
    ),
    renamed(
        &["PriorityClass"],
        &[old("scheduling.k8s.io/v1beta1", 11, 22), current("scheduling.k8s.io/v1", 14)],
    ),
    renamed(&["StorageClass"], &[STORAGE_V1BETA1, current("storage.k8s.io/v1", 6)]),
    renamed(&["VolumeAttachment"], &[STORAGE_V1BETA1, current("storage.k8s.io/v1", 13)]),
    renamed(&["CSINode"], &[STORAGE_V1BETA1, current("storage.k8s.io/v1", 17)]),
    renamed(&["CSIDriver"], &[STORAGE_V1BETA1, current("storage.k8s.io/v1", 19)]),
    renamed(
        &["CSIStorageCapacity"],
        &[old("storage.k8s.io/v1beta1", 21, 27), current("storage.k8s.io/v1", 24)],
    ),
    upwards(
        &["CertificateSigningRequest"],
        &[old("certificates.k8s.io/v1beta1", 6, 22), current("certificates.k8s.io/v1", 19)],
        kinds::signing_request::convert,
    ),
    renamed(&["Lease"], &[old("coordination.k8s.io/v1beta1", 12, 22), current("coordination.k8s.io/v1", 14)]),
    upwards(
        &["EndpointSlice"],
        &[old("discovery.k8s.io/v1beta1", 17, 25), current("discovery.k8s.io/v1", 21)],
        kinds::endpoint_slice::convert,
    ),
    upwards(
        &["Event"],
        &[old("events.k8s.io/v1beta1", 8, 25), current("events.k8s.io/v1", 19)],
        kinds::event::convert,
    ),
    renamed(&["RuntimeClass"], &[old("node.k8s.io/v1beta1", 14, 25), current("node.k8s.io/v1", 20)]),
    upwards(
        &["FlowSchema", "PriorityLevelConfiguration"],
        &[
            old("flowcontrol.apiserver.k8s.io/v1beta1", 20, 26),
            old("flowcontrol.apiserver.k8s.io/v1beta2", 23, 29),
            old("flowcontrol.apiserver.k8s.io/v1beta3", 26, 32),
            current("flowcontrol.apiserver.k8s.io/v1", 29),
        ],
        kinds::flow_control::convert,
    ),
    renamed(
        &["TokenReview"],
        &[old("authentication.k8s.io/v1beta1", 4, 22), current("authentication.k8s.io/v1", 6)],
    ),
    upwards(
        &["LocalSubjectAccessReview", "SelfSubjectAccessReview", "SubjectAccessReview"],
        &[old("authorization.k8s.io/v1beta1", 4, 22), current("authorization.k8s.io/v1", 6)],
        |review, conversion| {
            if let Some(mut spec) = review.child("spec") {
                conversion.relocate(&mut spec, "group", "groups");
            }
        },
    ),
    renamed(
        &["SelfSubjectRulesReview"],
        &[old("authorization.k8s.io/v1beta1", 8, 22), current("authorization.k8s.io/v1", 8)],
    ),
    retired(
        &["PodSecurityPolicy"],
        &[EXTENSIONS, old("policy/v1beta1", 10, 25)],
        "use Pod Security Admission (the namespace label pod-security.kubernetes.io/enforce)",
    ),
    retired(&["ThirdPartyResource"], &[old("extensions/v1beta1", 2, 8)], "write a CustomResourceDefinition"),
];
