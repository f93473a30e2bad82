//! Reads the definitions of the built-in kinds, and skips the rest: CRDs can make a document enormous.

use std::collections::HashMap;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// The cluster's own OpenAPI v2 document.
#[derive(Deserialize)]
pub struct BuiltIn {
    #[serde(deserialize_with = "only_built_in")]
    pub definitions: HashMap<String, Value>,
}

struct Filter;

fn only_built_in<'de, D: Deserializer<'de>>(input: D) -> Result<HashMap<String, Value>, D::Error> {
    input.deserialize_map(Filter)
}

impl<'de> Visitor<'de> for Filter {
    type Value = HashMap<String, Value>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map of definitions")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut kept = HashMap::new();
        while let Some(name) = map.next_key::<String>()? {
            if name.starts_with("io.k8s.api.") || name.starts_with("io.k8s.apimachinery.") {
                kept.insert(name, map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept)
    }
}
