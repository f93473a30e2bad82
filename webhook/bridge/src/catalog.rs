//! The resources that the bridge can serve. Their versions come from the table of `legacy-apis`.

use std::sync::LazyLock;

use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Ingresses,
    Workloads,
    CronJobs,
    DisruptionBudgets,
    Autoscalers,
}

#[derive(PartialEq)]
pub struct Resource {
    pub family: Family,
    pub kind: &'static str,
    pub plural: &'static str,
    /// This and `current` are written as `GROUP/VERSION`.
    pub old: &'static str,
    pub current: &'static str,
    pub removed_in: legacy_apis::Release,
}

pub const EXTENSIONS: &str = "extensions/v1beta1";
pub const APPS_V1BETA1: &str = "apps/v1beta1";
pub const AUTOSCALING_V2BETA1: &str = "autoscaling/v2beta1";

const KINDS: [(Family, &str, &str); 9] = [
    (Family::Ingresses, "Ingress", "ingresses"),
    // Charts that see the beta version in discovery write their IngressClass in it too.
    (Family::Ingresses, "IngressClass", "ingressclasses"),
    (Family::Workloads, "DaemonSet", "daemonsets"),
    (Family::Workloads, "Deployment", "deployments"),
    (Family::Workloads, "ReplicaSet", "replicasets"),
    (Family::Workloads, "StatefulSet", "statefulsets"),
    (Family::CronJobs, "CronJob", "cronjobs"),
    (Family::DisruptionBudgets, "PodDisruptionBudget", "poddisruptionbudgets"),
    (Family::Autoscalers, "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
];

pub static RESOURCES: LazyLock<Vec<Resource>> = LazyLock::new(|| {
    let of_kind = |(family, kind, plural)| {
        let versions = legacy_apis::versions_of(kind);
        let current = versions.last().map(|version| version.name);
        versions.into_iter().filter_map(move |version| {
            let (old, current) = (version.name, current?);
            Some(Resource { family, kind, plural, old, current, removed_in: version.removed? })
        })
    };
    KINDS.into_iter().flat_map(of_kind).collect()
});

pub fn resources(families: &[Family]) -> Vec<&'static Resource> {
    RESOURCES.iter().filter(|it| it.family == Family::Ingresses || families.contains(&it.family)).collect()
}

/// Each old version once, in order.
pub fn versions(resources: &[&'static Resource]) -> Vec<&'static str> {
    resources.iter().map(|resource| resource.old).sorted().dedup().collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_the_versions_that_clusters_once_served() {
        let count = |kind| RESOURCES.iter().filter(|resource| resource.kind == kind).count();
        assert_eq!(KINDS.map(|(_, kind, _)| count(kind)), [2, 1, 2, 3, 2, 2, 1, 1, 2]);
        assert_eq!(
            RESOURCES[15].removal_notice(),
            "autoscaling/v2beta2 HorizontalPodAutoscaler was removed in Kubernetes 1.26 and is served by \
             wasmgate; use autoscaling/v2"
        );
    }
}
