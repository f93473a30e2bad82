//! Asks the chain about a manifest, or about a patch for one.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use wasmgate_core::json::Change;
use wasmgate_core::kinds::{Resource, group_and_version};
use wasmgate_core::{
    Chain, Finding, GroupVersionKind, Level, Operation, Path, RequestBuilder, ReviewError, Step, Verdict,
    carry_over,
};

use crate::known::Known;

pub struct Admission<'a> {
    pub chain: Chain,
    /// The resources that the CRDs among the inputs define, by group and kind.
    resources: HashMap<(&'a str, &'a str), Resource>,
    namespace: &'a str,
    pub known: Known,
}

/// The verdict, and the object with the edits that are kept.
pub type Answer = (Verdict, Option<Value>);

impl<'a> Admission<'a> {
    pub fn new(chain: Chain, crds: &'a [Value], namespace: &'a str) -> Self {
        let resources = crds.iter().filter_map(defined_resource).collect();
        Self { chain, resources, namespace, known: Known::default() }
    }

    /// Policies find the object as the API server would store it: with defaults, and in a version that it serves.
    pub fn add_to_inventory(&self, mut object: Value) {
        if GroupVersionKind::of(&object).is_some_and(|kind| !self.chain.looks_up(&kind))
            && let Ok((_, Some(converted))) = self.admit_once(&object)
        {
            object = converted;
        }
        let namespace = self.namespace_of(&object);
        self.chain.add_manifest(&self.known.request_for(&object, &namespace).0, &namespace);
    }

    /// A repaired object is judged again, since it is what will be applied.
    pub fn admit(&self, object: &Value) -> Result<Answer, ReviewError> {
        let (mut verdict, edited) = self.admit_once(object)?;
        let has_own_policies = || self.chain.policies().iter().any(|policy| !policy.has_stock_matching);
        let Some(repaired) = edited.as_ref().filter(|_| has_own_policies() && verdict.is_allowed()) else {
            return Ok((verdict, edited));
        };
        let (mut again, edited_again) = self.admit_once(repaired)?;
        if repaired["apiVersion"] == object["apiVersion"] {
            let unsettled = again.findings.into_iter().filter(|it| it.level == Level::Changed).take(1);
            let message = "it would change its own result again, so each further `fix` adds to this one";
            verdict.findings.extend(
                unsettled.map(|it| Finding { policy: it.policy, ..Finding::new(Level::Warning, message) }),
            );
            return Ok((verdict, edited));
        }
        // Most rules take only the version that the object has been converted to.
        let has_run =
            |finding: &Finding| verdict.runs.iter().any(|run| finding.policy.as_ref() == Some(&run.policy));
        again.findings.retain(|finding| !has_run(finding) || finding.level == Level::Changed);
        verdict.findings.extend(again.findings);
        Ok((verdict, edited_again.or(edited)))
    }

    /// Policies see the object as the API server would show it. Only their edits are carried over to what was written.
    fn admit_once(&self, object: &Value) -> Result<Answer, ReviewError> {
        let namespace = self.namespace_of(object);
        let (completed, old) = self.known.request_for(object, &namespace);
        let verdict = self.ask(&completed, old.as_ref(), Value::Null)?;
        let edited = verdict.review().object().filter(|_| verdict.is_edited()).map(|edited| {
            let mut edited = carry_over(object.clone(), &completed, edited.to_value());
            // A Secret's `stringData` would override an edit of its `data`.
            let after = verdict.review().object().and_then(|it| it.at(&["data"]));
            if let Some(texts) = edited
                .get_mut("stringData")
                .and_then(Value::as_object_mut)
                .filter(|_| completed.get("stringData").is_none())
            {
                texts.retain(|key, _| {
                    after.and_then(|it| it.get(key)).is_some_and(|it| it.to_value() == completed["data"][key])
                });
            }
            edited
        });
        Ok((verdict, edited))
    }

    /// It is empty for a cluster-scoped object.
    pub fn namespace_of(&self, object: &Value) -> String {
        let stated = object["metadata"]["namespace"].as_str().unwrap_or_default();
        GroupVersionKind::of(object).map(|kind| self.namespace_for(&kind, stated)).unwrap_or_default()
    }

    pub fn namespace_for(&self, kind: &GroupVersionKind, stated: &str) -> String {
        match stated {
            _ if !self.resource_of(kind).namespaced => String::new(),
            "" => self.namespace.to_owned(),
            _ => stated.to_owned(),
        }
    }

    fn resource_of(&self, kind: &GroupVersionKind) -> Resource {
        let group = kind.group_and_version().0;
        let defined = self.resources.get(&(group, kind.kind.as_str())).or(self.known.resources.get(kind));
        defined.cloned().unwrap_or_else(|| Resource::guess(group, &kind.kind))
    }

    /// A patch gains no field, because that would override the object's own. The object gets it instead.
    pub fn admit_patch(&self, patch: &Value) -> Result<Answer, ReviewError> {
        let mut verdict = self.ask(patch, None, json!({"options": {"patch": true}}))?;
        verdict.findings.retain_mut(|finding| self.holds_for_a_patch(finding, patch));
        let Some(mut edited) = verdict.changed_object() else { return Ok((verdict, None)) };
        let changes = verdict.changes();
        let removed = changes.iter().filter_map(|change| change.old.as_ref()).flat_map(scalars).collect();
        let (kept, undone): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| !overrides_the_object(change, &removed, patch));
        undone.iter().rev().for_each(|change| remove(&mut edited, &change.path));
        verdict.findings.retain(|it| {
            it.level != Level::Changed || kept.iter().any(|change| change.path.overlaps(&it.path))
        });
        Ok((verdict, Some(edited)))
    }

    /// What a patch lacks, its base may have. Only a denial of a value that it states is certain.
    fn holds_for_a_patch(&self, finding: &mut Finding, patch: &Value) -> bool {
        let policy =
            self.chain.policies().iter().find(|policy| finding.policy.as_ref() == Some(&policy.name));
        let Some(policy) =
            policy.filter(|it| !it.has_stock_matching && (finding.is_violation() || finding.is_failure()))
        else {
            return true;
        };
        let Some(value) = finding.path.find(patch) else { return false };
        let is_about_a_whole = value.is_object() || value.is_array();
        if finding.is_failure() || (is_about_a_whole && policy.interface == "cel") {
            let message =
                format!("a patch alone cannot be judged; check its overlay with -k: {}", finding.message);
            *finding = Finding {
                policy: finding.policy.take(),
                path: finding.path.clone(),
                ..Finding::new(Level::Warning, message)
            };
        }
        true
    }

    pub fn repair_patch(&self, patch: &Value) -> Option<Value> {
        self.admit_patch(patch).ok()?.1
    }

    fn ask(&self, object: &Value, old: Option<&Value>, overrides: Value) -> Result<Verdict, ReviewError> {
        let request = RequestBuilder {
            operation: if old.is_some() { Operation::Update } else { Operation::Create },
            old_object: old.unwrap_or(&Value::Null),
            default_namespace: self.namespace,
            resource: GroupVersionKind::of(object).map(|kind| self.resource_of(&kind)),
            overrides,
            ..RequestBuilder::create(object)
        };
        Ok(self.chain.admit(&request.build()?.of_a_manifest()))
    }
}

fn defined_resource(crd: &Value) -> Option<((&str, &str), Resource)> {
    let spec = &crd["spec"];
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
    !has_moved
        && first_item.is_none_or(|item| {
            is_merged_by_name(patch, if item == *path { Some(added) } else { item.find(patch) })
        })
}

/// kustomize merges lists such as `containers` by name, and replaces those of a custom resource.
fn is_merged_by_name(patch: &Value, item: Option<&Value>) -> bool {
    let group = group_and_version(patch["apiVersion"].as_str().unwrap_or_default()).0;
    let is_built_in = !group.contains('.') || (group.ends_with(".k8s.io") && group != "apiextensions.k8s.io");
    is_built_in && item.is_some_and(|item| item.get("name").is_some())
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
    let [parent @ .., last] = &path.0[..] else { return };
    match (object.pointer_mut(&Path(parent.to_vec()).pointer()), last) {
        (Some(Value::Object(fields)), Step::Key(key)) => drop(fields.shift_remove(key)),
        (Some(Value::Array(items)), Step::Index(index)) if *index < items.len() => drop(items.remove(*index)),
        _ => {}
    }
}
