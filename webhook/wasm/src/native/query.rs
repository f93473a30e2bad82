//! What a guest asks of its lookups.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use wasmgate_core::json::Document;
use wasmgate_core::{Budget, GroupVersionKind, Inventory, Listing, Lookup, ObjectName};
use wasmtime::{Error, Result, format_err};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
    key: Option<String>,
    #[serde(default)]
    value: Value,
}

impl Query {
    pub fn parse(json: &[u8], budget: &mut Budget) -> Result<Self> {
        wasmgate_core::from_value(&budget.parse("a lookup is malformed: it", json)?)
            .map_err(|error| format_err!("a lookup is malformed: {error}"))
    }

    pub fn is_for_one_object(&self) -> bool {
        self.name.is_some()
    }

    pub fn run(&self, declared: &[Lookup], inventory: &Inventory) -> Result<Arc<Listing>> {
        let lookup = Lookup::among(declared, &GroupVersionKind::new(&self.api_version, &self.kind));
        let (namespace, value) = (self.namespace.as_deref(), Document::from_value(&self.value)?);
        let found = inventory.read(lookup.map_err(Error::msg)?, |table| match (&self.name, &self.key) {
            (None, Some(key)) => table.find(key, value.root(), namespace),
            (None, None) if self.value.is_null() => Ok(table.list(namespace)),
            (Some(name), None) if self.value.is_null() => {
                let object = table.get(&ObjectName::new(namespace.unwrap_or_default(), name));
                Ok(Arc::new(object.into_iter().collect()))
            }
            _ => Err("a lookup is malformed: it may have a name, or a key and a value".to_owned()),
        });
        found.flatten().map_err(Error::msg)
    }
}
