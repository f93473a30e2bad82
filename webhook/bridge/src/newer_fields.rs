//! Fields that came after a version was removed. A client of that version drops them from what it has
//! read, so an update that leaves one out is not asking to remove it.

use serde_json::{Value, json};

use crate::catalog::{AUTOSCALING_V2BETA1, Family, Resource};

/// Paths are dotted keys. `[]` stands for each item of a list, known by its name.
const POD: &[&str] = &[
    "hostUsers",
    "hostnameOverride",
    "os",
    "resourceClaims",
    "resources",
    "schedulingGates",
    "securityContext.appArmorProfile",
    "securityContext.seLinuxChangePolicy",
    "securityContext.supplementalGroupsPolicy",
    "volumes.[].image",
];
const CONTAINER: &[&str] = &[
    "env.[].valueFrom.fileKeyRef",
    "lifecycle.postStart.sleep",
    "lifecycle.preStop.sleep",
    "lifecycle.stopSignal",
    "resizePolicy",
    "resources.claims",
    "restartPolicy",
    "restartPolicyRules",
    "securityContext.appArmorProfile",
];
/// The beta workloads were removed in 1.16 and the beta CronJob in 1.25, so only the former lack these.
const POD_SINCE_1_16: &[&str] = &[
    "overhead",
    "securityContext.fsGroupChangePolicy",
    "securityContext.seccompProfile",
    "setHostnameAsFQDN",
    "topologySpreadConstraints",
    "volumes.[].ephemeral",
];
const CONTAINER_SINCE_1_16: &[&str] = &[
    "livenessProbe.grpc",
    "livenessProbe.terminationGracePeriodSeconds",
    "readinessProbe.grpc",
    "securityContext.seccompProfile",
    "startupProbe",
];
const JOB: &[&str] = &[
    "backoffLimitPerIndex",
    "managedBy",
    "maxFailedIndexes",
    "podFailurePolicy",
    "podReplacementPolicy",
    "successPolicy",
];

/// Each of these excludes its siblings, so it is not kept when the client has set one of them.
const CHOICES: [&str; 5] = ["ephemeral", "fileKeyRef", "grpc", "image", "sleep"];
/// A client that leaves out one of these maps is not asking to remove it, as it would be with a probe.
const MERE_HOLDERS: [&str; 2] = ["resources", "securityContext"];

pub fn of(resource: &Resource) -> Vec<String> {
    let own: &[&str] = match resource.kind {
        "CronJob" => &["spec.timeZone"],
        "DaemonSet" => &["spec.updateStrategy.rollingUpdate.maxSurge"],
        "Deployment" | "ReplicaSet" => &["status.terminatingReplicas"],
        "HorizontalPodAutoscaler" if resource.old == AUTOSCALING_V2BETA1 => &["spec.behavior"],
        "HorizontalPodAutoscaler" => {
            &["spec.behavior.scaleDown.tolerance", "spec.behavior.scaleUp.tolerance"]
        }
        "PodDisruptionBudget" => &["spec.unhealthyPodEvictionPolicy"],
        "StatefulSet" => &[
            "spec.minReadySeconds",
            "spec.ordinals",
            "spec.persistentVolumeClaimRetentionPolicy",
            "spec.updateStrategy.rollingUpdate.maxUnavailable",
            "status.availableReplicas",
        ],
        _ => &[],
    };
    let mut fields = under("", own);
    match resource.family {
        Family::Workloads => {
            fields.extend(pod("spec.", POD, CONTAINER));
            fields.extend(pod("spec.", POD_SINCE_1_16, CONTAINER_SINCE_1_16));
        }
        Family::CronJobs => {
            fields.extend(under("spec.jobTemplate.spec.", JOB));
            fields.extend(pod("spec.jobTemplate.spec.", POD, CONTAINER));
        }
        _ => {}
    }
    fields
}

/// Copies the field from `stored` unless `written` has it. An explicit `null` therefore removes it.
pub fn keep(path: &str, stored: &Value, written: &mut Value) {
    let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
    match (key, rest, written) {
        ("[]", Some(rest), Value::Array(items)) => {
            let stored = stored.as_array().map_or(&[][..], Vec::as_slice);
            let by_name: std::collections::HashMap<_, _> =
                stored.iter().filter_map(|item| Some((item["name"].as_str()?, item))).collect();
            for item in items {
                if let Some(stored) = item["name"].as_str().and_then(|name| by_name.get(name).copied()) {
                    keep(rest, stored, item);
                }
            }
        }
        (_, _, Value::Object(members)) if !stored[key].is_null() => match (members.get_mut(key), rest) {
            (Some(member), Some(rest)) => keep(rest, &stored[key], member),
            (Some(_), None) => {}
            (None, Some(rest)) if MERE_HOLDERS.contains(&key) => {
                let mut holder = json!({});
                keep(rest, &stored[key], &mut holder);
                if holder != json!({}) {
                    members.insert(key.to_owned(), holder);
                }
            }
            (None, Some(_)) => {}
            (None, None) => {
                if !(CHOICES.contains(&key) && members.values().any(Value::is_object)) {
                    members.insert(key.to_owned(), stored[key].clone());
                }
            }
        },
        _ => {}
    }
}

fn pod(holder: &str, of_pod: &[&str], of_container: &[&str]) -> Vec<String> {
    let parts = [("", of_pod), ("containers.[].", of_container), ("initContainers.[].", of_container)];
    parts.iter().flat_map(|(part, paths)| under(&format!("{holder}template.spec.{part}"), paths)).collect()
}

fn under(prefix: &str, paths: &[&str]) -> Vec<String> {
    paths.iter().map(|path| format!("{prefix}{path}")).collect()
}
