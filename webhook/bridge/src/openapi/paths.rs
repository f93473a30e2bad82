//! Operations. From these kubectl learns a resource's kind, its patch types, and that the server validates.

use serde_json::{Map, Value, json};

use super::{Edition, KIND_EXTENSION, V2_PREFIX, V3_PREFIX, kind_of, package};
use crate::catalog::Resource;
use crate::media::{JSON, PATCHES};

/// Pairs of an HTTP method and its `x-kubernetes-action`.
const ON_COLLECTION: &[(&str, &str)] = &[("get", "list"), ("post", "post"), ("delete", "deletecollection")];
const ON_OBJECT: &[(&str, &str)] =
    &[("get", "get"), ("put", "put"), ("patch", "patch"), ("delete", "delete")];

pub fn of(resources: &[&Resource], edition: Edition) -> Map<String, Value> {
    let mut paths = Map::new();
    for resource in resources {
        let Resource { old, plural, .. } = resource;
        let scope = if resource.is_namespaced() { "/namespaces/{namespace}" } else { "" };
        let collection = format!("/apis/{old}{scope}/{plural}");
        let mut routes =
            vec![(format!("{collection}/{{name}}"), ON_OBJECT), (collection.clone(), ON_COLLECTION)];
        if resource.is_namespaced() {
            routes.push((format!("/apis/{old}/{plural}"), &ON_COLLECTION[..1]));
        }
        if resource.subresources().contains(&"status") {
            routes.push((format!("{collection}/{{name}}/status"), &ON_OBJECT[..3]));
        }
        for (path, operations) in routes {
            let variables =
                ["namespace", "name"].into_iter().filter(|name| path.contains(&format!("{{{name}}}")));
            let mut item = json!({"parameters": variables.map(|name| parameter(name, "path", edition)).collect::<Value>()});
            for (method, action) in operations {
                item[method] = operation(resource, action, edition);
            }
            paths.insert(path, item);
        }
    }
    paths
}

fn operation(resource: &Resource, action: &str, edition: Edition) -> Value {
    let (options, bodies): (&[&str], &[&str]) = match action {
        "list" => (&["continue", "fieldSelector", "labelSelector", "limit", "resourceVersion", "watch"], &[]),
        "post" | "put" => (&["dryRun", "fieldManager", "fieldValidation"], &[JSON]),
        "patch" => (&["dryRun", "fieldManager", "fieldValidation", "force"], &PATCHES),
        "delete" => (&["dryRun", "propagationPolicy"], &[]),
        "deletecollection" => (&["dryRun", "fieldSelector", "labelSelector", "propagationPolicy"], &[]),
        _ => (&[], &[]),
    };
    let prefix = if edition == Edition::V2 { V2_PREFIX } else { V3_PREFIX };
    let suffix = if action == "list" { "List" } else { "" };
    let own = json!({"$ref": format!("{prefix}{}{}{suffix}", package(resource.old), resource.kind)});
    let schema_unless = |is_other: bool| if is_other { json!({"type": "object"}) } else { own.clone() };
    let (body, answer) = (schema_unless(action == "patch"), schema_unless(action.starts_with("delete")));
    let mut parameters: Vec<_> = options.iter().map(|name| parameter(name, "query", edition)).collect();
    let mut operation = json!({"x-kubernetes-action": action, KIND_EXTENSION: kind_of(resource, "")});
    if edition == Edition::V2 {
        operation["produces"] = json!([JSON]);
        operation["responses"] = json!({"200": {"description": "OK", "schema": answer}});
        if !bodies.is_empty() {
            operation["consumes"] = json!(bodies);
            parameters.push(json!({"name": "body", "in": "body", "required": true, "schema": body}));
        }
    } else {
        operation["responses"] = json!({"200": {"description": "OK", "content": {JSON: {"schema": answer}}}});
        if !bodies.is_empty() {
            let content: Value =
                bodies.iter().map(|media_type| (*media_type, json!({"schema": body}))).collect();
            operation["requestBody"] = json!({"required": true, "content": content});
        }
    }
    operation["parameters"] = parameters.into();
    operation
}

fn parameter(name: &str, place: &str, edition: Edition) -> Value {
    let type_name = match name {
        "force" | "watch" => "boolean",
        "limit" => "integer",
        _ => "string",
    };
    let mut parameter = json!({"name": name, "in": place, "required": place == "path"});
    match edition {
        Edition::V2 => parameter["type"] = type_name.into(),
        Edition::V3 => parameter["schema"] = json!({"type": type_name}),
    }
    parameter
}
