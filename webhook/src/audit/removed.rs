//! Asks the built-in `legacy-apis` about manifests that tools have left in the cluster.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use wasmgate_cluster::Collection;
use wasmgate_core::{
    Chain, ClusterFacts, Inventory, KubeVersion, Policy, PolicySpec, RequestBuilder, Verdict,
};

use wasmgate_loader::Config;
use wasmgate_loader::Loader;

const NAME: &str = "legacy-apis";

/// Whether a policy's `module` is this built-in, whatever the policy's name and rules.
pub fn is_legacy_apis(module: &str) -> bool {
    module.strip_prefix(PolicySpec::BUILTIN_PREFIX) == Some(NAME)
}

pub struct Removed(Chain);

impl Removed {
    pub fn new(loader: &Loader, stated: &ClusterFacts, inventory: &Arc<Inventory>) -> Result<Self> {
        let spec = PolicySpec::new(NAME, &format!("{}{NAME}", PolicySpec::BUILTIN_PREFIX));
        let config = Config { file: None, cluster: stated.clone(), policies: vec![spec] };
        Ok(Self(Chain::new(loader.policies(&config)?, config.cluster, inventory.clone())))
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.0.policies()[0]
    }

    /// Whether the target has a newer version of this kind, in which it will serve the stored objects.
    pub fn has_a_successor(&self, collection: &Collection) -> bool {
        let kind = &collection.kind;
        let sample =
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "sample"}});
        self.judge(&sample).is_ok_and(|verdict| verdict.is_edited())
    }

    /// By the plural alone, since some resources changed their group. Nobody applies an Event or a Lease.
    pub fn had_an_old_version(&self, collection: &Collection) -> bool {
        let (group, plural) = (collection.group(), &collection.resource.plural);
        let rules = &self.policy().matcher.spec.rules;
        !["events", "leases"].contains(&plural.as_str())
            && rules.iter().any(|rule| rule.api_groups.iter().any(|it| it == group))
            && rules.iter().any(|rule| rule.resources.contains(plural))
    }

    pub fn target(&self) -> Option<KubeVersion> {
        self.0.stated_facts().kube_version.or(self.0.inventory().observed_facts().kube_version)
    }

    pub fn judge(&self, manifest: &Value) -> Result<Verdict, String> {
        let review = RequestBuilder::create(manifest).build().map_err(|error| error.to_string())?;
        Ok(self.0.admit(&review))
    }
}
