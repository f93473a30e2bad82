//! One attempt to turn a WasmPolicy into a policy.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use tokio::sync::watch;
use wasmgate_cluster::{CONFIG_MAP_PREFIX, Cluster, PolicyResource};
use wasmgate_core::{Chain, Description, Facts, Module, Policy, PolicyError, PolicySpec, from_value};
use wasmgate_loader::oci::{self, Access};
use wasmgate_loader::{Loader, Source};

#[derive(Clone)]
pub struct ResourceLoader {
    pub loader: Arc<Loader>,
    pub cluster: Cluster,
    pub own_namespace: String,
    pub chain: watch::Receiver<Arc<Chain>>,
}

pub enum Attempt {
    Loaded { policy: Arc<Policy>, digest: String },
    Failed(Failure),
}

pub struct Failure {
    pub reason: &'static str,
    pub cause: String,
    /// Whether the same version might load later.
    pub may_pass: bool,
    /// Fails what the policy is known to match.
    pub stand_in: Option<Arc<Policy>>,
}

impl ResourceLoader {
    pub async fn load(&self, name: &str, resource: &PolicyResource) -> Attempt {
        let failed = |reason, cause: String, spec: &PolicySpec, module: Option<&Module>| {
            let stand_in = stand_in(spec, module, resource, &cause).map(Arc::new);
            let may_pass = module.is_none() && spec.module.starts_with(oci::PREFIX);
            Attempt::Failed(Failure { reason, cause, may_pass, stand_in })
        };
        let spec = match read_spec(name, resource) {
            Ok(spec) => spec,
            Err(cause) => return failed("InvalidSpec", cause, &bare_spec(name, resource), None),
        };
        let module = match self.module(&spec, resource).await {
            Ok(module) => module,
            Err(error) => return failed("BadModule", format!("module: {error:#}"), &spec, None),
        };
        let facts = Facts::new(self.chain.borrow().stated_facts().clone());
        match tokio::task::block_in_place(|| Policy::new(&spec, &module, &facts)) {
            Ok(policy) => Attempt::Loaded { policy: Arc::new(policy), digest: module.digest },
            Err(cause @ PolicyError::Settings(_)) => {
                failed("BadSettings", cause.to_string(), &spec, Some(&module))
            }
            Err(cause) => failed("InvalidSpec", cause.to_string(), &spec, Some(&module)),
        }
    }

    async fn module(&self, spec: &PolicySpec, resource: &PolicyResource) -> Result<Module> {
        let access = Access { docker_config: self.login(spec).await?, ..Access::anonymous(&spec.registry)? };
        let (loader, module, stored) = (self.loader.clone(), spec.module.clone(), resource.module.clone());
        let load = move || match (stored, Source::parse(&module, Path::new(""))) {
            (Some(bytes), _) => Ok(loader.compile(&bytes.map_err(|cause| anyhow!(cause))?)?),
            (None, Source::Oci(reference, _)) => Ok(loader.pull(reference, &access)?),
            (None, builtin @ Source::Builtin(_)) => Ok(loader.module(&builtin)?),
            // Whoever can write a WasmPolicy should not get to read this pod's files.
            (None, Source::File(_)) => {
                bail!("expected builtin:NAME, {CONFIG_MAP_PREFIX}NAMESPACE/NAME/KEY or oci://REFERENCE")
            }
        };
        tokio::task::spawn_blocking(load).await.context("loading it panicked")?
    }

    async fn login(&self, spec: &PolicySpec) -> Result<Option<Vec<u8>>> {
        let Some(name) = &spec.registry.pull_secret else { return Ok(None) };
        let found =
            self.cluster.pull_secret(&self.own_namespace, name).await.context("registry.pullSecret")?;
        let missing =
            || format!("registry.pullSecret: {} has no dockerconfigjson Secret {name:?}", self.own_namespace);
        found.with_context(missing).map(Some)
    }
}

fn read_spec(name: &str, resource: &PolicyResource) -> Result<PolicySpec, String> {
    let mut spec = resource.spec.as_object().cloned().unwrap_or_default();
    spec.remove("order");
    spec.insert("name".to_owned(), json!(name));
    let spec: PolicySpec = from_value(&spec.into()).map_err(|error| error.to_string())?;
    match spec.registry.ca_file {
        Some(_) => Err("registry.caFile: a WasmPolicy takes registry.caBundle".to_owned()),
        None => Ok(spec),
    }
}

/// What can still be told from a spec that does not parse.
fn bare_spec(name: &str, resource: &PolicyResource) -> PolicySpec {
    PolicySpec {
        mode: from_value(&resource.spec["mode"]).unwrap_or_default(),
        failure_policy: from_value(&resource.spec["failurePolicy"]).unwrap_or_default(),
        ..PolicySpec::new(name, resource.spec["module"].as_str().unwrap_or_default())
    }
}

/// The rules come from the spec, else from the module, else from the last version that loaded anywhere.
fn stand_in(
    spec: &PolicySpec,
    module: Option<&Module>,
    resource: &PolicyResource,
    cause: &str,
) -> Option<Policy> {
    let remembered = || serde_json::from_str::<Description>(resource.status["lastMatch"].as_str()?).ok();
    let description = module.map(|module| module.description.clone()).or_else(remembered).unwrap_or_default();
    // A spec whose own matching is at fault falls back on what the policy is known to have matched.
    let fallback = || Policy::broken(&bare_spec(&spec.name, resource), remembered()?, cause).ok();
    let policy = Policy::broken(spec, description, cause).ok().or_else(fallback);
    policy.filter(|policy| !policy.matcher.spec.rules.is_empty())
}
