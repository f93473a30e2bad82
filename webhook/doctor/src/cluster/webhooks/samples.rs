//! The smallest objects that pass the API server's own validation, which comes before a validating webhook.

use serde_json::{Map, Value, json};
use wasmgate_cluster::{Query, ServedResource, qualified_name};

use crate::cluster::{Context, items, text};

pub const NAME: &str = "wasmgate-doctor-probe";

/// The resources that have a sample, starting with the most harmless.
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
pub fn rank(resource: &ServedResource) -> Option<usize> {
    KNOWN.iter().position(|known| *known == (&*resource.group, &*resource.plural))
}

/// A resource that has no sample gets what its schema requires, which may or may not be valid.
pub async fn of(context: &Context, resource: &ServedResource, labels: &Value) -> Value {
    let mut object = json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": NAME, "labels": labels},
    });
    let body = match rank(resource) {
        Some(_) => spec(resource).map(|spec| json!({"spec": spec})),
        None => schema(context, resource).await.map(|schema| least(&schema)),
    };
    for (key, value) in body.iter().filter_map(Value::as_object).flatten() {
        if object[key].is_null() {
            object[key] = value.clone();
        }
    }
    object
}

/// Makes a ConfigMap meet the matchConditions of wasmgate's two DNS policies, without giving them a fault to find.
pub fn match_dns_policies(config_map: &mut Value) {
    config_map["metadata"]["name"] = format!("kubelet-config-coredns.{NAME}").into();
    config_map["data"] = json!({"probe": "true"});
}

/// The schema of a custom resource. It makes `spec` required, because many webhooks assume that it is there.
async fn schema(context: &Context, resource: &ServedResource) -> Option<Value> {
    let name = qualified_name(resource);
    let query = Query { name: Some(&name), ..Query::default() };
    let definition =
        context.list("apiextensions.k8s.io/v1", "CustomResourceDefinition", query).await.ok()?.pop()?;
    let version = items(&definition["spec"]["versions"]).iter().find(|it| it["name"] == resource.version)?;
    let mut schema = version["schema"]["openAPIV3Schema"].clone();
    if schema["properties"]["spec"].is_object() {
        schema["required"] = items(&schema["required"]).iter().cloned().chain(["spec".into()]).collect();
    }
    Some(schema)
}

/// The smallest value that meets the types, enums and minimums of a schema. Patterns and rules are ignored.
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

fn spec(resource: &ServedResource) -> Option<Value> {
    let own = json!({"app.kubernetes.io/name": NAME});
    let template = |restart| json!({"metadata": {"labels": own}, "spec": pod(restart)});
    Some(match resource.plural.as_str() {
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
