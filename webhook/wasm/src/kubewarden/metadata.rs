//! What `kwctl annotate` stores in a module, as a wasmgate description.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use wasmgate_core::{ABI_VERSION, GroupVersionKind, Phase, from_value};

use crate::{LoadError, sections};

pub const SECTION: &str = "io.kubewarden.metadata";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub execution_mode: Option<String>,
    protocol_version: Option<String>,
    policy_type: Option<String>,
    rules: Vec<Value>,
    mutating: bool,
    context_aware_resources: Option<Vec<GroupVersionKind>>,
    annotations: Option<HashMap<String, String>>,
}

impl Metadata {
    /// A module without metadata is a validating policy with no rules.
    pub fn read(wasm: &[u8]) -> Result<Self, LoadError> {
        let Some(json) = sections::custom(wasm, SECTION) else { return Ok(Self::default()) };
        let metadata: Self = serde_json::from_slice(json)
            .map_err(|error| error.to_string())
            .and_then(|value| from_value(&value).map_err(|error| error.to_string()))
            .map_err(|cause| LoadError::NotAPolicy(format!("its {SECTION} is malformed: {cause}")))?;
        if metadata.policy_type.as_deref() == Some("raw") {
            return Err(LoadError::Lacking("raw requests (its policyType is raw)".to_owned()));
        }
        match metadata.protocol_version.as_deref() {
            None | Some("v1" | "Unknown") => Ok(metadata),
            Some(other) => Err(LoadError::Lacking(format!("version {other:?} of Kubewarden's protocol"))),
        }
    }

    pub fn description(&self) -> String {
        let annotation = |key: &str| {
            let text = self.annotations.as_ref()?.get(&format!("io.kubewarden.policy.{key}"))?;
            Some(text.trim())
        };
        json!({
            "abi": ABI_VERSION,
            "name": annotation("title").unwrap_or_default(),
            "summary": annotation("description").unwrap_or_default(),
            "phase": if self.mutating { Phase::Mutating } else { Phase::Validating },
            "rules": self.rules,
            "lookups": self.context_aware_resources.as_deref().unwrap_or_default(),
        })
        .to_string()
    }
}
