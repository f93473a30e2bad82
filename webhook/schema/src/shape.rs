//! What a schema says about one place, with its references followed.

use serde_json::Value;

/// Types that read themselves from JSON. Old documents give them the fields of their Go structs.
const FREE_FORM: [&str; 2] = ["RawExtension", "JSON"];
/// A map in a CRD's `JSONSchemaPropsOrArray` is a `JSONSchemaProps`, which no document says.
const CRD_SCHEMA: &str = ".JSONSchemaProps";

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub schema: &'a Value,
    /// What `$ref` names. A CRD's own schema has none.
    pub definitions: Option<&'a Value>,
}

/// Every schema that applies to a place.
#[derive(Default)]
pub struct Shape<'a> {
    nodes: Vec<Node<'a>>,
    takes_anything: bool,
}

impl<'a> Shape<'a> {
    pub fn of(nodes: impl IntoIterator<Item = Node<'a>>) -> Self {
        let (mut shape, mut pending) = (Self::default(), Vec::from_iter(nodes));
        while let Some(node) = pending.pop() {
            if shape.nodes.iter().any(|seen| std::ptr::eq(seen.schema, node.schema)) {
                continue;
            }
            if let Some(reference) = node.schema["$ref"].as_str() {
                let target = node.follow(reference);
                shape.takes_anything |= target.is_none();
                pending.extend(target);
            }
            let parts = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| node.schema[key].as_array());
            pending.extend(parts.flatten().map(|schema| Node { schema, ..node }));
            shape.takes_anything |= node.schema["x-kubernetes-preserve-unknown-fields"] == true;
            shape.nodes.push(node);
        }
        shape
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        let lists = self.nodes.iter().filter_map(|node| node.schema["properties"].as_object());
        lists.flat_map(|properties| properties.keys().map(String::as_str))
    }

    pub fn has(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| node.schema["properties"].get(name).is_some())
    }

    /// A listed field, or else a map's value.
    pub fn field(&self, name: &str) -> Self {
        match self.has(name) {
            true => self.below(|schema| schema["properties"].get(name)),
            false => self.below(|schema| schema.get("additionalProperties")),
        }
    }

    pub fn item(&self) -> Self {
        let item = self.below(|schema| schema.get("items"));
        Self { takes_anything: item.takes_anything || self.takes_anything, ..item }
    }

    /// Whether a key that is not listed is refused or lost.
    pub fn is_closed(&self) -> bool {
        let is_map = |node: &Node| {
            node.schema.get("additionalProperties").is_some_and(|values| values != false)
                || node.schema.get("patternProperties").is_some()
        };
        // A bare `type: object` holds anything in a built-in kind, and nothing in a CRD.
        let is_pruned = |node: &Node| node.definitions.is_none() && node.schema["type"] == "object";
        !self.takes_anything
            && !self.nodes.iter().any(is_map)
            && (self.names().next().is_some() || self.nodes.iter().any(is_pruned))
    }

    pub fn is_embedded_resource(&self) -> bool {
        self.nodes.iter().any(|node| node.schema["x-kubernetes-embedded-resource"] == true)
    }

    /// The fields that must be given: required, and with no default beyond Go's zero value.
    pub fn required(&self) -> impl Iterator<Item = &'a str> {
        self.nodes.iter().flat_map(|node| {
            let (schema, is_crd) = (node.schema, node.definitions.is_none());
            // A branch of `oneOf` has no type, and what it requires is only one of the choices.
            let names = schema["required"].as_array().filter(|_| schema["type"] == "object");
            names.into_iter().flatten().filter_map(Value::as_str).filter(move |name| {
                schema["properties"][name].get("default").is_none_or(|default| !is_crd && is_zero(default))
            })
        })
    }

    fn below(&self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        Self::of(self.nodes.iter().filter_map(|node| Some(Node { schema: pick(node.schema)?, ..*node })))
    }
}

impl Node<'_> {
    fn follow(self, reference: &str) -> Option<Self> {
        let name = reference.rsplit('/').next()?;
        let name = name.find(CRD_SCHEMA).map_or(name, |at| &name[..at + CRD_SCHEMA.len()]);
        let is_free_form = FREE_FORM.contains(&name.rsplit('.').next()?);
        Some(Self { schema: self.definitions?.get(name).filter(|_| !is_free_form)?, ..self })
    }
}

fn is_zero(value: &Value) -> bool {
    value == "" || value == 0 || value == false || value.as_object().is_some_and(|map| map.is_empty())
}
