//! The kinds that this policy converts.

use super::{Family, Version, both_ways, current, never_served, old, opt_in, renamed, retired, upwards};
use crate::kinds;

/// The kinds of apps/v1beta1 were added in different releases.
const fn apps_v1beta1(since: u32) -> Version {
    old("apps/v1beta1", since, 16)
}

const EXTENSIONS: Version = old("extensions/v1beta1", 1, 16);
const APPS_V1BETA2: Version = old("apps/v1beta2", 8, 16);
const APPS_V1: Version = current("apps/v1", 9);
const STORAGE_V1BETA1: Version = old("storage.k8s.io/v1beta1", 4, 22);

/// Ingress is first, because it is the only kind that a current cluster sends.
pub static CONVERTED: &[Family] = &[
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
    renamed(&["NetworkPolicy"], &[EXTENSIONS, current("networking.k8s.io/v1", 7)]),
    both_ways(
        &["Deployment"],
        &[EXTENSIONS, apps_v1beta1(6), APPS_V1BETA2, APPS_V1],
        kinds::workload::convert,
    ),
    both_ways(
        &["ReplicaSet"],
        &[EXTENSIONS, never_served(apps_v1beta1(8)), APPS_V1BETA2, APPS_V1],
        kinds::workload::convert,
    ),
    both_ways(&["DaemonSet"], &[EXTENSIONS, APPS_V1BETA2, APPS_V1], kinds::workload::convert),
    both_ways(&["StatefulSet"], &[apps_v1beta1(5), APPS_V1BETA2, APPS_V1], kinds::workload::convert),
    renamed(&["ControllerRevision"], &[apps_v1beta1(7), APPS_V1BETA2, APPS_V1]),
    renamed(
        &["CronJob"],
        &[opt_in(old("batch/v2alpha1", 5, 21)), old("batch/v1beta1", 8, 25), current("batch/v1", 21)],
    ),
    upwards(
        &["Job"],
        &[old("extensions/v1beta1", 1, 6), opt_in(old("batch/v2alpha1", 2, 6)), current("batch/v1", 2)],
        kinds::job::convert,
    ),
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
    both_ways(
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
        &[
            opt_in(old("rbac.authorization.k8s.io/v1alpha1", 3, 23)),
            old("rbac.authorization.k8s.io/v1beta1", 6, 22),
            current("rbac.authorization.k8s.io/v1", 8),
        ],
        kinds::rbac::convert,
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
        &[
            opt_in(old("scheduling.k8s.io/v1alpha1", 8, 23)),
            old("scheduling.k8s.io/v1beta1", 11, 22),
            current("scheduling.k8s.io/v1", 14),
        ],
    ),
    renamed(&["StorageClass"], &[STORAGE_V1BETA1, current("storage.k8s.io/v1", 6)]),
    renamed(
        &["VolumeAttachment"],
        &[
            opt_in(old("storage.k8s.io/v1alpha1", 9, 24)),
            old("storage.k8s.io/v1beta1", 10, 22),
            current("storage.k8s.io/v1", 13),
        ],
    ),
    renamed(&["CSINode"], &[STORAGE_V1BETA1, current("storage.k8s.io/v1", 17)]),
    renamed(&["CSIDriver"], &[STORAGE_V1BETA1, current("storage.k8s.io/v1", 18)]),
    renamed(
        &["CSIStorageCapacity"],
        &[
            opt_in(old("storage.k8s.io/v1alpha1", 19, 24)),
            old("storage.k8s.io/v1beta1", 21, 27),
            current("storage.k8s.io/v1", 24),
        ],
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
            opt_in(old("flowcontrol.apiserver.k8s.io/v1alpha1", 17, 21)),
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
    renamed(
        &["SelfSubjectReview"],
        &[
            opt_in(old("authentication.k8s.io/v1alpha1", 26, 32)),
            opt_in(old("authentication.k8s.io/v1beta1", 27, 33)),
            current("authentication.k8s.io/v1", 28),
        ],
    ),
    renamed(
        &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"],
        &[
            opt_in(old("admissionregistration.k8s.io/v1beta1", 28, 34)),
            current("admissionregistration.k8s.io/v1", 30),
        ],
    ),
    renamed(
        &["IPAddress", "ServiceCIDR"],
        &[opt_in(old("networking.k8s.io/v1beta1", 31, 37)), current("networking.k8s.io/v1", 33)],
    ),
    renamed(
        &["VolumeAttributesClass"],
        &[
            opt_in(old("storage.k8s.io/v1alpha1", 29, 35)),
            opt_in(old("storage.k8s.io/v1beta1", 31, 37)),
            current("storage.k8s.io/v1", 34),
        ],
    ),
    retired(
        &["PodSecurityPolicy"],
        &[EXTENSIONS, old("policy/v1beta1", 10, 25)],
        "use Pod Security Admission (the namespace label pod-security.kubernetes.io/enforce)",
    ),
    retired(&["ThirdPartyResource"], &[old("extensions/v1beta1", 2, 8)], "write a CustomResourceDefinition"),
];
