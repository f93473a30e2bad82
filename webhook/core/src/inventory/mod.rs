//! The objects and facts that policies can read, kept by watches or filled from files.

mod listing;
mod lookup;
mod names;
mod table;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::RwLock;
use serde_json::Value;

use crate::ClusterFacts;
use crate::json::Document;
use crate::kinds::Resource;
pub use listing::Listing;
pub use lookup::{Field, Lookup};
pub use names::{GroupVersionKind, ObjectName};
pub use table::{Table, Version};

#[derive(Default)]
pub struct Inventory {
    state: RwLock<State>,
    is_of_files: bool,
}

#[derive(Default)]
struct State {
    /// Policies share a table only if they declare the same, so that none sees more because of another.
    tables: HashMap<Lookup, Table>,
    /// How many chains have each lookup.
    holders: HashMap<Lookup, usize>,
    /// No longer kept up to date. Their tables go with the last chain that has them.
    forgotten: HashSet<Lookup>,
    watching: bool,
    observed: Arc<ClusterFacts>,
}

/// Keeps a chain's tables for the requests that are still in it after a reload.
pub(crate) struct Hold {
    inventory: Arc<Inventory>,
    pub lookups: Vec<Lookup>,
}

impl Inventory {
    /// It starts empty, and [`crate::Chain::add_manifest`] fills it.
    pub fn of_files() -> Arc<Self> {
        Arc::new(Self { is_of_files: true, ..Self::default() })
    }

    /// Whether an object which it lacks may still be in the cluster.
    pub fn is_of_files(&self) -> bool {
        self.is_of_files
    }

    /// The error says that the kind has not been read.
    pub fn read<T>(&self, lookup: &Lookup, read: impl FnOnce(&Table) -> T) -> Result<T, String> {
        match self.state.read().tables.get(lookup) {
            Some(table) => Ok(read(table)),
            None => Err(format!(
                "{} has not been read from a cluster; wasmgate needs --register and the right to list and watch it",
                lookup.gvk()
            )),
        }
    }

    pub fn get(&self, lookup: &Lookup, name: &ObjectName) -> Result<Option<Arc<Document>>, String> {
        self.read(lookup, |table| table.get(name))
    }

    /// Records that watches on a cluster keep this inventory up to date.
    pub fn start_watching(&self) {
        self.state.write().watching = true;
    }

    pub(crate) fn is_watching(&self) -> bool {
        self.state.read().watching
    }

    /// Stores a whole listing, after which the kind is known.
    pub fn replace(&self, lookup: &Lookup, objects: BTreeMap<ObjectName, Arc<Document>>) {
        self.state.write().forgotten.remove(lookup);
        if let Some(table) = self.state.write().tables.get_mut(lookup) {
            return table.replace(objects);
        }
        // Indexing a large kind takes a while, and requests need not wait for it.
        let mut table = Table::new(&lookup.keys);
        table.replace(objects);
        self.state.write().tables.insert(lookup.clone(), table);
    }

    /// Stores one object, or removes it. It does nothing until the kind has been listed.
    pub fn update(&self, lookup: &Lookup, name: ObjectName, object: Option<Arc<Document>>) {
        if let Some(table) = self.state.write().tables.get_mut(lookup) {
            table.update(name.into(), object);
        }
    }

    /// Frees the objects, unless a chain still has the lookup. They then go with the last such chain.
    pub fn forget(&self, lookup: &Lookup) {
        let mut state = self.state.write();
        state.forgotten.insert(lookup.clone());
        let _freed = state.take_if_unused(lookup);
        drop(state);
    }

    pub fn observed_facts(&self) -> Arc<ClusterFacts> {
        self.state.read().observed.clone()
    }

    /// Keeps the same `Arc` when nothing changed, so that readers can compare pointers.
    pub fn observe(&self, change: impl FnOnce(&mut ClusterFacts)) {
        let mut state = self.state.write();
        let mut facts = ClusterFacts::clone(&state.observed);
        change(&mut facts);
        if facts != *state.observed {
            state.observed = Arc::new(facts);
        }
    }

    pub(crate) fn hold(self: &Arc<Self>, lookups: Vec<Lookup>) -> Hold {
        let mut state = self.state.write();
        for lookup in &lookups {
            *state.holders.entry(lookup.clone()).or_default() += 1;
            // Among files, a kind that none of them holds has no objects.
            if self.is_of_files {
                state.tables.entry(lookup.clone()).or_insert_with(|| Table::new(&lookup.keys));
            }
        }
        Hold { inventory: self.clone(), lookups }
    }

    pub(crate) fn add_manifest(&self, lookups: &[Lookup], object: &Value, default_namespace: &str) {
        let (Some(kind), Some(name)) = (GroupVersionKind::of(object), object["metadata"]["name"].as_str())
        else {
            return;
        };
        for lookup in lookups.iter().filter(|lookup| lookup.is_of(&kind)) {
            let namespaced = Resource::guess(kind.group_and_version().0, &kind.kind).namespaced;
            let stated = object["metadata"]["namespace"].as_str();
            let namespace = if namespaced { stated.unwrap_or(default_namespace) } else { "" };
            let mut stored = Cow::Borrowed(object);
            if stated.is_none() && !namespace.is_empty() {
                stored.to_mut()["metadata"]["namespace"] = namespace.into();
            }
            self.update(lookup, ObjectName::new(namespace, name), Some(lookup.keep(&stored)));
        }
    }
}

impl State {
    /// The caller drops the table once it has let go of the lock, since freeing a large one takes a while.
    fn take_if_unused(&mut self, lookup: &Lookup) -> Option<Table> {
        let is_unused = !self.holders.contains_key(lookup) && self.forgotten.remove(lookup);
        is_unused.then(|| self.tables.remove(lookup))?
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        for lookup in &self.lookups {
            let mut state = self.inventory.state.write();
            let others = state.holders.remove(lookup).unwrap_or(1) - 1;
            state.holders.extend((others > 0).then(|| (lookup.clone(), others)));
            let _freed = state.take_if_unused(lookup);
            drop(state);
        }
    }
}
