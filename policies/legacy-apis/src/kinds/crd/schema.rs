//! Makes a v1beta1 schema structural, as v1 requires, without changing what it accepts or prunes.

use wasmgate_sdk::{Map, Node, Value, json};

use crate::conversion::Conversion;
use crate::draft::Draft;

pub const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const UNSUPPORTED: [&str; 6] =
    ["$ref", "additionalItems", "definitions", "dependencies", "id", "patternProperties"];
const ONLY_OUTSIDE_BRANCHES: [&str; 6] =
    ["additionalProperties", "default", "description", "nullable", "title", "type"];

pub fn make_structural(root: &mut Draft, keeps_unknown: bool, conversion: &mut Conversion) {
    if !matches!(root.text("type"), "" | "object") {
        conversion.invalid(root.input.get("type"), "a custom resource is an object; write type: object");
    }
    if root.input.get("additionalProperties").is_object() {
        let message = "v1 forbids this at the root; list the fields under properties";
        conversion.invalid(root.input.get("additionalProperties"), message);
    }
    if let Some(mut metadata) = root.child("properties.metadata") {
        restrict_metadata(&mut metadata, conversion);
    }
    for branch in branches(root.input) {
        require_outside(branch, root.get("properties"), conversion);
    }
    Walk { keeps_unknown, conversion }.visit(root, true);
}

struct Walk<'a> {
    keeps_unknown: bool,
    conversion: &'a mut Conversion,
}

impl Walk<'_> {
    fn visit(&mut self, schema: &mut Draft, is_root: bool) {
        let is_resource = is_root || schema.input.get(EMBEDDED).is_true();
        if is_resource {
            schema.put_if_missing("type", "object");
        }
        self.check_keywords(schema);
        self.open(schema);

        for key in ["items", "additionalProperties"] {
            if let Some(mut inner) = schema.child(key) {
                self.visit(&mut inner, false);
            }
        }
        let Some(properties) = schema.child("properties") else { return };
        for (input, (name, property)) in properties.input.children().zip(properties.fields.iter_mut()) {
            if property.is_null() {
                *property = Value::Object(Map::new());
            }
            let Some(fields) = property.as_object_mut() else { continue };
            let mut property = Draft { input, fields };
            // The API server knows these three itself, and never prunes them.
            match name.as_str() {
                "apiVersion" | "kind" if is_resource => property.put_if_missing("type", "string"),
                "metadata" if is_resource => property.put_if_missing("type", "object"),
                _ => {}
            }
            if !(is_root && name == "metadata") {
                self.visit(&mut property, false);
            }
        }
    }

    fn check_keywords(&mut self, schema: &mut Draft) {
        for key in UNSUPPORTED.into_iter().filter(|key| schema.has(key)) {
            self.conversion
                .invalid(schema.input.get(key), "Kubernetes does not support this keyword; write it out");
        }
        if schema.input.get("items").is_array() {
            self.conversion
                .invalid(schema.input.get("items"), "v1 takes one schema for all items; merge these");
        }
        let union = ["anyOf", "oneOf"].into_iter().find(|key| schema.get(key).is_some_and(is_int_or_string));
        let is_marked = schema.input.get(INT_OR_STRING).is_true();
        if let Some(key) = union.filter(|_| !schema.has("type")) {
            schema.relocate(key, "anyOf");
            schema.put("anyOf", int_or_string());
            schema.put(INT_OR_STRING, true);
            if !is_marked {
                self.conversion
                    .warn(schema.input.get(key), format!("v1 needs {INT_OR_STRING} here; it was added"));
            }
        } else if !is_marked {
            branches(schema.input).for_each(|branch| check_branch(branch, self.conversion));
        }
    }

    /// Preserves the fields that the schema does not describe. The marker applies to one level, so each level needs
    /// it.
    fn open(&mut self, schema: &mut Draft) {
        let is_untyped = schema.text("type").is_empty() && !schema.has(INT_OR_STRING);
        let lacks_items = schema.text("type") == "array" && !schema.has("items");
        if !self.keeps_unknown {
            if lacks_items || (is_untyped && !schema.has(KEEP_UNKNOWN)) {
                self.conversion
                    .invalid(schema.input, "v1 needs a type for every field and list item; add it");
            }
            return;
        }
        if lacks_items {
            schema.put("items", Map::new());
        }
        // This would admit any key, but prune everything under it.
        if schema.input.get("additionalProperties").is_true() {
            schema.take("additionalProperties");
        }
        if is_untyped || (schema.text("type") == "object" && !schema.has("additionalProperties")) {
            schema.put(KEEP_UNKNOWN, true);
        }
    }
}

fn restrict_metadata(metadata: &mut Draft, conversion: &mut Conversion) {
    const MESSAGE: &str = "v1 lets a schema restrict only name and generateName in metadata; remove this";
    for keyword in metadata.input.children() {
        match keyword.key().as_str() {
            "type" => {}
            "properties" => {
                let mut has_descriptions = false;
                for field in keyword.children() {
                    match field.key().as_str() {
                        name @ ("name" | "generateName") => {
                            metadata.put_if_missing(&format!("properties.{name}.type"), "string");
                        }
                        _ if only_describes(field) => has_descriptions = true,
                        _ => conversion.invalid(field, MESSAGE),
                    }
                }
                if let Some(properties) = metadata.child("properties").filter(|_| has_descriptions) {
                    properties.fields.retain(|name, _| name == "name" || name == "generateName");
                    conversion
                        .warn(keyword, "v1 forbids a description of the standard fields; it was removed");
                }
            }
            key @ ("description" | "title" | KEEP_UNKNOWN) => {
                metadata.take(key);
                conversion
                    .warn(keyword, "v1 forbids this on metadata, where it has no effect; it was removed");
            }
            _ => conversion.invalid(keyword, MESSAGE),
        }
    }
}

/// Old generators copied the whole schema of ObjectMeta, which the API server enforces by itself.
fn only_describes(field: Node) -> bool {
    let is_free_form = matches!(field.key().as_str(), "labels" | "annotations");
    field.children().all(|keyword| match keyword.key().as_str() {
        "type" | "description" | "format" => true,
        "additionalProperties" => keyword.is_true() || (keyword.is_object() && only_describes(keyword)),
        "items" | "properties" | "required" => !is_free_form,
        _ => false,
    })
}

fn int_or_string() -> Value {
    json!([{"type": "integer"}, {"type": "string"}])
}

fn is_int_or_string(union: &Value) -> bool {
    *union == int_or_string() || *union == json!([{"type": "string"}, {"type": "integer"}])
}

fn branches(schema: Node) -> impl Iterator<Item = Node> {
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(move |key| schema.get(key).children());
    lists.chain(Some(schema.get("not")).filter(|branch| branch.exists()))
}

/// A branch may only restrict values. Moving its types out would change what the schema accepts.
fn check_branch(branch: Node, conversion: &mut Conversion) {
    let is_structure = |keyword: &Node| {
        let key = keyword.key();
        ONLY_OUTSIDE_BRANCHES.contains(&key.as_str())
            || [KEEP_UNKNOWN, INT_OR_STRING, EMBEDDED].contains(&key.as_str())
    };
    if let Some(keyword) = branch.children().find(is_structure) {
        return conversion
            .invalid(keyword, "v1 forbids this inside allOf, anyOf, oneOf and not; state it outside");
    }
    let items = Some(branch.get("items")).filter(|items| items.exists());
    for inner in branch.get("properties").children().chain(items).chain(branches(branch)) {
        check_branch(inner, conversion);
    }
}

/// The API server asks this only of the branches at the root.
fn require_outside(branch: Node, outside: Option<&Value>, conversion: &mut Conversion) {
    for field in branch.get("properties").children() {
        match outside.and_then(|properties| properties.get(field.key())) {
            Some(declared) => require_outside(field, declared.get("properties"), conversion),
            None => conversion
                .invalid(field, "v1 needs this field under properties outside the branch too; add it"),
        }
    }
    branches(branch).for_each(|inner| require_outside(inner, outside, conversion));
}
