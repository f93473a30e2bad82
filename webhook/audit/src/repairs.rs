//! Repairs wait until all the findings have been reported, so that a user can decline them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmgate_cluster::{ApiResource, Cluster, Error, Patched, Target};
use wasmgate_core::{ObjectName, ObjectReference};

use crate::restart::Restarts;
use crate::{Event, Listener};

/// The repairs that an audit has found and not yet applied.
pub struct Repairs {
    pub(crate) cluster: Cluster,
    pub(crate) target: Target,
    pub(crate) queue: Queue,
}

pub struct RepairResult {
    pub object: ObjectReference,
    pub outcome: Outcome,
    pub message: Option<String>,
    /// Whether the repair removes every fault of the object.
    pub is_complete: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Repaired,
    WouldRepair,
    Conflict,
    Failed,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Repair {
    pub is_complete: bool,
    pub changes_what_pods_read: bool,
    object: ObjectReference,
    resource: ApiResource,
    resource_version: String,
    patch: Patch,
}

/// Keeps repairs in a temporary file, because there may be one for every object.
pub(crate) struct Queue {
    file: BufWriter<File>,
    count: usize,
}

impl Repairs {
    pub fn count(&self) -> usize {
        self.queue.count
    }

    /// Reports an [`Event::Repair`] for each.
    pub async fn apply(self, dry_run: bool, listener: &mut Listener<'_>) -> io::Result<()> {
        let mut file = self.queue.file.into_inner()?;
        file.rewind()?;
        let (mut is_unreachable, mut restarts) = (false, Restarts::new(&self.cluster, &self.target));
        for line in BufReader::new(file).lines() {
            let repair: Repair = serde_json::from_str(&line?)?;
            let (outcome, mut message) = match is_unreachable {
                true => (Outcome::Failed, Some("not tried, since the cluster does not answer".to_owned())),
                false => repair.apply(&self.cluster, dry_run).await,
            };
            is_unreachable =
                is_unreachable || (outcome == Outcome::Failed && self.cluster.version().await.is_err());
            if matches!(outcome, Outcome::Repaired | Outcome::WouldRepair) && repair.changes_what_pods_read {
                message = restarts.advice(&repair.object).await;
            }
            let Repair { object, is_complete, .. } = repair;
            listener(Event::Repair(RepairResult { object, outcome, message, is_complete }))?;
        }
        Ok(())
    }
}

impl Repair {
    pub fn new(object: &Value, resource: &ApiResource, patch: Patch) -> Self {
        Self {
            is_complete: true,
            changes_what_pods_read: patch
                .iter()
                .any(|operation| !operation.path().as_str().starts_with("/metadata")),
            object: ObjectReference::of(object),
            resource: resource.clone(),
            resource_version: object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned(),
            patch,
        }
    }

    async fn apply(&self, cluster: &Cluster, dry_run: bool) -> (Outcome, Option<String>) {
        let Self { object, resource, resource_version, patch, .. } = self;
        if resource_version.is_empty() {
            return (Outcome::Failed, Some("it has no resourceVersion to guard the repair".to_owned()));
        }
        let name = ObjectName::new(object.namespace.as_deref().unwrap_or_default(), &object.name);
        match cluster.guarded_patch(resource, &name, resource_version, patch.clone(), dry_run).await {
            Ok(Patched::Done) => (if dry_run { Outcome::WouldRepair } else { Outcome::Repaired }, None),
            Ok(Patched::Conflict) => (
                Outcome::Conflict,
                Some("it changed after it was read, and is left alone; audit again".to_owned()),
            ),
            Err(Error::Refused { code, .. }) if object.is_secret() => {
                let hint = if code == 403 {
                    "you may lack the right to patch it"
                } else {
                    "its words may quote the Secret"
                };
                (Outcome::Failed, Some(format!("the API server answered {code}; {hint}")))
            }
            Err(error) => (Outcome::Failed, Some(error.to_string())),
        }
    }
}

impl Queue {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), count: 0 })
    }

    pub fn push(&mut self, repair: &Repair) -> io::Result<()> {
        self.count += 1;
        serde_json::to_writer(&mut self.file, repair)?;
        self.file.write_all(b"\n")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_queued_patch_keeps_its_numbers_exactly() {
        let text = r#"[{"op":"add","path":"/a","value":[1,-2,1.50,123456789012345678901234567890]}]"#;
        let resource = wasmgate_cluster::api_resource("v1", "Pod");
        let line = json!(Repair::new(&json!({}), &resource, serde_json::from_str(text).unwrap())).to_string();
        assert_eq!(json!(serde_json::from_str::<Repair>(&line).unwrap().patch).to_string(), text);
    }
}
