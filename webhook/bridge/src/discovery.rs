//! The discovery documents. The API server derives its aggregated ones from these.

use serde_json::{Value, json};
use wasmgate_core::kinds::group_and_version;

use crate::catalog::{self, Resource};

const VERBS: [&str; 8] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

/// Returns each document with the URL path that serves it.
pub fn documents(resources: &[&'static Resource]) -> Vec<(String, Value)> {
    let (mut documents, mut groups) = (Vec::new(), Vec::new());
    let versions = catalog::versions(resources);
    for of_group in versions.chunk_by(|a, b| group_and_version(a).0 == group_and_version(b).0) {
        let name = group_and_version(of_group[0]).0;
        let entry =
            |version: &&str| json!({"groupVersion": version, "version": group_and_version(version).1});
        let entries: Vec<_> = of_group.iter().rev().map(entry).collect();
        let group = json!({
            "kind": "APIGroup", "apiVersion": "v1", "name": name,
            "versions": entries, "preferredVersion": entries[0],
        });
        documents.push((format!("/apis/{name}"), group.clone()));
        groups.push(group);
    }
    documents
        .push(("/apis".to_owned(), json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})));
    for version in versions {
        let entries: Vec<_> =
            resources.iter().filter(|it| it.old == version).flat_map(|it| entries(it)).collect();
        let list = json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version, "resources": entries});
        documents.push((format!("/apis/{version}"), list));
    }
    documents
}

/// There are no short names or categories: `kubectl get ing` and `get all` must not find a second match.
fn entries(resource: &Resource) -> Vec<Value> {
    let entry = |name: String, singular: String, verbs: &[&str]| {
        json!({
            "name": name, "singularName": singular, "namespaced": resource.is_namespaced(),
            "kind": resource.kind, "verbs": verbs,
        })
    };
    let mut entries = vec![entry(resource.plural.to_owned(), resource.kind.to_lowercase(), &VERBS)];
    for name in resource.subresources() {
        let mut entry =
            entry(format!("{}/{name}", resource.plural), String::new(), &["get", "patch", "update"]);
        if *name == "scale" {
            json_patch::merge(&mut entry, &json!({"group": "autoscaling", "version": "v1", "kind": "Scale"}));
        }
        entries.push(entry);
    }
    entries
}
