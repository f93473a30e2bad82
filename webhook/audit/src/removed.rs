//! Asks the built-in `legacy-apis` about manifests that tools have left in the cluster.

use std::sync::Arc;

use serde_json::{Value, json};
use wasmgate_cluster::ApiResource;
use wasmgate_core::{
    Chain, Inventory, KubeVersion, Policy, PolicySpec, RequestBuilder, ReviewError, Verdict,
};
use wasmgate_loader::{Config, Loader};

use crate::Error;

const NAME: &str = "legacy-apis";

/// Whether a policy's `module` is this built-in, whatever the policy's name and rules.
pub fn is_legacy_apis(module: &str) -> bool {
    module.strip_prefix(PolicySpec::BUILTIN_PREFIX) == Some(NAME)
}

pub struct RemovedApis(Chain);

impl RemovedApis {
    pub fn new(loader: &Loader, config: &Config, inventory: &Arc<Inventory>) -> Result<Self, Error> {
        let spec = PolicySpec::new(NAME, &format!("{}{NAME}", PolicySpec::BUILTIN_PREFIX));
        let config = Config {
            file: None,
            policies: vec![spec],
            policy_files: Default::default(),
            exceptions: Vec::new(),
            ..config.clone()
        }
        .with_room_for_builtins();
        let policies = loader.policies(&config).map_err(|error| Error::Load(error.into()))?;
        Ok(Self(Chain::new(policies, config.cluster, inventory.clone())))
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.0.policies()[0]
    }

    /// Whether the target release has a newer version of this kind, in which it will serve the stored objects.
    pub fn has_a_successor(&self, resource: &ApiResource) -> bool {
        let sample = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "sample"}});
        self.judge(&sample).is_ok_and(|verdict| verdict.is_edited())
    }

    /// The group and the plural are matched separately, because some resources moved to another group. Events and
    /// Leases are left out, because nobody applies them.
    pub fn had_an_old_version(&self, resource: &ApiResource) -> bool {
        let (group, plural) = (&resource.group, &resource.plural);
        let rules = &self.policy().matcher.spec.rules;
        !["events", "leases"].contains(&plural.as_str())
            && rules.iter().any(|rule| rule.api_groups.iter().any(|it| it == group))
            && rules.iter().any(|rule| rule.resources.contains(plural))
    }

    pub fn target(&self) -> Option<KubeVersion> {
        self.0.stated_facts().kube_version.or(self.0.inventory().observed_facts().kube_version)
    }

    pub fn judge(&self, manifest: &Value) -> Result<Verdict, ReviewError> {
        let mut verdict = self.0.admit(&RequestBuilder::create(manifest).build()?.of_a_manifest());
        // The cluster has taken this manifest, so it has the version switched on.
        verdict.findings.retain(|finding| finding.code.as_deref() != Some("opt-in-version"));
        Ok(verdict)
    }
}
