//! Small documents in the forms that API servers publish. The end-to-end tests use the real ones.

mod fields;
mod kinds;
mod removal;

use serde_json::{Map, Value, json};
use wasmgate_schema::{Catalog, Lookup, Unknown};

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

fn to(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn list(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

/// A map with these strings and these other fields.
fn object(strings: &str, others: Value) -> Value {
    let mut fields: Map<_, _> =
        strings.split_whitespace().map(|name| (name.to_owned(), json!({"type": "string"}))).collect();
    fields.extend(others.as_object().cloned().unwrap_or_default());
    json!({"type": "object", "properties": fields})
}

fn kind(group: &str, name: &str, spec: Value) -> Value {
    let mut schema = object("apiVersion kind", json!({"metadata": to(META), "spec": spec}));
    schema["x-kubernetes-group-version-kind"] = json!([{"group": group, "version": "v1", "kind": name}]);
    schema
}

fn swagger() -> Value {
    let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let probe = object("periodSeconds", json!({"exec": object("command", json!({})), "httpGet": to("Any")}));
    let mut container = object(
        "name image imagePullPolicy",
        json!({
            "livenessProbe": probe,
            "resources": object("", json!({"limits": map})),
            "env": list(object("name", json!({"valueFrom": object("", json!({"fieldRef": to("Any")}))}))),
        }),
    );
    container["required"] = json!(["name"]);
    let projected = object("", json!({"sources": list(object("", json!({"secret": to("Any")})))}));
    let pod = object(
        "restartPolicy hostPID",
        json!({
            "containers": list(to("Container")),
            "initContainers": list(to("Container")),
            "nodeSelector": map,
            "securityContext": object("runAsUser", json!({})),
            "volumes": list(object("name", json!({"emptyDir": to("Any"), "projected": projected}))),
        }),
    );
    let set = json!({"selector": object("", json!({"matchLabels": map})), "metrics": list(object("type", json!({})))});
    json!({
        "swagger": "2.0",
        "info": {"title": "Kubernetes", "version": "v1.21.2"},
        "definitions": {
            META: object("name", json!({"labels": map})),
            "Any": {"type": "object"},
            "Container": container,
            "io.k8s.api.core.v1.Pod": kind("", "Pod", pod),
            "io.k8s.api.apps.v1.ReplicaSet": kind("apps", "ReplicaSet", object("", set)),
            "io.k8s.api.autoscaling.v1.Scale": kind("autoscaling", "Scale", to("Any")),
        },
    })
}

/// The same definitions as v3 writes them, where a reference stands in an `allOf`.
fn as_v3(swagger: &Value) -> Value {
    fn wrap(value: &Value) -> Value {
        match (value["$ref"].as_str(), value.as_object()) {
            (Some(name), _) => {
                json!({"allOf": [{"$ref": name.replace("definitions", "components/schemas")}]})
            }
            (_, Some(map)) => map.iter().map(|(key, inner)| (key.clone(), wrap(inner))).collect(),
            _ => value.clone(),
        }
    }
    json!({"openapi": "3.0.0", "components": {"schemas": wrap(&swagger["definitions"])}})
}

fn catalog_of(document: Value) -> Catalog {
    let mut catalog = Catalog::default();
    catalog.add_openapi(document);
    catalog
}

fn crd(schema: Value) -> Value {
    let versions = json!([
        {"name": "v1", "served": true, "schema": {"openAPIV3Schema": schema}},
        {"name": "v0", "served": false},
    ]);
    let spec = json!({"group": "example.com", "names": {"kind": "Widget"}, "versions": versions});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec})
}

fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
}

#[track_caller]
fn unknown(catalog: &Catalog, object: &Value) -> Vec<Unknown> {
    let text = |key| object[key].as_str().expect("a test's object has a type");
    match catalog.find(text("apiVersion"), text("kind")) {
        Lookup::Found(schema) => schema.unknown_fields(object),
        _ => panic!("no schema for {object}"),
    }
}

#[track_caller]
fn paths(catalog: &Catalog, object: &Value) -> Vec<String> {
    unknown(catalog, object).iter().map(|field| field.path.to_string()).collect()
}
