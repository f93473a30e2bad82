//! Makes a kustomization's targets, inline patches and field paths follow the objects that were converted.
//!
//! Nothing here needs to be complete, because the tree is rendered and compared before it is written.

use std::ops::Range;
use std::path::PathBuf;

use json_patch::jsonptr::{Pointer, PointerBuf};
use serde_json::Value;
use wasmgate_core::ObjectReference;
use wasmgate_core::kinds::group_and_version;
use wasmgate_manifest::{read_documents, splice};

use super::field_path;
use super::kustomization::{Kustomization, resolve};
use crate::admission::Admission;

#[derive(Clone)]
pub struct Conversion {
    /// With its old apiVersion.
    pub object: ObjectReference,
    pub to: String,
}

pub struct Retarget<'a> {
    pub admission: &'a Admission<'a>,
    pub conversions: &'a [Conversion],
}

/// A file that holds a part of a kustomization.
pub enum Part {
    /// With the target as it was written.
    Patch(Value),
    Replacements,
    /// A file under `configurations`.
    FieldSpecs,
}

impl Retarget<'_> {
    /// Returns the files that hold further parts of it.
    pub fn kustomization(&self, own: &Kustomization, value: &mut Value) -> Vec<(PathBuf, Part)> {
        let mut parts = Vec::new();
        for key in ["patches", "patchesJson6902", "patchesStrategicMerge"] {
            parts.extend(items(value, key).filter_map(|entry| self.patch(own, entry)));
        }
        for replacement in items(value, "replacements") {
            parts.extend(file(own, &replacement["path"]).map(|file| (file, Part::Replacements)));
            self.replacement(replacement);
        }
        for variable in items(value, "vars") {
            let selector = variable["objref"].clone();
            self.indexed_path(variable.pointer_mut("/fieldref/fieldpath"), &selector);
            self.select(variable.get_mut("objref"));
        }
        parts.extend(
            items(value, "configurations").filter_map(|name| Some((file(own, name)?, Part::FieldSpecs))),
        );
        parts
    }

    /// A transformer has the fields of a patch's entry, or of a kustomization.
    pub fn transformer(&self, own: &Kustomization, value: &mut Value) -> Vec<(PathBuf, Part)> {
        self.patch(own, value).into_iter().chain(self.kustomization(own, value)).collect()
    }

    fn patch(&self, own: &Kustomization, entry: &mut Value) -> Option<(PathBuf, Part)> {
        let (target, file) = (entry["target"].clone(), file(own, &entry["path"]));
        self.select(entry.get_mut("target"));
        let inline = if entry.is_string() { Some(entry) } else { entry.get_mut("patch") };
        if let Some(Value::String(text)) = inline {
            *text = self.inline_patch(text, &target);
        }
        Some((file?, Part::Patch(target)))
    }

    pub fn part(&self, part: &Part, value: &mut Value) {
        match (part, value) {
            (Part::Patch(target), Value::Array(operations)) => {
                operations.iter_mut().for_each(|operation| self.operation(operation, target));
            }
            // A strategic merge patch in a file is repaired as a manifest.
            (Part::Patch(_), _) => {}
            (Part::Replacements, Value::Array(list)) => list.iter_mut().for_each(|it| self.replacement(it)),
            (Part::Replacements, replacement) => self.replacement(replacement),
            (Part::FieldSpecs, value) => self.field_specs(value),
        }
    }

    fn field_specs(&self, value: &mut Value) {
        if let (Some(path), true) = (value["path"].as_str(), value["kind"].is_string()) {
            let steps: Vec<_> = path.split('/').map(str::to_owned).collect();
            if let Some((steps, _)) = self.field(value, &steps, None) {
                value["path"] = steps.join("/").into();
            }
            self.select(Some(value));
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.field_specs(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.field_specs(field)),
            _ => {}
        }
    }

    fn inline_patch(&self, text: &str, target: &Value) -> String {
        let convert = |value: &mut Value| {
            if let Some(repaired) = self.admission.repair_patch(value) {
                *value = repaired;
            }
            self.part(&Part::Patch(target.clone()), value);
        };
        splice(text, &edit_documents(text, convert))
    }

    fn operation(&self, operation: &mut Value, target: &Value) {
        for key in ["from", "path"] {
            let Some(pointer) = operation[key].as_str().and_then(|text| Pointer::parse(text).ok()) else {
                continue;
            };
            let steps: Vec<_> = pointer.tokens().map(|token| token.decoded().into_owned()).collect();
            let value = operation.get("value");
            let Some((steps, converted)) = self.field(target, &steps, value) else { continue };
            if value.is_some() {
                operation["value"] = converted;
            }
            operation[key] = PointerBuf::from_tokens(steps).to_string().into();
        }
    }

    fn replacement(&self, replacement: &mut Value) {
        if let Some(source) = replacement.get_mut("source") {
            let selector = source.clone();
            self.dotted_path(source.get_mut("fieldPath"), &selector);
            self.select(Some(source));
        }
        for target in items(replacement, "targets") {
            let selector = target["select"].clone();
            items(target, "fieldPaths").for_each(|path| self.dotted_path(Some(path), &selector));
            self.select(target.get_mut("select"));
            items(target, "reject").for_each(|rejected| self.select(Some(rejected)));
        }
    }

    /// Such as `spec.rules[0].host`.
    fn indexed_path(&self, path: Option<&mut Value>, selector: &Value) {
        let Some(Value::String(path)) = path else { return };
        let steps: Vec<_> = path.replace(']', "").split(['.', '[']).map(str::to_owned).collect();
        if let Some((steps, _)) = self.field(selector, &steps, None) {
            let written = |step: &String| {
                if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") }
            };
            *path = steps.iter().map(written).collect::<String>().trim_start_matches('.').to_owned();
        }
    }

    fn dotted_path(&self, path: Option<&mut Value>, selector: &Value) {
        let Some(Value::String(path)) = path else { return };
        let mut steps: Vec<String> = Vec::new();
        for piece in path.split('.') {
            match steps.last_mut().filter(|last| last.starts_with('[') && !last.ends_with(']')) {
                Some(unclosed) => unclosed.extend([".", piece]),
                None => steps.push(piece.to_owned()),
            }
        }
        if let Some((steps, _)) = self.field(selector, &steps, None) {
            *path = steps.join(".");
        }
    }

    /// Returns `None` if the field stays as it is.
    fn field(
        &self,
        selector: &Value,
        steps: &[String],
        value: Option<&Value>,
    ) -> Option<(Vec<String>, Value)> {
        self.selected(selector)
            .into_iter()
            .filter_map(|it| field_path::convert(self.admission, it, steps, value))
            .find(|(new_steps, new)| new_steps != steps || value.is_some_and(|old| old != new))
    }

    /// Changes the group and the version where the selector states them.
    fn select(&self, selector: Option<&mut Value>) {
        let Some(selector) = selector else { return };
        let versions: Vec<_> = self.selected(selector).into_iter().map(|it| it.to.as_str()).collect();
        let Some(to) = versions.first().filter(|first| versions.iter().all(|it| it == *first)) else {
            return;
        };
        let (group, version) = group_and_version(to);
        for (key, new) in [("apiVersion", *to), ("group", group), ("version", version)] {
            if let Some(stated) = selector.get_mut(key).filter(|stated| **stated != "") {
                *stated = new.into();
            }
        }
    }

    /// Names are not compared, because a kustomization in between may change them.
    fn selected(&self, selector: &Value) -> Vec<&Conversion> {
        let is_selected = |conversion: &&Conversion| {
            let ObjectReference { api_version, kind, .. } = &conversion.object;
            let (group, version) = group_and_version(api_version);
            let wanted = [
                ("apiVersion", api_version.as_str()),
                ("group", group),
                ("version", version),
                ("kind", kind),
            ];
            wanted
                .iter()
                .all(|(key, own)| selector[key].as_str().is_none_or(|stated| ["", own].contains(&stated)))
        };
        self.conversions.iter().filter(|_| selector.is_object()).filter(is_selected).collect()
    }
}

/// The range and the new text of each document that `change` alters and that can be edited.
pub fn edit_documents(text: &str, mut change: impl FnMut(&mut Value)) -> Vec<(Range<usize>, String)> {
    let edits = read_documents(text).flatten().filter_map(|document| {
        let mut value = document.value().clone();
        change(&mut value);
        let edited = (value != *document.value()).then(|| document.edit(&value))?.ok()?;
        Some((document.range(), edited.text))
    });
    edits.collect()
}

fn file(own: &Kustomization, name: &Value) -> Option<PathBuf> {
    resolve(&own.folder, name.as_str()?)
}

fn items<'a>(owner: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    owner.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
