//! What a module says about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Kind;
use crate::matching::{MatchCondition, Rule, Selector};

pub const ABI_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Description {
    pub abi: u32,
    pub name: String,
    pub summary: String,
    pub phase: Phase,
    pub rules: Vec<Rule>,
    pub exclude_rules: Vec<Rule>,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub match_conditions: Vec<MatchCondition>,
    /// Help for each setting.
    pub settings: Map<String, Value>,
    pub facts: Vec<Fact>,
    pub lookups: Vec<Kind>,
    pub existing_faults: ExistingFaults,
    pub node_files: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Mutating,
    #[default]
    Validating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Fact {
    #[serde(rename = "clusterDNS")]
    ClusterDns,
    #[serde(rename = "kubeVersion")]
    KubeVersion,
    #[serde(rename = "nodes")]
    Nodes,
}

/// What an UPDATE gets for a fault that the stored object already has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ExistingFaults {
    #[default]
    Deny,
    Warn,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mutating => "mutating",
            Self::Validating => "validating",
        }
    }

    /// The webhook path that runs this phase.
    pub fn route(self) -> &'static str {
        match self {
            Self::Mutating => "/mutate",
            Self::Validating => "/validate",
        }
    }
}

impl Description {
    pub fn from_value(value: &Value) -> Result<Self, String> {
        // The version comes first: a newer one may have keys that would make a poorer message.
        match value["abi"].as_u64() {
            Some(version) if version == u64::from(ABI_VERSION) => crate::from_value(value),
            Some(version) => {
                Err(format!("abi: the module needs version {version}, and this wasmgate has {ABI_VERSION}"))
            }
            None => Err(format!("abi: must be stated, as `abi: {ABI_VERSION}`")),
        }
    }
}
