//! What a module says about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::matching::{MatchCondition, Rule, Selector};
use crate::{DecodeError, Lookup, Report, Step, Workloads};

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
    pub lookups: Vec<Lookup>,
    pub existing_faults: ExistingFaults,
    #[serde(skip_serializing_if = "Workloads::is_off")]
    pub workloads: Workloads,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub code_aliases: Vec<CodeAlias>,
    pub node_files: bool,
    /// Whether `check` and `fix` show it every manifest, and not only those that its rules take.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_manifests: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Mutating,
    #[default]
    Validating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fact {
    #[serde(rename = "clusterDNS")]
    ClusterDns,
    KubeVersion,
    Nodes,
}

/// Says how an UPDATE is answered when the stored object already has the same fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ExistingFaults {
    #[default]
    Deny,
    Warn,
}

/// An exception for `alias` also waives a finding that has `code`, and `field` in its path.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CodeAlias {
    pub alias: String,
    pub code: String,
    pub field: String,
}

#[derive(Debug, thiserror::Error)]
pub enum DescriptionError {
    #[error("abi: must be stated, as `abi: {ABI_VERSION}`")]
    NoAbi,
    #[error("abi: the module needs version {0}, and this wasmgate has {ABI_VERSION}")]
    OtherAbi(u64),
    #[error(transparent)]
    Decode(#[from] DecodeError),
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

impl CodeAlias {
    pub(crate) fn fits(&self, report: &Report) -> bool {
        report.code.as_ref() == Some(&self.code) && report.path.0.contains(&Step::Key(self.field.clone()))
    }
}

impl Description {
    pub fn from_value(value: &Value) -> Result<Self, DescriptionError> {
        // The version is checked first, because a newer module would otherwise fail on an unknown key.
        match value["abi"].as_u64().ok_or(DescriptionError::NoAbi)? {
            version if version == u64::from(ABI_VERSION) => Ok(crate::from_value(value)?),
            version => Err(DescriptionError::OtherAbi(version)),
        }
    }
}
