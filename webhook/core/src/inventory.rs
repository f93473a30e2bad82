//! The objects and facts that policies can read, kept by watches or filled from files.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ClusterFacts;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GroupVersionKind {
    pub api_version: String,
    pub kind: String,
}

/// The namespace is empty for a cluster-scoped object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    pub namespace: String,
    pub name: String,
}

/// Objects are held as compact JSON text, which is a fraction of their size as trees.
type Objects = BTreeMap<ObjectName, Bytes>;

#[derive(Default)]
pub struct Inventory(RwLock<State>);

#[derive(Default)]
struct State {
    kinds: HashMap<GroupVersionKind, Objects>,
    /// If set, a kind that is missing from `kinds` has no objects. Otherwise its objects are unknown.
    complete: bool,
    watching: bool,
    observed: Arc<ClusterFacts>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} has not been read from a cluster; wasmgate needs --register and the right to list and watch it")]
pub struct UnreadKind(pub GroupVersionKind);

impl GroupVersionKind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.to_owned(), kind: kind.to_owned() }
    }

    pub fn namespace() -> Self {
        Self::new("v1", "Namespace")
    }

    pub fn of(object: &Value) -> Option<Self> {
        Some(Self::new(object["apiVersion"].as_str()?, object["kind"].as_str()?))
    }

    pub fn group_and_version(&self) -> (&str, &str) {
        crate::kinds::group_and_version(&self.api_version)
    }
}

impl ObjectName {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &Value) -> Self {
        let text = |key| object["metadata"][key].as_str().unwrap_or_default();
        Self::new(text("namespace"), text("name"))
    }
}

impl Inventory {
    /// An inventory of just these objects. Namespaced ones that name no namespace go into `default_namespace`.
    pub fn of_objects<'a>(objects: impl IntoIterator<Item = &'a Value>, default_namespace: &str) -> Self {
        let mut state = State { complete: true, ..State::default() };
        for object in objects {
            let (Some(kind), Some(name)) =
                (GroupVersionKind::of(object), object["metadata"]["name"].as_str())
            else {
                continue;
            };
            let namespaced = crate::kinds::Resource::guess(kind.group_and_version().0, &kind.kind).namespaced;
            let stated = object["metadata"]["namespace"].as_str();
            let namespace = if namespaced { stated.unwrap_or(default_namespace) } else { "" };
            let mut stored = Cow::Borrowed(object);
            if namespaced && stated.is_none() {
                stored.to_mut()["metadata"]["namespace"] = namespace.into();
            }
            let objects = state.kinds.entry(kind).or_default();
            objects.insert(ObjectName::new(namespace, name), stored.to_string().into());
        }
        Self(RwLock::new(state))
    }

    /// Whether it was filled from files alone, so that an object which it lacks may still be in the cluster.
    pub fn is_of_files(&self) -> bool {
        self.0.read().complete
    }

    pub fn get(&self, kind: &GroupVersionKind, name: &ObjectName) -> Result<Option<Bytes>, UnreadKind> {
        self.with_objects(kind, |objects| objects.get(name).cloned())
    }

    pub fn list(
        &self,
        kind: &GroupVersionKind,
        namespace: Option<&str>,
    ) -> Result<Vec<(ObjectName, Bytes)>, UnreadKind> {
        self.with_objects(kind, |objects| {
            let from = objects.range(ObjectName::new(namespace.unwrap_or_default(), "")..);
            let within = from.take_while(|(name, _)| namespace.is_none_or(|wanted| name.namespace == wanted));
            within.map(|(name, json)| (name.clone(), json.clone())).collect()
        })
    }

    /// Records that watches on a cluster keep this inventory up to date.
    pub fn start_watching(&self) {
        self.0.write().watching = true;
    }

    pub(crate) fn is_watching(&self) -> bool {
        self.0.read().watching
    }

    /// Stores a whole listing, after which the kind is known.
    pub fn replace(&self, kind: &GroupVersionKind, objects: Objects) {
        self.0.write().kinds.insert(kind.clone(), objects);
    }

    /// Stores one object, or removes it if there is no JSON. It does nothing until the kind has been listed.
    pub fn update(&self, kind: &GroupVersionKind, name: ObjectName, json: Option<Bytes>) {
        if let Some(objects) = self.0.write().kinds.get_mut(kind) {
            match json {
                Some(json) => objects.insert(name, json),
                None => objects.remove(&name),
            };
        }
    }

    pub fn forget(&self, kind: &GroupVersionKind) {
        self.0.write().kinds.remove(kind);
    }

    pub fn observed_facts(&self) -> Arc<ClusterFacts> {
        self.0.read().observed.clone()
    }

    /// Keeps the same `Arc` when nothing changed, so that readers can compare pointers.
    pub fn observe(&self, change: impl FnOnce(&mut ClusterFacts)) {
        let mut state = self.0.write();
        let mut facts = ClusterFacts::clone(&state.observed);
        change(&mut facts);
        if facts != *state.observed {
            state.observed = Arc::new(facts);
        }
    }

    fn with_objects<T>(
        &self,
        kind: &GroupVersionKind,
        read: impl FnOnce(&Objects) -> T,
    ) -> Result<T, UnreadKind> {
        let state = self.0.read();
        match state.kinds.get(kind) {
            Some(objects) => Ok(read(objects)),
            None if state.complete => Ok(read(&Objects::new())),
            None => Err(UnreadKind(kind.clone())),
        }
    }
}

impl fmt::Display for GroupVersionKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.api_version, self.kind)
    }
}
