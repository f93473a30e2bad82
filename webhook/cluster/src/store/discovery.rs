//! The resources that a cluster stores, and the versions in which it serves each.

use futures_util::{StreamExt, stream};
use serde_json::Value;
use wasmgate_core::kinds::Resource;
use wasmgate_core::{Kind, ObjectName};

use super::{Store, escape};
use crate::Error;

const CALLS_AT_ONCE: usize = 16;
/// Its resources, but for the oldest, are other names for those of newer groups.
const ALIAS_GROUP: &str = "extensions";

/// One version of one resource.
#[derive(Clone, Debug)]
pub struct Collection {
    pub kind: Kind,
    pub resource: Resource,
    /// Whether `status` is written apart from the rest.
    pub has_status: bool,
}

#[derive(Default)]
pub struct Discovery {
    /// For each resource, every way to list its objects, the preferred one first.
    pub resources: Vec<Vec<Collection>>,
    /// The API versions that did not answer.
    pub failures: Vec<(String, Error)>,
}

impl Store {
    pub async fn discover(&self) -> Result<Discovery, Error> {
        let groups = self.get("/apis").await?.unwrap_or_default();
        let ask = |api_version: String| async move {
            let listing = self.get(&root(&api_version)).await;
            (api_version, listing)
        };
        let mut answers = stream::iter(api_versions(&groups)).map(ask).buffered(CALLS_AT_ONCE);
        let mut discovery = Discovery::default();
        while let Some((api_version, answer)) = answers.next().await {
            match answer {
                Ok(Some(listing)) => discovery.add(&api_version, &listing),
                Ok(None) => {
                    let error = Error::Unusable("it is announced, but not served".to_owned());
                    discovery.failures.push((api_version, error));
                }
                Err(error) => discovery.failures.push((api_version, error)),
            }
        }
        Ok(discovery)
    }
}

/// In the order of preference.
fn api_versions(groups: &Value) -> Vec<String> {
    let mut groups: Vec<&Value> = groups["groups"].as_array().into_iter().flatten().collect();
    groups.sort_by_key(|group| group["name"] == ALIAS_GROUP);
    let mut all = vec!["v1".to_owned()];
    for group in groups {
        let others = group["versions"].as_array().into_iter().flatten();
        for version in [&group["preferredVersion"]].into_iter().chain(others) {
            let name = version["groupVersion"].as_str().map(str::to_owned);
            all.extend(name.filter(|name| !all.contains(name)));
        }
    }
    all
}

pub(super) fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

impl Discovery {
    pub fn find(&self, kind: &Kind) -> Option<&Collection> {
        self.resources.iter().flatten().find(|collection| collection.kind == *kind)
    }

    /// The kind's collection, nothing if it is not served, or why that is not known.
    pub fn resolve(&self, kind: &Kind) -> Result<Option<&Collection>, &Error> {
        match self.failures.iter().find(|(api_version, _)| *api_version == kind.api_version) {
            Some((_, error)) => Err(error),
            None => Ok(self.find(kind)),
        }
    }

    fn add(&mut self, api_version: &str, listing: &Value) {
        let entries = listing["resources"].as_array().map(Vec::as_slice).unwrap_or_default();
        for entry in entries {
            let (Some(plural), Some(kind)) = (entry["name"].as_str(), entry["kind"].as_str()) else {
                continue;
            };
            let allows = |verb: &str| entry["verbs"].as_array().is_some_and(|all| all.contains(&verb.into()));
            // What cannot be created, such as a Pod's metrics, is computed rather than stored.
            if plural.contains('/') || !allows("list") || !allows("create") {
                continue;
            }
            let collection = Collection {
                kind: Kind::new(api_version, kind),
                resource: Resource { plural: plural.to_owned(), namespaced: entry["namespaced"] == true },
                has_status: entries.iter().any(|other| other["name"] == format!("{plural}/status")),
            };
            match self.resources.iter_mut().find(|versions| collection.is_another_way_to(&versions[0])) {
                Some(versions) => versions.push(collection),
                None => self.resources.push(vec![collection]),
            }
        }
    }
}

impl Collection {
    /// For a kind of the core group.
    pub fn core(kind: &str, namespaced: bool) -> Self {
        let resource = Resource { namespaced, ..Resource::guess("", kind) };
        Self { kind: Kind::new("v1", kind), resource, has_status: false }
    }

    pub fn group(&self) -> &str {
        self.kind.group_and_version().0
    }

    /// As RBAC and kubectl name it, such as `deployments.apps`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.resource.plural, self.group()).trim_end_matches('.').to_owned()
    }

    pub fn path_of(&self, object: &ObjectName) -> String {
        let namespace = Some(object.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        format!("{}/{}", self.path(namespace), escape(&object.name))
    }

    pub(super) fn path(&self, namespace: Option<&str>) -> String {
        let within = namespace.map(|name| format!("/namespaces/{}", escape(name))).unwrap_or_default();
        format!("{}{within}/{}", root(&self.kind.api_version), escape(&self.resource.plural))
    }

    fn is_another_way_to(&self, preferred: &Self) -> bool {
        let took_over = ["apps", "networking.k8s.io", "policy"].contains(&preferred.group());
        self.resource.plural == preferred.resource.plural
            && (self.group() == preferred.group() || (self.group() == ALIAS_GROUP && took_over))
    }
}
