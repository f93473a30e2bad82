//! Reports how loading went. A replica writes only when its own result changes, so two that
//! disagree do not fight.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;

use super::collection;
use crate::{Cluster, Error};

const RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// By name.
pub type PolicyStatuses = BTreeMap<String, PolicyStatus>;

#[derive(Clone, PartialEq)]
pub struct PolicyStatus {
    pub uid: String,
    pub generation: i64,
    pub ready: bool,
    pub reason: &'static str,
    pub message: String,
    /// Its module's digest and, as JSON, what it matches, for a version that loaded.
    pub loaded: Option<(String, String)>,
}

impl Cluster {
    pub async fn report_statuses(self, mut statuses: watch::Receiver<PolicyStatuses>) {
        let mut written = PolicyStatuses::new();
        loop {
            let wanted = statuses.borrow_and_update().clone();
            written.retain(|name, status| wanted.get(name) == Some(status));
            let due: Vec<_> = wanted.into_iter().filter(|(name, _)| !written.contains_key(name)).collect();
            for (name, status) in due {
                match self.write_status(&name, &status).await {
                    Ok(()) => drop(written.insert(name, status)),
                    Err(error) => tracing::warn!("cannot write the status of WasmPolicy {name}: {error}"),
                }
            }
            if let Ok(Err(_)) = tokio::time::timeout(RETRY_INTERVAL, statuses.changed()).await {
                return;
            }
        }
    }

    async fn write_status(&self, name: &str, status: &PolicyStatus) -> Result<(), Error> {
        let path = format!("{}/{name}", collection());
        let Some(live) = self.get(&path).await? else { return Ok(()) };
        if live["metadata"]["uid"] != status.uid || live["metadata"]["generation"] != status.generation {
            return Ok(());
        }
        let (earlier, ready) =
            (&live["status"]["conditions"][0], if status.ready { "True" } else { "False" });
        let now = || json!(Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
        let mut patch = json!({"observedGeneration": status.generation, "conditions": [{
            "type": "Ready",
            "status": ready,
            "reason": status.reason,
            "message": status.message,
            "observedGeneration": status.generation,
            "lastTransitionTime": if earlier["status"] == ready { earlier["lastTransitionTime"].clone() } else { now() },
        }]});
        if let Some((digest, matching)) = &status.loaded {
            (patch["moduleDigest"], patch["lastMatch"]) = (json!(digest), json!(matching));
        }
        self.merge(&format!("{path}/status"), &json!({"status": patch})).await.map(drop)
    }
}
