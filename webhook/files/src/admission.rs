//! Asks the chain about a manifest, or about a patch for one.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use wasmgate_core::json::Change;
use wasmgate_core::kinds::{Resource, group_and_version};
use wasmgate_core::{Chain, GroupVersionKind, Level, Path, RequestBuilder, ReviewError, Step, Verdict};

pub struct Admission<'a> {
    pub chain: Chain,
    /// The resources that the CRDs among the inputs define, by group and kind.
    resources: HashMap<(&'a str, &'a str), Resource>,
    namespace: &'a str,
}

/// The verdict, and the object with the edits that are kept.
pub type Answer = (Verdict, Option<Value>);

impl<'a> Admission<'a> {
    pub fn new(chain: Chain, objects: &[&'a Value], namespace: &'a str) -> Self {
        Self { chain, resources: objects.iter().copied().filter_map(defined_resource).collect(), namespace }
    }

    pub fn admit(&self, object: &Value) -> Result<Answer, ReviewError> {
        let verdict = self.ask(object, Value::Null)?;
        let edited =
            verdict.review().object().filter(|_| verdict.is_edited()).map(|edited| edited.to_value());
        Ok((verdict, edited))
    }

    /// A patch gains no field, because that would override the object's own. The object gets it instead.
    pub fn admit_patch(&self, patch: &Value) -> Result<Answer, ReviewError> {
        let mut verdict = self.ask(patch, json!({"options": {"patch": true}}))?;
        let Some(mut edited) = verdict.changed_object() else { return Ok((verdict, None)) };
        let changes = verdict.changes();
        let removed = changes.iter().filter_map(|change| change.old.as_ref()).flat_map(scalars).collect();
        let (kept, undone): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| !overrides_the_object(change, &removed, patch));
        undone.iter().for_each(|change| remove(&mut edited, &change.path));
        verdict.findings.retain(|it| {
            it.level != Level::Changed || kept.iter().any(|change| change.path.overlaps(&it.path))
        });
        Ok((verdict, Some(edited)))
    }

    pub fn repair_patch(&self, patch: &Value) -> Option<Value> {
        self.admit_patch(patch).ok()?.1
    }

    fn ask(&self, object: &Value, overrides: Value) -> Result<Verdict, ReviewError> {
        let resource = GroupVersionKind::of(object)
            .and_then(|kind| self.resources.get(&(kind.group_and_version().0, kind.kind.as_str())).cloned());
        let request = RequestBuilder {
            default_namespace: self.namespace,
            resource,
            overrides,
            ..RequestBuilder::create(object)
        };
        Ok(self.chain.admit(&request.build()?.of_a_manifest()))
    }
}

fn defined_resource(object: &Value) -> Option<((&str, &str), Resource)> {
    let spec = object.get("spec").filter(|_| object["kind"] == "CustomResourceDefinition")?;
    let plural = spec["names"]["plural"].as_str()?.to_owned();
    let resource = Resource { plural, namespaced: spec["scope"] != "Cluster" };
    Some(((spec["group"].as_str()?, spec["names"]["kind"].as_str()?), resource))
}

/// Whether the change adds a field that has not just moved, and that is not in a list which the patch replaces whole.
fn overrides_the_object(change: &Change, removed: &HashSet<String>, patch: &Value) -> bool {
    let Change { path, old: None, new: Some(added) } = change else { return false };
    let has_moved = scalars(added).iter().any(|scalar| removed.contains(scalar));
    let first_item =
        path.0.iter().position(|step| matches!(step, Step::Index(_))).map(|at| Path(path.0[..=at].to_vec()));
    !has_moved && first_item.is_none_or(|item| is_merged_by_name(patch, &item))
}

/// kustomize merges lists such as `containers` by name, and replaces those of a custom resource.
fn is_merged_by_name(patch: &Value, item: &Path) -> bool {
    let group = group_and_version(patch["apiVersion"].as_str().unwrap_or_default()).0;
    let is_built_in = !group.contains('.') || (group.ends_with(".k8s.io") && group != "apiextensions.k8s.io");
    is_built_in && item.find(patch).is_some_and(|item| item.get("name").is_some())
}

/// As text, since a conversion may make a number of a string.
fn scalars(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::Object(fields) => fields.values().flat_map(scalars).collect(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

fn remove(object: &mut Value, path: &Path) {
    if let [parent @ .., Step::Key(key)] = &path.0[..]
        && let Some(Value::Object(fields)) = object.pointer_mut(&Path(parent.to_vec()).pointer())
    {
        fields.shift_remove(key);
    }
}
