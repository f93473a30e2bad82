//! OpenAPI for the old versions. The schemas are the cluster's own, so they know every field that it does.

mod built_in;
mod definitions;
mod old_shapes;
mod paths;

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};
use wasmgate_core::kinds::group_and_version;

use crate::catalog::{self, Resource};
pub use built_in::BuiltIn;
pub use definitions::{Definitions, Schema};

const V2_PREFIX: &str = "#/definitions/";
const V3_PREFIX: &str = "#/components/schemas/";
const KIND_EXTENSION: &str = "x-kubernetes-group-version-kind";

#[derive(Clone, Copy, PartialEq)]
enum Edition {
    V2,
    V3,
}

/// Returns each document with the URL path that serves it.
pub fn documents(resources: &[&'static Resource], definitions: &Definitions) -> Vec<(String, Value)> {
    let info = json!({"title": "wasmgate bridge", "version": env!("CARGO_PKG_VERSION")});
    let v2 = json!({
        "swagger": "2.0", "info": info,
        "paths": paths::of(resources, Edition::V2), "definitions": definitions.used_by(resources),
    });
    let mut documents = vec![("/openapi/v2".to_owned(), v2)];
    let mut index = Map::new();
    for version in catalog::versions(resources) {
        let own: Vec<_> = resources.iter().copied().filter(|resource| resource.old == version).collect();
        let schemas = definitions.used_by(&own).into_iter().map(|(name, schema)| {
            let schema = to_v3(&name, schema);
            (name, schema)
        });
        let document = json!({
            "openapi": "3.0.0", "info": info,
            "paths": paths::of(&own, Edition::V3), "components": {"schemas": schemas.collect::<Map<_, _>>()},
        });
        let mut hasher = DefaultHasher::new();
        document.to_string().hash(&mut hasher);
        let path = format!("/openapi/v3/apis/{version}");
        let url = format!("{path}?hash={:016X}", hasher.finish());
        index.insert(format!("apis/{version}"), json!({"serverRelativeURL": url}));
        documents.push((path, document));
    }
    documents.push(("/openapi/v3".to_owned(), json!({"paths": index})));
    documents
}

fn to_v3(name: &str, mut schema: Value) -> Value {
    let number = match name.rsplit('.').next() {
        Some("IntOrString") => "integer",
        Some("Quantity") => "number",
        _ => {
            move_references(&mut schema);
            return schema;
        }
    };
    json_patch::merge(&mut schema, &json!({"type": null, "oneOf": [{"type": number}, {"type": "string"}]}));
    schema
}

/// OpenAPI v3 allows no other key, such as a description, beside a `$ref`.
fn move_references(schema: &mut Value) {
    let Value::Object(members) = schema else { return };
    members.values_mut().for_each(move_references);
    if let Some(Value::String(reference)) = members.shift_remove("$ref") {
        members.insert("allOf".to_owned(), json!([{"$ref": reference.replace(V2_PREFIX, V3_PREFIX)}]));
    }
}

fn kind_of(resource: &Resource, suffix: &str) -> Value {
    let (group, version) = group_and_version(resource.old);
    json!({"group": group, "kind": format!("{}{suffix}", resource.kind), "version": version})
}

/// What the names of a version's definitions start with: `io.k8s.api.networking.v1.`
fn package(api_version: &str) -> String {
    let (group, version) = group_and_version(api_version);
    format!("io.k8s.api.{}.{version}.", group.trim_end_matches(".k8s.io"))
}
