//! The `data` document: the bundle's own, the settings, and the looked-up objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmgate_core::json::{Document, Node};
use wasmgate_core::kinds::Resource;
use wasmgate_core::{Input, Inventory, Lookup, ObjectName, Version};

use super::style::Style;
use crate::splice;

#[derive(Clone)]
pub struct Data {
    style: Style,
    bundled: Arc<Document>,
    /// Gatekeeper gives them as part of the input instead.
    settings: Option<Arc<Document>>,
    lookups: Arc<[Lookup]>,
}

/// The document at one moment.
pub struct Contents {
    pub json: Vec<u8>,
    pub objects: usize,
    /// One for each lookup.
    pub versions: Vec<Version>,
}

/// What has happened to one object since such a moment.
pub struct Change {
    pub path: Vec<String>,
    /// Without one, all that is at the path is gone.
    pub object: Option<Arc<Document>>,
}

/// Maps, with JSON text for leaves.
#[derive(Default)]
struct Tree<'a> {
    json: &'a [u8],
    members: BTreeMap<String, Tree<'a>>,
}

impl Data {
    pub fn new(style: Style, bundled: &Arc<Document>, input: &Input<'_>) -> Self {
        let settings = (style != Style::Gatekeeper).then(|| input.settings.clone());
        Self { style, bundled: bundled.clone(), settings, lookups: input.lookups.clone() }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|data| data.settings.as_ref().map(|it| it.root().raw()));
        self.lookups == other.lookups && own == others
    }

    /// The error, here and below, says that a kind has not been read.
    pub fn check_readable(&self, inventory: &Inventory) -> Result<(), String> {
        self.lookups.iter().try_for_each(|lookup| inventory.read(lookup, |_| ()))
    }

    pub fn contents(&self, inventory: &Inventory) -> Result<Contents, String> {
        let (mut objects, mut versions) = (Vec::new(), Vec::new());
        for lookup in self.lookups.iter() {
            inventory.read(lookup, |table| {
                versions.push(table.version());
                objects
                    .extend(table.entries(None).map(|(name, object)| (lookup, name.clone(), object.clone())));
            })?;
        }
        let mut tree = Tree::default();
        for member in [&self.bundled].into_iter().chain(&self.settings).flat_map(|it| it.root().children()) {
            tree.put(vec![member.key().unwrap_or_default().into_owned()], member);
        }
        for (lookup, name, object) in &objects {
            tree.put(self.path(lookup, name), object.root());
        }
        Ok(Contents { json: tree.into_json(), objects: objects.len(), versions })
    }

    /// `None` if there have been too many to tell.
    pub fn changes(&self, since: &[Version], inventory: &Inventory) -> Result<Option<Vec<Change>>, String> {
        let mut changes = Vec::new();
        for (lookup, version) in self.lookups.iter().zip(since) {
            let Some(names) = inventory.read(lookup, |table| table.changed_since(*version))? else {
                return Ok(None);
            };
            for name in names {
                let (mut path, object) = (self.path(lookup, &name), inventory.get(lookup, &name)?);
                if object.is_none() {
                    path.truncate(self.inhabited_depth(&path, &name.namespace, inventory)? + 1);
                }
                changes.push(Change { path, object });
            }
        }
        // What was removed may hold the place of an object that has been added since.
        changes.sort_by_key(|change| change.object.is_some());
        Ok(Some(changes))
    }

    /// How much of a removed object's path still leads to some object. A map that it leaves empty goes with it.
    fn inhabited_depth(
        &self,
        path: &[String],
        namespace: &str,
        inventory: &Inventory,
    ) -> Result<usize, String> {
        let mut depth = 0;
        for lookup in self.lookups.iter() {
            for within in [Some(namespace), None] {
                let other = inventory
                    .read(lookup, |table| Some(self.path(lookup, table.entries(within).next()?.0)))?;
                depth = depth.max(other.iter().flatten().zip(path).take_while(|(a, b)| a == b).count());
            }
        }
        Ok(depth)
    }

    fn path(&self, lookup: &Lookup, ObjectName { namespace, name }: &ObjectName) -> Vec<String> {
        let Lookup { api_version, kind, .. } = lookup;
        let plural = || Resource::guess(lookup.gvk().group_and_version().0, kind).plural;
        let owned = |path: &[&str]| path.iter().map(|key| (*key).to_owned()).collect();
        match (self.style, namespace.is_empty()) {
            (Style::Gatekeeper, true) => owned(&["inventory", "cluster", api_version, kind, name]),
            (Style::Gatekeeper, false) => {
                owned(&["inventory", "namespace", namespace, api_version, kind, name])
            }
            (_, true) => owned(&["kubernetes", &plural(), name]),
            (_, false) => owned(&["kubernetes", &plural(), namespace, name]),
        }
    }
}

impl<'a> Tree<'a> {
    fn put(&mut self, path: Vec<String>, value: Node<'a>) {
        path.into_iter().fold(self, |tree, key| tree.members.entry(key).or_default()).json = value.raw();
    }

    fn into_json(self) -> Vec<u8> {
        if self.members.is_empty() && !self.json.is_empty() {
            return self.json.to_vec();
        }
        let mut json = Vec::new();
        splice::map(&mut json, self.members.into_iter().map(|(key, tree)| (key, tree.into_json())));
        json
    }
}
