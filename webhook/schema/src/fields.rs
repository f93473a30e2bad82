//! Walks an object beside its schema.

use std::collections::HashSet;
use std::fmt;

use serde_json::{Map, Value};
use wasmgate_sdk::abi::{Path, Step};

use crate::removal::{self, Removal, UnsafeRemoval};
use crate::shape::{Node, Shape};
use crate::spelling;

pub struct Schema<'a> {
    /// There are several when CRDs of the same name differ.
    pub(crate) roots: Vec<Node<'a>>,
    /// A CRD does not describe `metadata`, so this comes from any OpenAPI document.
    pub(crate) metadata: Option<Node<'a>>,
}

#[derive(Debug)]
pub struct Unknown {
    pub path: Path,
    pub hint: Option<Hint>,
    /// How to do without the field, or why that is not safe.
    pub removal: Result<Removal, UnsafeRemoval>,
    /// Whether another CRD of the same name has the field.
    pub is_disputed: bool,
}

/// What the author may have meant.
#[derive(Debug, PartialEq)]
pub enum Hint {
    Spelling {
        name: String,
        is_certain: bool,
    },
    /// The map, a level up or down, that has such a field.
    Indentation(Path),
}

/// A map in the object.
pub(crate) struct Place<'a> {
    pub fields: &'a Map<String, Value>,
    pub shape: &'a Shape<'a>,
    pub path: &'a Path,
    parent: Option<&'a Place<'a>>,
}

impl Schema<'_> {
    pub fn is_from_a_crd(&self) -> bool {
        self.roots.iter().all(|root| root.definitions.is_none())
    }

    /// Returns the fields that any of the schemas lacks, in the order in which they are written.
    pub fn unknown_fields(&self, object: &Value) -> Vec<Unknown> {
        let (mut found, mut paths_by_root) = (Vec::new(), Vec::<HashSet<_>>::new());
        for root in &self.roots {
            let first = found.len();
            self.walk(object, &Shape::of([*root]), &Path::default(), None, &mut found);
            paths_by_root.push(found[first..].iter().map(|field| field.path.0.clone()).collect());
        }
        let mut seen = HashSet::new();
        found.retain(|field| seen.insert(field.path.clone()));
        for Unknown { path: Path(steps), is_disputed, .. } in &mut found {
            // A schema that lacks a map lacks all that is in it.
            let lacks_it =
                |paths: &HashSet<Vec<Step>>| (1..=steps.len()).any(|length| paths.contains(&steps[..length]));
            *is_disputed = !paths_by_root.iter().all(lacks_it);
        }
        found
    }

    fn walk(
        &self,
        value: &Value,
        shape: &Shape,
        path: &Path,
        parent: Option<&Place>,
        found: &mut Vec<Unknown>,
    ) {
        match value {
            Value::Object(fields) => self.walk_map(&Place { fields, shape, path, parent }, found),
            Value::Array(items) => {
                let shape = shape.item();
                for (index, item) in items.iter().enumerate() {
                    self.walk(item, &shape, &path.join(Step::Index(index)), parent, found);
                }
            }
            _ => {}
        }
    }

    fn walk_map(&self, place: &Place, found: &mut Vec<Unknown>) {
        let is_resource = place.path.is_root() || place.shape.is_embedded_resource();
        let is_closed = place.shape.is_closed();
        for (key, value) in place.fields {
            let is_implied = is_resource && ["apiVersion", "kind", "metadata"].contains(&key.as_str());
            if is_closed && !is_implied && !place.shape.has(key) && !is_patch_directive(key) {
                let hint = place.hint(key);
                let removal = removal::of(key, place, hint.as_ref());
                found.push(Unknown { path: place.path_of(key), hint, removal, is_disputed: false });
            } else if value.is_object() || value.is_array() {
                let shape = match is_implied && self.is_from_a_crd() {
                    true => Shape::of(self.metadata),
                    false => place.shape.field(key),
                };
                self.walk(value, &shape, &place.path_of(key), Some(place), found);
            }
        }
    }
}

/// A kustomization's patches look like manifests, and these steer the merge.
fn is_patch_directive(key: &str) -> bool {
    let directives = ["$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];
    directives.iter().any(|directive| key.starts_with(directive))
}

impl Place<'_> {
    pub fn path_of(&self, key: &str) -> Path {
        self.path.join(Step::Key(key.to_owned()))
    }

    fn hint(&self, key: &str) -> Option<Hint> {
        let unset = self.shape.names().filter(|name| !self.fields.contains_key(*name));
        let near = spelling::nearest(key, unset);
        match self.home_of(key) {
            Some(home) if !near.as_ref().is_some_and(|near| near.is_certain) => Some(Hint::Indentation(home)),
            _ => near.map(|near| Hint::Spelling { name: near.name.to_owned(), is_certain: near.is_certain }),
        }
    }

    fn home_of(&self, key: &str) -> Option<Path> {
        let is_home = |name: &&str| {
            self.fields
                .get(*name)
                .is_some_and(|value| value.get(key).is_none() && self.shape.field(name).has(key))
        };
        let below = self.shape.names().find(is_home).map(|name| self.path_of(name));
        let above = self.parent.filter(|parent| parent.shape.has(key) && !parent.fields.contains_key(key));
        below.or(above.filter(|_| !removal::is_containers_own(key, self)).map(|parent| parent.path.clone()))
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spelling { name, .. } => write!(out, "did you mean {name}?"),
            Self::Indentation(home) if home.is_root() => write!(out, "does it belong at the top level?"),
            Self::Indentation(home) => write!(out, "does it belong under {home}?"),
        }
    }
}
