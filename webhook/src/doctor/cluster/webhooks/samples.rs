//! The smallest objects that pass the API server's own validation, which comes before a validating webhook.

use serde_json::{Map, Value, json};
use wasmgate_cluster::Query;

use super::super::{Visit, items, text};
use super::served::Resource;

pub const NAME: &str = "wasmgate-doctor-probe";

/// The most harmless first.
const KNOWN: [(&str, &str); 22] = [
    ("", "configmaps"),
    ("", "serviceaccounts"),
    ("", "pods"),
    ("", "services"),
    ("", "secrets"),
    ("", "namespaces"),
    ("", "persistentvolumeclaims"),
    ("", "limitranges"),
    ("", "resourcequotas"),
    ("", "endpoints"),
    ("", "nodes"),
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("apps", "replicasets"),
    ("batch", "jobs"),
    ("batch", "cronjobs"),
    ("networking.k8s.io", "ingresses"),
    ("extensions", "ingresses"),
    ("networking.k8s.io", "networkpolicies"),
    ("policy", "poddisruptionbudgets"),
    ("autoscaling", "horizontalpodautoscalers"),
];

/// Its place among the resources that have a sample.
pub fn rank(resource: &Resource) -> Option<usize> {
    KNOWN.iter().position(|known| *known == (resource.group(), resource.plural()))
}

/// A resource that has no sample gets what its schema requires, which may or may not be valid.
pub async fn of(visit: &Visit, resource: &Resource, labels: &Value) -> Value {
    let mut object = json!({
        "apiVersion": resource.0.kind.api_version,
        "kind": resource.0.kind.kind,
        "metadata": {"name": NAME, "labels": labels},
    });
    let body = match rank(resource) {
        Some(_) => spec(resource).map(|spec| json!({"spec": spec})),
        None => schema(visit, resource).await.map(|schema| least(&schema)),
    };
    for (key, value) in body.iter().filter_map(Value::as_object).flatten() {
        if object[key].is_null() {
            object[key] = value.clone();
        }
    }
    object
}

/// Makes it meet the matchConditions of both, which then find nothing in it.
pub fn interest_the_dns_policies(config_map: &mut Value) {
    config_map["metadata"]["name"] = format!("kubelet-config-coredns.{NAME}").into();
    config_map["data"] = json!({"probe": "true"});
}

/// That of a custom resource, with `spec` as required, since webhooks tend to count on it.
async fn schema(visit: &Visit, resource: &Resource) -> Option<Value> {
    let name = resource.0.name();
    let query = Query { name: Some(&name), ..Query::default() };
    let definition =
        visit.list("apiextensions.k8s.io/v1", "CustomResourceDefinition", query).await.ok()?.pop()?;
    let version =
        items(&definition["spec"]["versions"]).iter().find(|it| it["name"] == resource.version())?;
    let mut schema = version["schema"]["openAPIV3Schema"].clone();
    if schema["properties"]["spec"].is_object() {
        schema["required"] = items(&schema["required"]).iter().cloned().chain(["spec".into()]).collect();
    }
    Some(schema)
}

/// It heeds types, enums and minimums, but no patterns or rules.
fn least(schema: &Value) -> Value {
    if let Some(given) = [&schema["default"], &schema["enum"][0]].into_iter().find(|it| !it.is_null()) {
        return given.clone();
    }
    match text(&schema["type"]) {
        // It is valid base64 too.
        "string" => "test".into(),
        "boolean" => false.into(),
        "array" if schema["minItems"].as_u64() > Some(0) => json!([least(&schema["items"])]),
        "array" => json!([]),
        "object" => {
            let member = |key: &Value| (text(key).to_owned(), least(&schema["properties"][text(key)]));
            items(&schema["required"]).iter().map(member).collect::<Map<_, _>>().into()
        }
        _ => schema.get("minimum").cloned().unwrap_or(1.into()),
    }
}

fn spec(resource: &Resource) -> Option<Value> {
    let own = json!({"app.kubernetes.io/name": NAME});
    let template = |restart| json!({"metadata": {"labels": own}, "spec": pod(restart)});
    Some(match resource.plural() {
        "pods" => pod("Always"),
        "services" => json!({"clusterIP": "None", "ports": [{"port": 80}]}),
        "persistentvolumeclaims" => {
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
        }
        "deployments" | "statefulsets" | "daemonsets" | "replicasets" => {
            json!({"selector": {"matchLabels": own}, "template": template("Always")})
        }
        "jobs" => json!({"template": template("Never")}),
        "cronjobs" => json!({"schedule": "@daily", "jobTemplate": {"spec": {"template": template("Never")}}}),
        "ingresses" => json!({"rules": [{"host": format!("{NAME}.invalid")}]}),
        "networkpolicies" => json!({"podSelector": {"matchLabels": own}}),
        "poddisruptionbudgets" => json!({"maxUnavailable": 1, "selector": {"matchLabels": own}}),
        "horizontalpodautoscalers" => {
            json!({"maxReplicas": 1, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME}})
        }
        _ => return None,
    })
}

/// It meets the `restricted` Pod Security level, which is enforced before validating webhooks are asked.
fn pod(restart_policy: &str) -> Value {
    json!({
        "restartPolicy": restart_policy,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "probe",
            "image": "registry.k8s.io/pause:3.10",
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    })
}
