//! What is known of the cluster that the manifests are for: its CRDs, and the objects that it has already.

use std::collections::HashMap;

use serde_json::Value;
use wasmgate_core::kinds::Resource;
use wasmgate_core::{GroupVersionKind, ObjectName, defaults};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Default)]
pub struct Known {
    /// Those that a cluster has told of.
    pub resources: HashMap<GroupVersionKind, Resource>,
    schemas: HashMap<GroupVersionKind, Value>,
    /// Each stored object, with the manifest that was last applied to it.
    stored: HashMap<(GroupVersionKind, String, String), (Value, Value)>,
}

impl Known {
    /// The first CRD for a kind counts.
    pub fn add_schema<'a>(&mut self, kind: &GroupVersionKind, crds: impl IntoIterator<Item = &'a Value>) {
        if let Some(schema) = crds.into_iter().find_map(|crd| defaults::schema_in(crd, kind)) {
            self.schemas.entry(kind.clone()).or_insert_with(|| schema.clone());
        }
    }

    pub fn add_stored(&mut self, object: Value) {
        let applied = object["metadata"]["annotations"][LAST_APPLIED]
            .as_str()
            .and_then(|json| serde_json::from_str(json).ok());
        if let Some(key) = key_of(&object, &ObjectName::of(&object).namespace) {
            self.stored.insert(key, (object, applied.unwrap_or_default()));
        }
    }

    /// Records that this manifest has been applied.
    pub fn add_applied(&mut self, manifest: &Value, namespace: &str) {
        if let Some(key) = key_of(manifest, namespace) {
            self.stored.insert(key, (self.completed(manifest.clone(), namespace), manifest.clone()));
        }
    }

    /// The object and the old object of the request that applying this manifest would cause.
    pub fn request_for(&self, manifest: &Value, namespace: &str) -> (Value, Option<Value>) {
        let stored = key_of(manifest, namespace)
            .filter(|_| !self.stored.is_empty())
            .and_then(|key| self.stored.get(&key));
        match stored {
            None => (self.completed(manifest.clone(), namespace), None),
            Some((old, previous)) => (
                self.completed(defaults::applied_over(old, previous, manifest), namespace),
                Some(old.clone()),
            ),
        }
    }

    fn completed(&self, mut object: Value, namespace: &str) -> Value {
        defaults::add(&mut object, namespace);
        if let Some(schema) = GroupVersionKind::of(&object).and_then(|kind| self.schemas.get(&kind)) {
            defaults::add_from_schema(&mut object, schema);
        }
        object
    }
}

fn key_of(object: &Value, namespace: &str) -> Option<(GroupVersionKind, String, String)> {
    Some((
        GroupVersionKind::of(object)?,
        namespace.to_owned(),
        object["metadata"]["name"].as_str()?.to_owned(),
    ))
}
