//! Every kind that the documents and CRDs at hand describe.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::crd::Crd;
use crate::openapi::OpenApi;
use crate::shape::Node;
use crate::{Schema, Unserved, join, split};

#[derive(Default)]
pub struct Catalog {
    definitions: Vec<Value>,
    /// Definitions by apiVersion and then by kind.
    kinds: BTreeMap<String, BTreeMap<String, Definition>>,
    /// By group and kind.
    crds: BTreeMap<(String, String), Crd>,
    /// Groups of which every served version is in `kinds`.
    whole_groups: BTreeSet<String>,
    metadata: Option<Definition>,
    release: Option<String>,
}

/// The index of a definition's document, and the definition's name.
type Definition = (usize, String);

pub enum Lookup<'a> {
    Found(Schema<'a>),
    Unserved(Unserved),
    /// No document or CRD says whether the kind is served.
    NotCovered,
}

impl Catalog {
    /// Returns how many kinds it describes. They replace those of earlier documents.
    pub fn add_openapi(&mut self, document: Value) -> usize {
        let (index, document) = (self.definitions.len(), OpenApi::read(document));
        let count = document.kinds.len();
        for (api_version, kind, name) in document.kinds {
            if document.has_whole_groups {
                self.whole_groups.insert(split(&api_version).0.to_owned());
            }
            self.kinds.entry(api_version).or_default().insert(kind, (index, name));
        }
        let mut names = document.definitions.as_object().into_iter().flat_map(|all| all.keys());
        if let Some(name) = names.find(|name| name.ends_with("meta.v1.ObjectMeta")) {
            self.metadata = Some((index, name.clone()));
        }
        self.release = self.release.take().or(document.release.filter(|text| text.contains("1.")));
        self.definitions.push(document.definitions);
        count
    }

    /// Returns how many kinds the CRDs among these objects define. They outrank documents and the CRDs of
    /// earlier calls. Several CRDs for one kind, such as a stable and an experimental one, are all kept.
    pub fn add_crds<'a>(&mut self, objects: impl IntoIterator<Item = &'a Value>) -> usize {
        let mut added = BTreeMap::new();
        for crd in objects.into_iter().filter_map(Crd::read) {
            match added.entry((crd.group.clone(), crd.kind.clone())) {
                Entry::Vacant(place) => _ = place.insert(crd),
                Entry::Occupied(mut first) => first.get_mut().add_rival(crd),
            }
        }
        let count = added.len();
        self.crds.extend(added);
        count
    }

    pub fn has_crd(&self, api_version: &str, kind: &str) -> bool {
        self.crd(api_version, kind).is_some()
    }

    /// The version of Kubernetes that a document names as its own.
    pub fn release(&self) -> Option<&str> {
        self.release.as_deref()
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Lookup<'_> {
        let (group, version) = split(api_version);
        let (kinds, crd) = (self.kinds.get(api_version), self.crd(api_version, kind));
        let roots = match crd {
            Some(crd) => crd
                .schemas
                .get(version)
                .map(|all| all.iter().map(|schema| Node { schema, definitions: None }).collect()),
            None => kinds.and_then(|kinds| kinds.get(kind)).map(|definition| vec![self.node(definition)]),
        };
        match roots {
            Some(roots) => {
                Lookup::Found(Schema { roots, metadata: self.metadata.as_ref().map(|at| self.node(at)) })
            }
            None if crd.is_some() || kinds.is_some() || self.whole_groups.contains(group) => {
                Lookup::Unserved(Unserved::among(api_version, kind, &self.served()))
            }
            None => Lookup::NotCovered,
        }
    }

    /// Lists every served pair of an apiVersion and a kind.
    pub fn served(&self) -> Vec<(String, String)> {
        let published = self.kinds.iter().flat_map(|(api_version, kinds)| {
            let kinds = kinds.keys().filter(|kind| !self.has_crd(api_version, kind));
            kinds.map(|kind| (api_version.clone(), kind.clone()))
        });
        let defined = self
            .crds
            .values()
            .flat_map(|crd| crd.schemas.keys().map(|version| (join(&crd.group, version), crd.kind.clone())));
        published.chain(defined).collect()
    }

    fn crd(&self, api_version: &str, kind: &str) -> Option<&Crd> {
        self.crds.get(&(split(api_version).0.to_owned(), kind.to_owned()))
    }

    fn node(&self, (index, name): &Definition) -> Node<'_> {
        let definitions = &self.definitions[*index];
        Node { schema: &definitions[name], definitions: Some(definitions) }
    }
}
