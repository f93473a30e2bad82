//! The other built-in kinds and versions: those that need no conversion, and those that only a person can convert.

use super::{Family, current, old, opt_in, renamed, retired};

const DEVICE_KINDS: &[&str] = &["DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"];
const USE_ADMISSION: &str = "use a mutating admission webhook or policy";

pub static UNCONVERTED: &[Family] = &[
    renamed(
        &[
            "Binding",
            "ComponentStatus",
            "ConfigMap",
            "Endpoints",
            "Event",
            "LimitRange",
            "Namespace",
            "Node",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "Pod",
            "PodTemplate",
            "ReplicationController",
            "ResourceQuota",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
        &[current("v1", 0)],
    ),
    renamed(&["HorizontalPodAutoscaler"], &[current("autoscaling/v1", 2)]),
    renamed(
        DEVICE_KINDS,
        &[
            opt_in(current("resource.k8s.io/v1beta1", 32)),
            opt_in(current("resource.k8s.io/v1beta2", 33)),
            current("resource.k8s.io/v1", 34),
        ],
    ),
    renamed(
        &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"],
        &[
            opt_in(current("admissionregistration.k8s.io/v1alpha1", 32)),
            opt_in(current("admissionregistration.k8s.io/v1beta1", 34)),
            current("admissionregistration.k8s.io/v1", 36),
        ],
    ),
    renamed(
        &["ClusterTrustBundle"],
        &[
            opt_in(old("certificates.k8s.io/v1alpha1", 27, 37)),
            opt_in(current("certificates.k8s.io/v1beta1", 33)),
            current("certificates.k8s.io/v1", 37),
        ],
    ),
    renamed(
        &["DeviceTaintRule"],
        &[
            opt_in(current("resource.k8s.io/v1alpha3", 33)),
            opt_in(current("resource.k8s.io/v1beta2", 36)),
            current("resource.k8s.io/v1", 37),
        ],
    ),
    renamed(
        &["LeaseCandidate"],
        &[
            opt_in(old("coordination.k8s.io/v1alpha1", 31, 32)),
            opt_in(current("coordination.k8s.io/v1alpha2", 32)),
            opt_in(current("coordination.k8s.io/v1beta1", 33)),
        ],
    ),
    renamed(
        &["PodCertificateRequest"],
        &[
            opt_in(old("certificates.k8s.io/v1alpha1", 34, 35)),
            opt_in(current("certificates.k8s.io/v1beta1", 35)),
            current("certificates.k8s.io/v1", 37),
        ],
    ),
    renamed(
        &["StorageVersionMigration"],
        &[
            opt_in(old("storagemigration.k8s.io/v1alpha1", 30, 35)),
            opt_in(current("storagemigration.k8s.io/v1beta1", 35)),
            current("storagemigration.k8s.io/v1", 37),
        ],
    ),
    renamed(
        &["PodGroup", "Workload"],
        &[
            opt_in(old("scheduling.k8s.io/v1alpha1", 35, 36)),
            opt_in(old("scheduling.k8s.io/v1alpha2", 36, 37)),
            opt_in(current("scheduling.k8s.io/v1alpha3", 37)),
            opt_in(current("scheduling.k8s.io/v1beta1", 37)),
        ],
    ),
    renamed(&["StorageVersion"], &[opt_in(current("internal.apiserver.k8s.io/v1alpha1", 20))]),
    retired(
        DEVICE_KINDS,
        &[
            opt_in(old("resource.k8s.io/v1alpha1", 26, 27)),
            opt_in(old("resource.k8s.io/v1alpha2", 27, 31)),
            opt_in(old("resource.k8s.io/v1alpha3", 31, 34)),
        ],
        "rewrite it for resource.k8s.io/v1, whose fields differ",
    ),
    retired(
        &["PodSchedulingContext", "ResourceClaimParameters", "ResourceClass", "ResourceClassParameters"],
        &[
            opt_in(old("resource.k8s.io/v1alpha1", 26, 27)),
            opt_in(old("resource.k8s.io/v1alpha2", 27, 31)),
            opt_in(old("resource.k8s.io/v1alpha3", 31, 32)),
        ],
        "use a DeviceClass and a ResourceClaim of resource.k8s.io/v1",
    ),
    retired(
        &["HorizontalPodAutoscaler"],
        &[old("extensions/v1beta1", 1, 6)],
        "write autoscaling/v1, with scaleTargetRef for scaleRef and targetCPUUtilizationPercentage for cpuUtilization",
    ),
    retired(
        &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"],
        &[opt_in(old("admissionregistration.k8s.io/v1alpha1", 26, 32))],
        "write admissionregistration.k8s.io/v1, where a binding needs validationActions and parameterNotFoundAction",
    ),
    retired(
        &["IPAddress", "ServiceCIDR"],
        &[opt_in(old("networking.k8s.io/v1alpha1", 27, 33))],
        "write networking.k8s.io/v1",
    ),
    retired(
        &["RuntimeClass"],
        &[opt_in(old("node.k8s.io/v1alpha1", 12, 24))],
        "write node.k8s.io/v1, with handler for spec.runtimeHandler and the rest of spec at the top level",
    ),
    retired(
        &["EndpointSlice"],
        &[opt_in(old("discovery.k8s.io/v1alpha1", 16, 21))],
        "write discovery.k8s.io/v1, with an addressType of IPv4 or IPv6",
    ),
    retired(
        &["PodDisruptionBudget"],
        &[opt_in(old("policy/v1alpha1", 3, 5))],
        "write policy/v1, where an empty selector matches every pod",
    ),
    retired(
        &["CertificateSigningRequest"],
        &[opt_in(old("certificates.k8s.io/v1alpha1", 4, 6))],
        "write certificates.k8s.io/v1, with a signerName and usages",
    ),
    retired(&["PetSet"], &[opt_in(old("apps/v1alpha1", 3, 5))], "write a StatefulSet of apps/v1"),
    retired(&["ScheduledJob"], &[opt_in(old("batch/v2alpha1", 4, 8))], "write a CronJob of batch/v1"),
    retired(&["PodPreset"], &[opt_in(old("settings.k8s.io/v1alpha1", 6, 20))], USE_ADMISSION),
    retired(
        &["InitializerConfiguration"],
        &[opt_in(old("admissionregistration.k8s.io/v1alpha1", 7, 14))],
        USE_ADMISSION,
    ),
    retired(
        &["ExternalAdmissionHookConfiguration"],
        &[opt_in(old("admissionregistration.k8s.io/v1alpha1", 7, 9))],
        "write a ValidatingWebhookConfiguration",
    ),
    retired(
        &["AuditSink"],
        &[opt_in(old("auditregistration.k8s.io/v1alpha1", 13, 19))],
        "give the API server --audit-webhook-config-file",
    ),
    retired(
        &["ClusterCIDR"],
        &[opt_in(old("networking.k8s.io/v1alpha1", 25, 29))],
        "use the controller manager's --cluster-cidr, or the network plugin's own pools",
    ),
];
