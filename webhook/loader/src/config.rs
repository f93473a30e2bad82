//! The config file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};
use wasmgate_core::names::dns_label;
use wasmgate_core::{Chain, ClusterFacts, Exception, Inventory, Limits, Policy, PolicySpec};

use crate::PolicyFiles;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub file: Option<PathBuf>,
    pub cluster: ClusterFacts,
    /// No policy acts in these.
    pub exclude_namespaces: Vec<String>,
    pub policies: Vec<PolicySpec>,
    pub exceptions: Vec<Arc<Exception>>,
    /// What `--policies` adds, or a cluster's resources.
    pub policy_files: PolicyFiles,
    /// The file's contents.
    pub document: Value,
    /// Present if it is the config of a running webhook, which protects this namespace and some kinds.
    pub own_namespace: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Contents {
    cluster: Option<ClusterFacts>,
    exclude_namespaces: Option<Vec<String>>,
    policies: Option<Vec<PolicySpec>>,
    exceptions: Option<Vec<Map<String, Value>>>,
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
        let mut all = self.policy_files;
        all.replace_by(policy_files);
        Ok(Self { policy_files: all, ..self })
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
        let chain = Chain::new(policies, self.cluster.clone(), inventory).excluding(&self.exclude_namespaces);
        let chain =
            chain.with_exceptions(self.exceptions.iter().chain(&self.policy_files.exceptions).cloned());
        match &self.own_namespace {
            Some(namespace) => chain.protecting(namespace),
            None => chain,
        }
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
        if value.get("apiVersion").is_some() && value.get("kind").is_some() {
            bail!(
                "this is a manifest and no config file; `check`, `fix` and `audit` take it with --policies"
            );
        }
        warn_of_repeats(file, wasmgate_manifest::decode(&bytes)?.as_str());
        if value.get("policies").is_some_and(Value::is_null) {
            tracing::warn!(
                "{}: policies has no value, so none runs; leave the key out for the built-ins, or write []",
                file.display()
            );
        }
        Self::of_document(value, Some(file.to_owned()))
    }

    pub(crate) fn of_document(value: Value, file: Option<PathBuf>) -> Result<Self> {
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
        let mut exceptions: Vec<Arc<Exception>> = Vec::new();
        for (index, mut entry) in contents.exceptions.into_iter().flatten().enumerate() {
            let name =
                entry.remove("name").and_then(|name| Some(name.as_str()?.to_owned())).unwrap_or_default();
            if exceptions.iter().any(|other| other.name == name) {
                bail!("exceptions[{index}].name: {name:?} is the name of an earlier exception too");
            }
            let exception = Exception::new(&name, &entry.into());
            exceptions
                .push(exception.map_err(|cause| anyhow::anyhow!("exceptions[{index}]: {cause}"))?.into());
        }
        let cluster = contents.cluster.unwrap_or_default();
        Ok(Self {
            file,
            cluster,
            exclude_namespaces,
            policies,
            exceptions,
            document: value,
            ..Self::default()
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
