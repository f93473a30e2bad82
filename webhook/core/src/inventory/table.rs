//! The objects of one lookup, with an index for each of its keys.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::{Field, Listing, ObjectName};
use crate::json::{self, Document, Node};

const REMEMBERED_CHANGES: usize = 4096;

pub struct Table {
    objects: BTreeMap<Arc<ObjectName>, Arc<Document>>,
    indexes: Vec<Index>,
    hasher: RandomState,
    /// Made by the first query for all objects after a change.
    all: OnceLock<Arc<Listing>>,
    version: Version,
    /// The latest is last.
    changed: VecDeque<Arc<ObjectName>>,
}

/// A moment in a table's life.
#[derive(Clone, Copy)]
pub struct Version {
    table: u64,
    changes: usize,
}

struct Index {
    key: Field,
    /// Each object is listed under the hash of each value that it has at the key.
    entries: BTreeSet<(u64, Arc<ObjectName>)>,
}

impl Table {
    pub(super) fn new(keys: &[Field]) -> Self {
        static TABLES: AtomicU64 = AtomicU64::new(0);
        Self {
            objects: BTreeMap::new(),
            indexes: keys.iter().map(|key| Index { key: key.clone(), entries: BTreeSet::new() }).collect(),
            hasher: RandomState::new(),
            all: OnceLock::new(),
            version: Version { table: TABLES.fetch_add(1, Relaxed), changes: 0 },
            changed: VecDeque::new(),
        }
    }

    pub fn get(&self, name: &ObjectName) -> Option<Arc<Document>> {
        self.objects.get(name).cloned()
    }

    /// In the order of their names.
    pub fn entries<'a>(
        &'a self,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a Arc<ObjectName>, &'a Arc<Document>)> {
        let from = self.objects.range(ObjectName::new(namespace.unwrap_or_default(), "")..);
        from.take_while(move |(name, _)| is_in(name, namespace))
    }

    pub fn list(&self, namespace: Option<&str>) -> Arc<Listing> {
        let list = || Arc::new(self.entries(namespace).map(|(_, object)| object.clone()).collect());
        if namespace.is_some() { list() } else { self.all.get_or_init(list).clone() }
    }

    /// The objects that have `value` at `key`.
    pub fn find(&self, key: &str, value: Node<'_>, namespace: Option<&str>) -> Result<Arc<Listing>, String> {
        let index = self.indexes.iter().find(|index| index.key.as_str() == key).ok_or_else(|| {
            format!(
                "it looked for objects by {:?}, which is not among their `keys`",
                crate::one_line(key, 200)
            )
        })?;
        let hash = hash(&self.hasher, value);
        let from =
            index.entries.range((hash, Arc::new(ObjectName::new(namespace.unwrap_or_default(), "")))..);
        let candidates = from.take_while(|(other, name)| *other == hash && is_in(name, namespace));
        let has_it = |object: &Arc<Document>| {
            index.key.values_in(object.root()).into_iter().any(|own| json::same(own, value))
        };
        Ok(Arc::new(candidates.filter_map(|(_, name)| self.get(name)).filter(has_it).collect()))
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The names of the objects that were added, changed or removed. `None` if they are no longer known.
    pub fn changed_since(&self, earlier: Version) -> Option<BTreeSet<Arc<ObjectName>>> {
        let count = self.version.changes.checked_sub(earlier.changes)?;
        let first = self.changed.len().checked_sub(count).filter(|_| earlier.table == self.version.table)?;
        Some(self.changed.range(first..).cloned().collect())
    }

    /// Stores an object, or removes it.
    pub(super) fn update(&mut self, name: Arc<ObjectName>, object: Option<Arc<Document>>) {
        let stored = self.objects.get(&name);
        if stored.map(|it| it.root().raw()) == object.as_ref().map(|it| it.root().raw()) {
            return;
        }
        for Index { key, entries } in &mut self.indexes {
            let entries_of = |object: &Arc<Document>| {
                let values = key.values_in(object.root()).into_iter();
                values.map(|value| (hash(&self.hasher, value), name.clone())).collect::<Vec<_>>()
            };
            stored.into_iter().flat_map(entries_of).for_each(|entry| _ = entries.remove(&entry));
            entries.extend(object.iter().flat_map(entries_of));
        }
        match object {
            Some(object) => self.objects.insert(name.clone(), object),
            None => self.objects.remove(&name),
        };
        self.all.take();
        self.version.changes += 1;
        if self.changed.len() == REMEMBERED_CHANGES {
            self.changed.pop_front();
        }
        self.changed.push_back(name);
    }

    /// Only what differs counts as changed, so that listing again costs readers nothing.
    pub(super) fn replace(&mut self, objects: BTreeMap<ObjectName, Arc<Document>>) {
        let gone: Vec<_> = self.objects.keys().filter(|name| !objects.contains_key(name)).cloned().collect();
        gone.into_iter().for_each(|name| self.update(name, None));
        objects.into_iter().for_each(|(name, object)| self.update(name.into(), Some(object)));
    }
}

fn is_in(name: &ObjectName, namespace: Option<&str>) -> bool {
    namespace.is_none_or(|wanted| name.namespace == wanted)
}

/// Values that are [`json::same`] get the same hash.
fn hash(hasher: &RandomState, value: Node<'_>) -> u64 {
    let children = value.children().map(|child| hasher.hash_one((child.key_bytes(), hash(hasher, child))));
    hasher.hash_one((value.kind(), value.text(), children.fold(0, u64::wrapping_add)))
}
