//! Which of a release's revisions Helm will read again: the latest, and the one that is deployed.

use std::collections::BTreeMap;

use serde_json::Value;
use wasmgate_core::ObjectName;

use crate::Release;

#[derive(Clone)]
pub struct Revision {
    pub release: Release,
    /// The Secret or ConfigMap that holds it.
    pub record: ObjectName,
    status: String,
    pub is_latest: bool,
    /// Whether Helm is in the middle of an operation on the release.
    pub is_busy: bool,
}

/// Holds the revisions of one namespace at a time, which is enough because a listing is sorted by namespace.
#[derive(Default)]
pub struct CurrentRevisions {
    namespace: String,
    releases: BTreeMap<String, History>,
}

#[derive(Default)]
struct History {
    latest: Option<Revision>,
    deployed: Option<Revision>,
}

impl CurrentRevisions {
    /// Returns the revisions of the previous namespace, if this record starts a new one.
    pub fn add(&mut self, record: &Value) -> Vec<Revision> {
        let Some(revision) = Revision::of(record) else { return Vec::new() };
        let finished = if self.namespace == revision.release.namespace { Vec::new() } else { self.take() };
        self.namespace.clone_from(&revision.release.namespace);
        let History { latest, deployed } = self.releases.entry(revision.release.name.clone()).or_default();
        for slot in
            [Some(latest), Some(deployed).filter(|_| revision.status == "deployed")].into_iter().flatten()
        {
            if slot.as_ref().is_none_or(|other| other.release.revision < revision.release.revision) {
                *slot = Some(revision.clone());
            }
        }
        finished
    }

    pub fn take(&mut self) -> Vec<Revision> {
        let mut revisions = Vec::new();
        for History { latest, deployed } in std::mem::take(&mut self.releases).into_values() {
            let Some(latest) = latest.filter(|latest| latest.status != "uninstalled") else { continue };
            let is_busy = latest.status.starts_with("pending") || latest.status == "uninstalling";
            let deployed = deployed.filter(|deployed| deployed.record != latest.record);
            revisions.extend(deployed.map(|deployed| Revision { is_busy, ..deployed }));
            revisions.push(Revision { is_latest: true, is_busy, ..latest });
        }
        revisions
    }
}

impl Revision {
    /// Returns `None` for an object that only shares Helm's `owner` label.
    fn of(record: &Value) -> Option<Self> {
        let label = |key| record["metadata"]["labels"][key].as_str();
        let (name, revision) = (label("name")?.to_owned(), label("version")?.parse().ok()?);
        let (status, record) = (label("status")?.to_owned(), ObjectName::of(record));
        let release = Release { namespace: record.namespace.clone(), name, revision };
        Some(Self { release, record, status, is_latest: false, is_busy: false })
    }
}
