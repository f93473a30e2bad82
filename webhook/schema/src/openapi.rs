//! Finds the kinds in an OpenAPI document, v2 or v3.

use serde_json::Value;

use crate::{join, split};

const KINDS: &str = "x-kubernetes-group-version-kind";
/// The bodies of subresources and calls. They turn up in the documents of other groups, and of versions
/// that are not served.
const NOT_STORED: [&str; 5] = ["DeleteOptions", "Eviction", "Scale", "TokenRequest", "WatchEvent"];

pub(crate) struct OpenApi {
    pub definitions: Value,
    /// Each apiVersion and kind, with the name of its definition.
    pub kinds: Vec<(String, String, String)>,
    /// v2 is one document for the cluster; v3 has one for each version of a group.
    pub has_whole_groups: bool,
    pub release: Option<String>,
}

pub fn is_openapi(document: &Value) -> bool {
    document["definitions"].is_object() && !document["swagger"].is_null()
        || document["components"]["schemas"].is_object()
}

impl OpenApi {
    pub fn read(mut document: Value) -> Self {
        let has_whole_groups = document["definitions"].is_object();
        let place = if has_whole_groups { "/definitions" } else { "/components/schemas" };
        let definitions = document.pointer_mut(place).map(Value::take).unwrap_or_default();
        let mut kinds = labelled_kinds(&definitions);
        if kinds.is_empty() {
            kinds = posted_kinds(&document["paths"]);
        }
        let info = &document["info"];
        let release = info["version"].as_str().filter(|_| info["title"] == "Kubernetes").map(str::to_owned);
        Self { definitions, kinds, has_whole_groups, release }
    }
}

fn labelled_kinds(definitions: &Value) -> Vec<(String, String, String)> {
    let mut kinds = Vec::new();
    for (name, schema) in definitions.as_object().into_iter().flatten() {
        for label in schema[KINDS].as_array().into_iter().flatten() {
            // 1.6 wrote these keys with a capital.
            let text = |keys: [&str; 2]| keys.iter().find_map(|key| label[key].as_str()).unwrap_or_default();
            let kind = text(["kind", "Kind"]);
            let is_machinery = name.starts_with("io.k8s.apimachinery.");
            let is_body = name.starts_with("io.k8s.") && NOT_STORED.contains(&kind);
            if !is_machinery && !is_body {
                let api_version = join(text(["group", "Group"]), text(["version", "Version"]));
                kinds.push((api_version, kind.to_owned(), name.clone()));
            }
        }
    }
    kinds
}

/// Before Kubernetes 1.6, only the body of a POST to a collection ties a definition to a group.
fn posted_kinds(paths: &Value) -> Vec<(String, String, String)> {
    let kind = |(path, item): (&String, &Value)| {
        let api_version = match path.split('/').collect::<Vec<_>>()[..] {
            _ if path.contains("{name}") => return None,
            ["", "api", version, _, ..] => version.to_owned(),
            ["", "apis", group, version, _, ..] => join(group, version),
            _ => return None,
        };
        let mut parameters = item["post"]["parameters"].as_array()?.iter();
        let name =
            parameters.find_map(|parameter| parameter["schema"]["$ref"].as_str())?.rsplit('/').next()?;
        let kind = name.strip_prefix(split(&api_version).1)?.strip_prefix('.')?;
        Some((api_version, kind.to_owned(), name.to_owned()))
    };
    paths.as_object().into_iter().flatten().filter_map(kind).collect()
}
