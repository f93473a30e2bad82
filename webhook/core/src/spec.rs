//! A policy as its user configures it, in the config file or in a WasmPolicy.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::matching::{MatchCondition, Rule, Selector};
use crate::{ExistingFaults, Lookup, Phase, Workloads};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicySpec {
    pub name: String,
    pub module: String,
    #[serde(default)]
    pub mode: Mode,
    pub failure_policy: Option<FailurePolicy>,
    pub settings: Option<Map<String, Value>>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub registry: Registry,
    // Each of the rest overrides the module's own.
    pub phase: Option<Phase>,
    pub rules: Option<Vec<Rule>>,
    pub exclude_rules: Option<Vec<Rule>>,
    pub namespace_selector: Option<Selector>,
    pub object_selector: Option<Selector>,
    pub match_conditions: Option<Vec<MatchCondition>>,
    pub lookups: Option<Vec<Lookup>>,
    pub existing_faults: Option<ExistingFaults>,
    pub workloads: Option<Workloads>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Monitor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema, Serialize)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

/// How to reach the registry of an `oci://` module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Registry {
    /// The PEM certificates of a private CA.
    pub ca_bundle: Option<String>,
    #[schemars(skip)]
    pub ca_file: Option<PathBuf>,
    /// Whether the registry is reached without TLS.
    pub plain_http: bool,
    /// A kubernetes.io/dockerconfigjson Secret in wasmgate's namespace.
    pub pull_secret: Option<String>,
}

/// The limits on one evaluation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Processor time in milliseconds. The default is 2000.
    #[serde(rename = "timeMs")]
    #[schemars(range(min = 1, max = Limits::MAX_TIME_MS))]
    pub time_ms: u32,
    /// The module's memory, and what the host holds for it. The default is 64.
    #[serde(rename = "memoryMiB")]
    #[schemars(range(min = 1, max = Limits::MAX_MEMORY_MIB))]
    pub memory_mib: u32,
}

impl PolicySpec {
    pub const BUILTIN_PREFIX: &str = "builtin:";
    /// The built-ins that run without a config, in their order. Only these fail open by default.
    pub const DEFAULT_BUILTINS: [&str; 4] =
        ["legacy-apis", "coredns-loop", "kubelet-resolv-conf", "cidr-placeholders"];

    /// Makes a spec in which everything else has its default.
    pub fn new(name: &str, module: &str) -> Self {
        Self { name: name.to_owned(), module: module.to_owned(), ..Self::default() }
    }

    /// A policy in monitor mode refuses nothing, so neither does its failure.
    pub fn effective_failure_policy(&self) -> FailurePolicy {
        match (self.mode, self.failure_policy) {
            (Mode::Monitor, _) => FailurePolicy::Ignore,
            (_, Some(stated)) => stated,
            (_, None) if self.is_a_default_builtin() => FailurePolicy::Ignore,
            (_, None) => FailurePolicy::Fail,
        }
    }

    pub(crate) fn has_stock_matching(&self) -> bool {
        self.is_a_default_builtin()
            && self.rules.is_none()
            && self.exclude_rules.is_none()
            && self.match_conditions.is_none()
    }

    pub fn is_a_default_builtin(&self) -> bool {
        self.module
            .strip_prefix(Self::BUILTIN_PREFIX)
            .is_some_and(|name| Self::DEFAULT_BUILTINS.contains(&name))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        check_name(&self.name)?;
        if !(1..=Limits::MAX_TIME_MS).contains(&self.limits.time_ms) {
            return Err(format!("limits.timeMs: must be from 1 to {}", Limits::MAX_TIME_MS));
        }
        if !(1..=Limits::MAX_MEMORY_MIB).contains(&self.limits.memory_mib) {
            return Err(format!("limits.memoryMiB: must be from 1 to {}", Limits::MAX_MEMORY_MIB));
        }
        Ok(())
    }
}

/// For the name of a policy or an exception.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
    if name.is_empty() || name.len() > 253 || !name.chars().all(allowed) {
        return Err(format!("name: {name:?} must be 1 to 253 letters, digits, `-`, `.` or `_`"));
    }
    Ok(())
}

impl FailurePolicy {
    /// What follows the phase in the path of a webhook.
    pub fn path_segment(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Ignore => "ignore",
        }
    }
}

impl Limits {
    /// This is less than the ten seconds that the API server waits for the webhook.
    pub const MAX_TIME_MS: u32 = 9000;
    pub const MAX_MEMORY_MIB: u32 = 1024;

    pub fn time(self) -> Duration {
        Duration::from_millis(self.time_ms.into())
    }

    pub fn memory_bytes(self) -> usize {
        self.memory_mib as usize * 1024 * 1024
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { time_ms: 2000, memory_mib: 64 }
    }
}
