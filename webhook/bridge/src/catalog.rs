//! The resources that can be served, and where each one lives today.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Ingresses,
    Workloads,
    CronJobs,
    DisruptionBudgets,
    Autoscalers,
}

#[derive(Debug, PartialEq)]
pub struct Resource {
    pub family: Family,
    pub kind: &'static str,
    pub plural: &'static str,
    /// Both as `GROUP/VERSION`.
    pub old: &'static str,
    pub current: &'static str,
    pub removed_in: &'static str,
}

pub const EXTENSIONS: &str = "extensions/v1beta1";
pub const APPS_V1BETA1: &str = "apps/v1beta1";
pub const AUTOSCALING_V2BETA1: &str = "autoscaling/v2beta1";
const APPS_V1BETA2: &str = "apps/v1beta2";
const NETWORKING_V1BETA1: &str = "networking.k8s.io/v1beta1";

pub static RESOURCES: [Resource; 16] = [
    networking("Ingress", "ingresses", EXTENSIONS),
    networking("Ingress", "ingresses", NETWORKING_V1BETA1),
    // Charts that see this version in discovery write their IngressClass in it too.
    networking("IngressClass", "ingressclasses", NETWORKING_V1BETA1),
    workload("DaemonSet", "daemonsets", EXTENSIONS),
    workload("DaemonSet", "daemonsets", APPS_V1BETA2),
    workload("Deployment", "deployments", EXTENSIONS),
    workload("Deployment", "deployments", APPS_V1BETA1),
    workload("Deployment", "deployments", APPS_V1BETA2),
    workload("ReplicaSet", "replicasets", EXTENSIONS),
    workload("ReplicaSet", "replicasets", APPS_V1BETA2),
    workload("StatefulSet", "statefulsets", APPS_V1BETA1),
    workload("StatefulSet", "statefulsets", APPS_V1BETA2),
    Resource {
        family: Family::CronJobs,
        kind: "CronJob",
        plural: "cronjobs",
        old: "batch/v1beta1",
        current: "batch/v1",
        removed_in: "1.25",
    },
    Resource {
        family: Family::DisruptionBudgets,
        kind: "PodDisruptionBudget",
        plural: "poddisruptionbudgets",
        old: "policy/v1beta1",
        current: "policy/v1",
        removed_in: "1.25",
    },
    autoscaler(AUTOSCALING_V2BETA1, "1.25"),
    autoscaler("autoscaling/v2beta2", "1.26"),
];

pub fn resources(families: &[Family]) -> Vec<&'static Resource> {
    RESOURCES.iter().filter(|it| it.family == Family::Ingresses || families.contains(&it.family)).collect()
}

/// Each old version once, in order.
pub fn versions(resources: &[&'static Resource]) -> Vec<&'static str> {
    let mut versions: Vec<_> = resources.iter().map(|resource| resource.old).collect();
    versions.sort_unstable();
    versions.dedup();
    versions
}

impl Resource {
    pub fn is_namespaced(&self) -> bool {
        self.kind != "IngressClass"
    }

    pub fn subresources(&self) -> &'static [&'static str] {
        match self.kind {
            "IngressClass" => &[],
            "Deployment" | "ReplicaSet" | "StatefulSet" => &["scale", "status"],
            _ => &["status"],
        }
    }

    pub fn removal_notice(&self) -> String {
        let Self { old, kind, removed_in, current, .. } = self;
        format!(
            "{old} {kind} was removed in Kubernetes {removed_in} and is served by wasmgate; use {current}"
        )
    }
}

const fn networking(kind: &'static str, plural: &'static str, old: &'static str) -> Resource {
    Resource {
        family: Family::Ingresses,
        kind,
        plural,
        old,
        current: "networking.k8s.io/v1",
        removed_in: "1.22",
    }
}

const fn workload(kind: &'static str, plural: &'static str, old: &'static str) -> Resource {
    Resource { family: Family::Workloads, kind, plural, old, current: "apps/v1", removed_in: "1.16" }
}

const fn autoscaler(old: &'static str, removed_in: &'static str) -> Resource {
    let (kind, plural) = ("HorizontalPodAutoscaler", "horizontalpodautoscalers");
    Resource { family: Family::Autoscalers, kind, plural, old, current: "autoscaling/v2", removed_in }
}
