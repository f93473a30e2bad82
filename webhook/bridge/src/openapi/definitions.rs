//! Schemas of the old versions, made from those of the current ones.

use serde_json::{Map, Value, json};

use super::{BuiltIn, KIND_EXTENSION, V2_PREFIX, kind_of, old_shapes, package};
use crate::catalog::Resource;

/// Schemas by name, in the form of OpenAPI v2.
#[derive(Default)]
pub struct Definitions(Map<String, Value>);

/// A place in a schema. A value that the schema does not describe has no merge keys.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    definitions: &'a Definitions,
    node: &'a Value,
}

impl Definitions {
    /// Returns false if the cluster lacks the kind that this one converts to.
    pub fn add(&mut self, resource: &Resource, current: &BuiltIn) -> bool {
        let (old_package, new_package) = (package(resource.old), package(resource.current));
        let root = format!("{old_package}{}", resource.kind);
        let mut wanted = vec![format!("{root}List")];
        while let Some(name) = wanted.pop() {
            let source = current.definitions.get(&name.replace(&old_package, &new_package));
            let Some(source) = source.filter(|_| !self.0.contains_key(&name)) else { continue };
            let mut schema = source.clone();
            // A second definition of one of the cluster's own kinds would confuse its clients.
            json_patch::merge(&mut schema, &json!({KIND_EXTENSION: null}));
            if let Some(changes) =
                name.strip_prefix(&old_package).and_then(|name| old_shapes::of(resource.old, name))
            {
                json_patch::merge(&mut schema, &changes);
            }
            each_reference(&mut schema, &mut |reference| {
                *reference = reference.replace(&new_package, &old_package);
                wanted.push(reference.replace(V2_PREFIX, ""));
            });
            self.0.insert(name, schema);
        }
        for suffix in ["", "List"] {
            let Some(schema) = self.0.get_mut(&format!("{root}{suffix}")) else { return false };
            let usual = schema["description"].as_str().unwrap_or_default();
            let description = format!("{}. {usual}", resource.removal_notice());
            let changes = json!({KIND_EXTENSION: [kind_of(resource, suffix)], "description": description});
            json_patch::merge(schema, &changes);
        }
        true
    }

    pub fn schema_of(&self, resource: &Resource) -> Schema<'_> {
        let root = self.0.get(&format!("{}{}", package(resource.old), resource.kind));
        Schema { definitions: self, node: root.unwrap_or(&Value::Null) }
    }

    pub(super) fn used_by(&self, resources: &[&Resource]) -> Map<String, Value> {
        let mut wanted: Vec<_> =
            resources.iter().map(|it| format!("{}{}List", package(it.old), it.kind)).collect();
        let mut used = Map::new();
        while let Some(name) = wanted.pop() {
            if let Some(mut schema) = self.0.get(&name).filter(|_| !used.contains_key(&name)).cloned() {
                each_reference(&mut schema, &mut |reference| wanted.push(reference.replace(V2_PREFIX, "")));
                used.insert(name, schema);
            }
        }
        used
    }
}

impl<'a> Schema<'a> {
    pub fn field(self, key: &str) -> Self {
        let referred =
            self.node["$ref"].as_str().and_then(|it| self.definitions.0.get(it.strip_prefix(V2_PREFIX)?));
        Self { node: &referred.unwrap_or(self.node)["properties"][key], ..self }
    }

    pub fn items(self) -> Self {
        Self { node: &self.node["items"], ..self }
    }

    pub fn has_strategy(self, strategy: &str) -> bool {
        let strategies = self.node["x-kubernetes-patch-strategy"].as_str();
        strategies.is_some_and(|all| all.split(',').any(|it| it == strategy))
    }

    pub fn merge_key(self) -> Option<&'a str> {
        self.node["x-kubernetes-patch-merge-key"].as_str()
    }
}

fn each_reference(schema: &mut Value, visit: &mut impl FnMut(&mut String)) {
    for (key, member) in schema.as_object_mut().into_iter().flatten() {
        match member {
            Value::String(reference) if key == "$ref" => visit(reference),
            other => each_reference(other, visit),
        }
    }
}
