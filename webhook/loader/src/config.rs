//! The config file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use wasmgate_core::names::dns_label;
use wasmgate_core::{Chain, ClusterFacts, Inventory, Limits, Policy, PolicySpec};

use crate::PolicyFiles;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub file: Option<PathBuf>,
    pub cluster: ClusterFacts,
    /// No policy acts in these.
    pub exclude_namespaces: Vec<String>,
    pub policies: Vec<PolicySpec>,
    /// What `--policies` adds.
    pub policy_files: PolicyFiles,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Contents {
    cluster: Option<ClusterFacts>,
    exclude_namespaces: Option<Vec<String>>,
    policies: Option<Vec<PolicySpec>>,
}

impl Config {
    /// With no file, the built-ins run with their defaults.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            return Ok(Self { policies: built_ins(), ..Self::default() });
        };
        Self::parse(file).with_context(|| file.display().to_string())
    }

    /// Adds the policies in these files and folders of manifests.
    pub fn with_policy_files(self, paths: &[PathBuf]) -> Result<Self> {
        let policy_files = PolicyFiles::read(paths, false)?;
        policy_files.notes.iter().for_each(|note| tracing::warn!("{note}"));
        if let Some(taken) =
            policy_files.policies.iter().find(|it| self.policies.iter().any(|own| own.name == it.name))
        {
            bail!("{}: the config has a policy of this name too", taken.origin);
        }
        Ok(Self { policy_files, ..self })
    }

    /// For a command that no write waits on: a default built-in with the usual limits gets enough for any stored object.
    pub fn with_room_for_builtins(mut self) -> Self {
        for spec in &mut self.policies {
            if spec.is_a_default_builtin() && spec.limits == Limits::default() {
                spec.limits = Limits { time_ms: Limits::MAX_TIME_MS, memory_mib: 512 };
            }
        }
        self
    }

    pub fn chain(&self, policies: Vec<Arc<Policy>>, inventory: Arc<Inventory>) -> Chain {
        Chain::new(policies, self.cluster.clone(), inventory).excluding(&self.exclude_namespaces)
    }

    /// What module paths are relative to.
    pub fn folder(&self) -> &Path {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// Where to find a policy's entry, for a message.
    pub fn place_of(&self, index: usize) -> String {
        let file = self.file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default();
        format!("{file}policies[{index}] ({})", self.policies[index].name.escape_debug())
    }

    fn parse(file: &Path) -> Result<Self> {
        let bytes = std::fs::read(file)?;
        let value = read_one_document(&bytes)?;
        warn_of_repeats(file, wasmgate_manifest::decode(&bytes)?.as_str());
        if value.get("policies").is_some_and(Value::is_null) {
            tracing::warn!(
                "{}: policies has no value, so none runs; leave the key out for the built-ins, or write []",
                file.display()
            );
        }
        let contents: Contents = wasmgate_core::from_value(&value)?;
        let policies = match value.get("policies") {
            Some(_) => contents.policies.unwrap_or_default(),
            None => built_ins(),
        };
        for (index, policy) in policies.iter().enumerate() {
            if let Some(first) = policies[..index].iter().position(|other| other.name == policy.name) {
                bail!("policies[{index}].name: {:?} is the name of policies[{first}] too", policy.name);
            }
        }
        let exclude_namespaces = contents.exclude_namespaces.unwrap_or_default();
        for (index, name) in exclude_namespaces.iter().enumerate() {
            dns_label(name)
                .with_context(|| format!("excludeNamespaces[{index}]: {name:?} is not a namespace's name"))?;
        }
        let cluster = contents.cluster.unwrap_or_default();
        Ok(Self {
            file: Some(file.to_owned()),
            cluster,
            exclude_namespaces,
            policies,
            policy_files: PolicyFiles::default(),
        })
    }
}

/// An empty file is refused, since it is more often a write in progress than a wish.
pub fn read_one_document(bytes: &[u8]) -> Result<Value> {
    let mut documents = wasmgate_manifest::read_values(wasmgate_manifest::decode(bytes)?.as_str())?;
    match documents.len() {
        0 => bail!("it is empty"),
        1 => Ok(documents.remove(0)),
        count => bail!("it must hold one YAML document, not {count}"),
    }
}

/// Appending one config to another would otherwise drop the first one's policies without a word.
fn warn_of_repeats(file: &Path, text: &str) {
    for document in wasmgate_manifest::read_documents(text).flatten() {
        for (key, offset) in document.repeated_keys() {
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            tracing::warn!(
                "{}: line {line}: the key {key:?} is repeated, and only its last value counts",
                file.display()
            );
        }
    }
}

fn built_ins() -> Vec<PolicySpec> {
    let spec = |name| PolicySpec::new(name, &format!("{}{name}", PolicySpec::BUILTIN_PREFIX));
    PolicySpec::DEFAULT_BUILTINS.map(spec).into()
}
