//! One look at what a cluster stores. Unlike a watch, each call ends, and says why if it failed.

mod discovery;
mod inventory;
mod pages;
mod probing;
mod schemas;
mod split;

use std::time::Duration;

use serde_json::{Value, json};
use wasmgate_core::ObjectName;

use crate::{Cluster, Error, NAME, Target};
pub use discovery::{Collection, Discovery};
pub use inventory::Gap;
pub use pages::{Pages, Query};

const PAUSES_WHEN_BUSY: [Duration; 4] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

pub struct Store {
    pub cluster: Cluster,
}

/// How a guarded patch ended, if the API server did not refuse it.
#[derive(Debug, PartialEq)]
pub enum Patched {
    Done,
    /// The object was changed or deleted after it was read, and is left as it is.
    Conflict,
}

impl Store {
    /// It sends nothing yet.
    pub async fn find(target: &Target) -> Result<Self, Error> {
        let mut config = target.config().await?;
        // The client's own retries would turn a broken API group's 503 into a timeout.
        config.default_retry = false;
        Ok(Self { cluster: Cluster::of(config)? })
    }

    /// Nothing, if there is no such Namespace.
    pub async fn namespace(&self, name: &str) -> Result<Option<Value>, Error> {
        self.get(&Collection::core("Namespace", false).path_of(&ObjectName::new("", name))).await
    }

    /// Applies JSON patch operations to the object at `path`, only if it still has this resourceVersion.
    pub async fn patch(
        &self,
        path: &str,
        resource_version: &str,
        operations: &[Value],
        dry_run: bool,
    ) -> Result<Patched, Error> {
        // The API server refuses a result whose resourceVersion is not the stored one.
        let guard = json!({"op": "add", "path": "/metadata/resourceVersion", "value": resource_version});
        let patch: Value = operations.iter().cloned().chain([guard]).collect();
        let url = format!("{path}?fieldManager={NAME}{}", if dry_run { "&dryRun=All" } else { "" });
        let send = || self.cluster.call("PATCH", &url, "application/json-patch+json", Some(&patch));
        let Err(error) = patiently(send).await else { return Ok(Patched::Done) };
        let is_conflict = match &error {
            Error::Refused { code: 404 | 409, .. } => true,
            // A patch that no longer fits fails before the guard is looked at.
            Error::Refused { code: 422, .. } => self.get(path).await.is_ok_and(|now| {
                now.is_none_or(|now| now["metadata"]["resourceVersion"] != resource_version)
            }),
            _ => false,
        };
        if is_conflict { Ok(Patched::Conflict) } else { Err(error) }
    }

    async fn get(&self, path: &str) -> Result<Option<Value>, Error> {
        patiently(|| self.cluster.get(path)).await
    }
}

/// Tries again while the API server says that it is busy.
async fn patiently<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> Result<T, Error> {
    for pause in PAUSES_WHEN_BUSY {
        match attempt().await {
            Err(error) if error.has_code(429) => tokio::time::sleep(pause).await,
            result => return result,
        }
    }
    attempt().await
}

/// For a segment of a path or a value in a query.
fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
