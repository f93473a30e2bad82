//! From a WasmPolicy to a policy that can run, and its place among the others.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::json;
use tokio::sync::Semaphore;
use wasmgate_cluster::{CONFIG_MAP_PREFIX, Cluster, PolicyResource, WasmPolicySpec};
use wasmgate_core::names::is_dns_subdomain;
use wasmgate_core::{ClusterFacts, Description, Facts, Module, Policy, PolicyError, PolicySpec, from_value};

use crate::oci::Access;
use crate::{Loader, Source};

/// Each check of settings takes a thread and an instance, and hundreds of policies may arrive at once.
static SETTINGS_CHECKS: Semaphore = Semaphore::const_new(4);
const MATCHING_KEYS: [&str; 10] = [
    "module",
    "mode",
    "failurePolicy",
    "phase",
    "rules",
    "excludeRules",
    "namespaceSelector",
    "objectSelector",
    "matchConditions",
    "workloads",
];

#[derive(Clone)]
pub struct ResourceLoader {
    pub loader: Arc<Loader>,
    pub cluster: Cluster,
    /// Where pull Secrets are.
    pub own_namespace: String,
    pub stated_facts: ClusterFacts,
}

#[derive(Clone)]
pub struct LoadedPolicy {
    pub policy: Arc<Policy>,
    pub digest: String,
    /// For `status.lastMatch`.
    pub last_match: Arc<str>,
}

pub struct LoadFailure {
    /// For the `Ready` condition.
    pub reason: &'static str,
    pub cause: String,
    /// Whether the same version might load later.
    pub is_transient: bool,
    /// Fails what the policy is known to match.
    pub stand_in: Option<Arc<Policy>>,
}

/// The order in which policies run. The config file's come first among those of order 0, and keep their
/// names. `resources` are by name, each with its order.
pub fn in_order(
    from_config: &[Arc<Policy>],
    resources: impl IntoIterator<Item = (i64, Arc<Policy>)>,
) -> Vec<Arc<Policy>> {
    let resources = resources.into_iter().filter(|(_, it)| from_config.iter().all(|own| own.name != it.name));
    let mut ordered: Vec<_> = from_config.iter().map(|policy| (0, policy.clone())).chain(resources).collect();
    ordered.sort_by_key(|(order, _)| *order);
    ordered.into_iter().map(|(_, policy)| policy).collect()
}

impl ResourceLoader {
    pub async fn load(&self, resource: &PolicyResource) -> Result<LoadedPolicy, LoadFailure> {
        let failure = |reason, cause: String, spec: &PolicySpec, module: Option<&Module>| {
            let stand_in = stand_in(spec, module, resource, &cause).map(Arc::new);
            let is_transient = module.is_none() && Source::of(spec, Path::new("")).is_remote();
            LoadFailure { reason, cause, is_transient, stand_in }
        };
        let spec = read_spec(resource)
            .map_err(|cause| failure("InvalidSpec", cause, &matching_spec(resource), None))?;
        let module = self.module(&spec, resource).await;
        let module =
            module.map_err(|error| failure("BadModule", format!("module: {error:#}"), &spec, None))?;
        let (_turn, facts) = (SETTINGS_CHECKS.acquire().await, Facts::new(self.stated_facts.clone()));
        let policy =
            tokio::task::block_in_place(|| Policy::new(&spec, &module, &facts)).map_err(|error| {
                let reason = match error {
                    PolicyError::Settings(_) => "BadSettings",
                    PolicyError::Spec(_) => "InvalidSpec",
                };
                failure(reason, error.to_string(), &spec, Some(&module))
            })?;
        let mut matching = json!(policy.matcher.spec);
        matching["phase"] = json!(policy.phase);
        let last_match = matching.to_string().into();
        Ok(LoadedPolicy { policy: Arc::new(policy), digest: module.digest, last_match })
    }

    async fn module(&self, spec: &PolicySpec, resource: &PolicyResource) -> Result<Module> {
        let docker_config = self.login(spec).await.context("registry.pullSecret")?;
        let access = Access { docker_config, ..Access::anonymous(&spec.registry)? };
        let (loader, module, stored) = (self.loader.clone(), spec.module.clone(), resource.module.clone());
        let load = move || match (stored, Source::parse(&module, Path::new(""))) {
            (Some(bytes), _) => Ok(loader.compile_pinned(&bytes.map_err(|cause| anyhow!(cause))?, &module)?),
            (None, Source::Oci(reference, _)) => Ok(loader.pull(reference, &access)?),
            (None, builtin @ Source::Builtin(_)) => Ok(loader.module(&builtin)?),
            // Whoever can write a WasmPolicy should not get to read this pod's files.
            (None, Source::File(_)) => {
                bail!("expected builtin:NAME, {CONFIG_MAP_PREFIX}NAMESPACE/NAME/KEY or oci://REFERENCE")
            }
        };
        tokio::task::spawn_blocking(load).await.context("loading it panicked")?
    }

    /// The Docker config in the policy's pull Secret, if it names one.
    async fn login(&self, spec: &PolicySpec) -> Result<Option<Vec<u8>>> {
        let Some(name) = &spec.registry.pull_secret else { return Ok(None) };
        let api = Api::<Secret>::namespaced(self.cluster.client(), &self.own_namespace);
        let secret = if is_dns_subdomain(name) { self.cluster.send(api.get_opt(name)).await? } else { None };
        let config = secret.and_then(|secret| secret.data?.remove(".dockerconfigjson"));
        let missing = || format!("{} has no dockerconfigjson Secret {name:?}", self.own_namespace);
        Ok(Some(config.with_context(missing)?.0))
    }
}

fn read_spec(resource: &PolicyResource) -> Result<PolicySpec, String> {
    let spec = from_value::<WasmPolicySpec>(&resource.spec)
        .map_err(|error| error.to_string())?
        .named(&resource.name);
    match spec.registry.ca_file {
        Some(_) => Err("registry.caFile: a WasmPolicy takes registry.caBundle".to_owned()),
        None => Ok(spec),
    }
}

/// For a spec that does not parse. What it matches still counts, if the fault is elsewhere.
fn matching_spec(resource: &PolicyResource) -> PolicySpec {
    let mut members = resource.spec.as_object().cloned().unwrap_or_default();
    members.retain(|key, _| MATCHING_KEYS.contains(&key.as_str()));
    from_value::<WasmPolicySpec>(&members.into())
        .map_or_else(|_| bare_spec(resource), |it| it.named(&resource.name))
}

/// What can be told from any spec.
fn bare_spec(resource: &PolicyResource) -> PolicySpec {
    PolicySpec {
        mode: from_value(&resource.spec["mode"]).unwrap_or_default(),
        failure_policy: from_value(&resource.spec["failurePolicy"]).unwrap_or_default(),
        ..PolicySpec::new(&resource.name, resource.spec["module"].as_str().unwrap_or_default())
    }
}

/// The rules come from the spec, else from the module, else from the last version that loaded anywhere.
fn stand_in(
    spec: &PolicySpec,
    module: Option<&Module>,
    resource: &PolicyResource,
    cause: &str,
) -> Option<Policy> {
    let remembered = || serde_json::from_str::<Description>(resource.status.last_match.as_ref()?).ok();
    let description = module.map(|module| module.description.clone()).or_else(remembered).unwrap_or_default();
    // A spec whose own matching is at fault falls back on what the policy is known to have matched.
    let fallback = || Policy::broken(&bare_spec(resource), remembered()?, cause).ok();
    let policy = Policy::broken(spec, description, cause).ok().or_else(fallback);
    policy.filter(|policy| !policy.matcher.spec.rules.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_that_does_not_parse_still_fails_what_it_matches() {
        let rules = json!([{"operations": ["CREATE"], "apiGroups": [""], "resources": ["pods"]}]);
        let lookups = json!([{"apiVersion": "v1", "kind": "Pod", "fields": ["a[0]"]}]);
        let spec = json!({"module": "builtin:cel", "rules": rules, "lookups": lookups});
        let resource = PolicyResource::new(json!({"metadata": {"name": "p"}, "spec": spec}));
        let cause = read_spec(&resource).unwrap_err();
        let policy = stand_in(&matching_spec(&resource), None, &resource, &cause).unwrap();
        assert_eq!(json!(policy.matcher.spec)["rules"][0]["resources"], json!(["pods"]));
    }
}
