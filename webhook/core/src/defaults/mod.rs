//! What the API server makes of a manifest before any webhook sees it.

mod pod;
mod update;
mod workload;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::GroupVersionKind;
use crate::matching::NAMESPACE_NAME_LABEL;
pub use update::applied_over;

/// Kubernetes' own types cannot tell these fields' zero from their absence, so the zero is dropped.
const DROPPED_IF_ZERO: &str = "annotations data hostIPC hostNetwork hostPID hostPort imagePullPolicy initialDelaySeconds labels \
    limits minReadySeconds nodePort nodeSelector paused publishNotReadyAddresses requests serviceAccountName stdin \
    stdinOnce subPath tty value workingDir";
/// The members of these maps are the user's, and no fields.
const FREE_MAPS: &str =
    "annotations data labels limits matchLabels nodeSelector requests stringData volumeAttributes";

/// Adds the defaults of Pods, workloads, Services, Secrets and Namespaces. `namespace` is empty for a cluster-scoped kind.
pub fn add(object: &mut Value, namespace: &str) {
    let Some(kind) = GroupVersionKind::of(object) else { return };
    if !namespace.is_empty() {
        fill(object, json!({"metadata": {}}));
        if let Some(metadata) =
            object["metadata"].as_object_mut().filter(|it| it.get("namespace").is_none_or(is_zero))
        {
            metadata.insert("namespace".to_owned(), namespace.into());
        }
    }
    let add_own: fn(&mut Value) = match (kind.api_version.as_str(), kind.kind.as_str()) {
        ("v1", "Pod") => |pod| at(pod, "spec", pod::complete_pod),
        ("v1", "Service") => |service| at(service, "spec", complete_service),
        ("v1", "Secret") => complete_secret,
        ("v1", "Namespace") => complete_namespace,
        ("v1", "ReplicationController")
        | ("apps/v1", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch/v1", "CronJob" | "Job") => workload::complete,
        _ => return,
    };
    drop_zeros(object);
    add_own(object);
}

/// Adds the defaults that a CRD's schema states.
pub fn add_from_schema(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(members) => {
            let property =
                |key: &str| schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            members.retain(|key, member| {
                !member.is_null() || !property(key).is_object() || property(key)["nullable"] == true
            });
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    members.entry(key).or_insert_with(|| default.clone());
                }
            }
            members.iter_mut().for_each(|(key, member)| add_from_schema(member, property(key)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| add_from_schema(item, &schema["items"])),
        _ => {}
    }
}

/// The schema that a CRD has for a kind, if it defines that kind.
pub fn schema_in<'a>(crd: &'a Value, kind: &GroupVersionKind) -> Option<&'a Value> {
    let ((group, version), spec) = (kind.group_and_version(), &crd["spec"]);
    let defines_it = crd["kind"] == "CustomResourceDefinition"
        && spec["group"] == group
        && spec["names"]["kind"] == *kind.kind;
    let version =
        spec["versions"].as_array().filter(|_| defines_it)?.iter().find(|it| it["name"] == version)?;
    Some(&version["schema"]["openAPIV3Schema"])
}

fn complete_service(spec: &mut Value) {
    fill(spec, json!({"type": "ClusterIP", "sessionAffinity": "None"}));
    if let Some(spec) = spec.as_object_mut().filter(|it| it.get("sessionAffinity") == Some(&json!("None"))) {
        spec.remove("sessionAffinityConfig");
    }
    at(spec, "ports[]", |port| {
        let number = port["port"].clone();
        fill(port, json!({"protocol": "TCP", "targetPort": number}));
    });
    let kind = spec["type"].as_str().unwrap_or_default().to_owned();
    let is_external = ["NodePort", "LoadBalancer"].contains(&&*kind)
        || (kind == "ClusterIP" && spec.get("externalIPs").is_some());
    for (applies, defaults) in [
        (is_external, json!({"externalTrafficPolicy": "Cluster"})),
        (kind != "ExternalName", json!({"internalTrafficPolicy": "Cluster"})),
        (kind == "LoadBalancer", json!({"allocateLoadBalancerNodePorts": true})),
        (
            spec["sessionAffinity"] == "ClientIP",
            json!({"sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 10800}}}),
        ),
    ] {
        if applies {
            fill(spec, defaults);
        }
    }
}

fn complete_secret(secret: &mut Value) {
    fill(secret, json!({"type": "Opaque"}));
    let Some(Value::Object(texts)) = secret.as_object_mut().and_then(|it| it.shift_remove("stringData"))
    else {
        return;
    };
    let encoded = texts
        .iter()
        .map(|(key, text)| (key.clone(), BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into()));
    if !texts.is_empty() {
        fill(secret, json!({"data": {}}));
        secret["data"].as_object_mut().into_iter().for_each(|data| data.extend(encoded.clone()));
    }
}

fn complete_namespace(namespace: &mut Value) {
    let name = namespace["metadata"]["name"].clone();
    fill(namespace, json!({"metadata": {"labels": {NAMESPACE_NAME_LABEL: name}}}));
}

fn drop_zeros(value: &mut Value) {
    let has = |names: &str, key: &str| names.split(' ').any(|name| name == key);
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zeros),
        Value::Object(members) => members.retain(|key, member| {
            if !has(FREE_MAPS, key) {
                drop_zeros(member);
            }
            !(is_zero(member) && (member.is_null() || member.is_array() || has(DROPPED_IF_ZERO, key)))
        }),
        _ => {}
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => value.is_null() || *value == false || *value == 0 || *value == "",
    }
}

/// Adds each default that is missing, also inside maps. A null default adds nothing.
pub(crate) fn fill(target: &mut Value, defaults: Value) {
    let (Value::Object(members), Value::Object(defaults)) = (target, defaults) else { return };
    for (key, default) in defaults.into_iter().filter(|(_, default)| !default.is_null()) {
        let is_map = default.is_object();
        let member =
            members.entry(key).or_insert_with(|| if is_map { Map::new().into() } else { default.clone() });
        fill(member, default);
    }
}

/// Changes each map that is at `path`, in which `[]` stands for every item of a list.
fn at(value: &mut Value, path: &str, mut change: impl FnMut(&mut Value)) {
    fn visit(value: &mut Value, steps: &[&str], change: &mut dyn FnMut(&mut Value)) {
        let Some((step, rest)) = steps.split_first() else {
            if value.is_object() {
                change(value);
            }
            return;
        };
        match (value.get_mut(step.trim_end_matches("[]")), step.ends_with("[]")) {
            (Some(Value::Array(items)), true) => items.iter_mut().for_each(|item| visit(item, rest, change)),
            (Some(member), false) => visit(member, rest, change),
            _ => {}
        }
    }
    visit(value, &Vec::from_iter(path.split('.')), &mut change);
}
