//! The defaults of the kinds that have a Pod template.

use serde_json::{Value, json};

use super::pod::{complete_claim, complete_template};
use super::{at, fill};

pub(super) fn complete(workload: &mut Value) {
    let kind = workload["kind"].as_str().unwrap_or_default().to_owned();
    let labels = workload["spec"]["template"]["metadata"].get("labels").cloned();
    if ["Job", "ReplicationController"].contains(&&*kind) && workload["metadata"].get("labels").is_none() {
        fill(workload, json!({"metadata": {"labels": labels}}));
    }
    at(workload, "spec", |spec| {
        let defaults = match &*kind {
            "Deployment" => json!({
                "replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600,
                "strategy": rolling(&spec["strategy"], json!({"maxUnavailable": "25%", "maxSurge": "25%"})),
            }),
            "DaemonSet" => json!({
                "revisionHistoryLimit": 10, "updateStrategy": rolling(&spec["updateStrategy"], json!({"maxUnavailable": 1, "maxSurge": 0})),
            }),
            "StatefulSet" => stateful_set(spec),
            "Job" => job(spec),
            "CronJob" => json!({
                "concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1,
                "jobTemplate": {"metadata": {}},
            }),
            "ReplicationController" if spec.get("selector").is_none() => {
                json!({"replicas": 1, "selector": labels})
            }
            _ => json!({"replicas": 1}),
        };
        fill(spec, defaults);
    });
    at(workload, "spec.volumeClaimTemplates[]", |claim| {
        fill(
            claim,
            json!({"kind": "PersistentVolumeClaim", "apiVersion": "v1", "status": {"phase": "Pending"}}),
        );
        at(claim, "spec", complete_claim);
    });
    for template in ["spec.template", "spec.jobTemplate.spec.template"] {
        at(workload, template, |template| {
            fill(template, json!({"metadata": {}}));
            at(template, "spec", complete_template);
        });
    }
}

fn rolling(stated: &Value, parameters: Value) -> Value {
    let is_rolling = stated.get("type").is_none_or(|kind| kind == "RollingUpdate");
    json!({"type": "RollingUpdate", "rollingUpdate": is_rolling.then_some(parameters)})
}

fn stateful_set(spec: &Value) -> Value {
    let strategy = &spec["updateStrategy"];
    let has_partition = strategy.get("type").is_none() || strategy.get("rollingUpdate").is_some();
    json!({
        "replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady", "serviceName": "",
        "updateStrategy": rolling(strategy, json!(has_partition.then(|| json!({"partition": 0})))),
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
    })
}

fn job(spec: &Value) -> Value {
    let has = |key| spec.get(key).is_some();
    json!({
        "parallelism": 1, "completions": (!has("parallelism")).then_some(1),
        "backoffLimit": if has("backoffLimitPerIndex") { i32::MAX } else { 6 },
        "completionMode": "NonIndexed", "suspend": false, "manualSelector": false,
        "podReplacementPolicy": if has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" },
    })
}
