//! The WasmPolicy resource: its definition, its instances and their status.

mod feed;
mod status;

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use wasmgate_core::{API_GROUP, Kind};

use crate::{Cluster, Error, MANAGED_BY, NAME};
pub use feed::{CONFIG_MAP_PREFIX, PolicyResource, PolicyResources};
pub use status::{PolicyStatus, PolicyStatuses};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

impl Cluster {
    /// Tries until the definition is there. A webhook may refuse it, even this one while it starts, so
    /// `tried` tells of the API server's first answer and the start need not wait for a good one.
    async fn keep_defining_policies(self, definition: Value, tried: oneshot::Sender<()>) {
        let (mut tried, mut pause) = (Some(tried), Duration::from_secs(1));
        while let Err(error) = self.define_policies(definition.clone()).await {
            tracing::warn!("cannot define WasmPolicy: {error}");
            if matches!(error, Error::Refused { .. }) {
                tried.take();
                pause = (pause * 2).min(Duration::from_secs(300));
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn define_policies(&self, mut definition: Value) -> Result<(), Error> {
        if self.resources(&kind().api_version).await?.iter().any(|resource| resource["kind"] == kind().kind) {
            return Ok(());
        }
        definition["metadata"]["labels"][MANAGED_BY] = json!(NAME);
        match self.create(DEFINITIONS, &definition).await {
            Err(error) if !error.has_code(409) => return Err(error),
            _ => {}
        }
        // A new kind is served a moment later, and a watch before then would log a failure.
        for _ in 0..20 {
            if !matches!(self.get(&format!("{}?limit=1", collection())).await, Ok(None)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    /// Removes the definition if `--register` made it, but never the user's policies with it.
    pub async fn undefine_policies(&self) -> Result<Option<String>, Error> {
        let name = format!("wasmpolicies.{API_GROUP}");
        let path = format!("{DEFINITIONS}/{name}");
        let definition = match self.get(&path).await {
            Err(error) if error.has_code(403) => None,
            result => result?,
        };
        if definition.is_none_or(|definition| definition["metadata"]["labels"][MANAGED_BY] != NAME) {
            return Ok(None);
        }
        if self
            .get(&format!("{}?limit=1", collection()))
            .await?
            .is_some_and(|list| !list["items"][0].is_null())
        {
            tracing::info!("kept the WasmPolicies; `kubectl delete crd {name}` removes them");
            return Ok(None);
        }
        Ok(self.delete(&path).await?.then(|| format!("CustomResourceDefinition {name}")))
    }

    /// The Docker config in a pull Secret. Nothing, if there is no such Secret or it is of another type.
    pub async fn pull_secret(&self, namespace: &str, name: &str) -> Result<Option<Vec<u8>>, Error> {
        if !is_name(name) {
            return Ok(None);
        }
        let secret =
            self.get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}")).await?.unwrap_or_default();
        Ok(secret["data"][".dockerconfigjson"].as_str().and_then(|encoded| STANDARD.decode(encoded).ok()))
    }
}

pub(crate) fn kind() -> Kind {
    Kind::new(&format!("{API_GROUP}/v1"), "WasmPolicy")
}

fn collection() -> String {
    format!("/apis/{API_GROUP}/v1/wasmpolicies")
}

/// Only such text may go into a URL or a field selector.
pub fn is_name(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(alphanumeric) && text.chars().all(|c| alphanumeric(c) || matches!(c, '-' | '.'))
}
