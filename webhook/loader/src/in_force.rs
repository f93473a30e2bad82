//! What a cluster enforces: the config that its replicas have published, its WasmPolicies and its exceptions.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmgate_cluster::{CONFIG_IN_FORCE, Cluster, NAME, Target, WasmPolicyException, api_resource};
use wasmgate_core::ObjectName;

use crate::{Config, PolicyManifest};

/// All annotations of an object share 256 KiB.
const MAX_PUBLISHED_BYTES: usize = 100 << 10;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Published {
    /// What the paths of its modules are relative to.
    file: Option<PathBuf>,
    own_namespace: String,
    /// Absent if it is too large.
    config: Option<Value>,
}

impl Config {
    /// The text that [`Self::in_force`] reads.
    pub fn published(&self, own_namespace: &str) -> String {
        let config = if self.document.is_null() { json!({}) } else { self.document.clone() };
        let file = self
            .file
            .as_deref()
            .and_then(|file| std::path::absolute(file).ok())
            .filter(|it| it.to_str().is_some());
        let config = Some(config).filter(|config| config.to_string().len() <= MAX_PUBLISHED_BYTES);
        json!(Published { file, own_namespace: own_namespace.to_owned(), config }).to_string()
    }

    /// It blocks the calling thread.
    pub fn in_force(target: &Target) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(Self::read_in_force(target)).context("cannot read the policies in force")
    }

    async fn read_in_force(target: &Target) -> Result<Self> {
        let cluster = Cluster::find_without_retries(target).await?;
        let resource = api_resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
        let registration = cluster.object(&resource, &ObjectName::new("", NAME)).await?;
        let registration = registration.context("wasmgate is not registered in this cluster")?;
        let published = registration["metadata"]["annotations"][CONFIG_IN_FORCE].as_str();
        let published = published.context(
            "its replicas have not published their config; they may be starting, or of an older release",
        )?;
        let Published { file, own_namespace, config } = serde_json::from_str(published)?;
        let config =
            config.context("the config is over 100 KiB, and so is not published; name its file instead")?;
        let mut config = Self { own_namespace: Some(own_namespace), ..Self::of_document(config, file)? };
        let discovery = cluster.discover_all().await?;
        for resource in cluster.policies(&discovery).await? {
            let origin = format!("the cluster's WasmPolicy {}", resource.name);
            let module = resource.module.transpose().map_err(|cause| anyhow!("{origin}: module: {cause}"))?;
            let spec = Value::clone(&resource.spec);
            config.policy_files.policies.push(PolicyManifest {
                name: resource.name,
                spec,
                origin,
                module,
                folder: PathBuf::new(),
            });
        }
        // As in the cluster, an exception that is not valid waives nothing.
        let exceptions = cluster.exceptions(&discovery).await?;
        config
            .policy_files
            .exceptions
            .extend(exceptions.iter().flat_map(WasmPolicyException::read).map(Into::into));
        Ok(config)
    }
}
