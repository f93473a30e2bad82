//! Finds where a field goes when its object is converted, by converting an object that holds only that field.

use serde_json::{Value, json};

use super::Conversion;
use crate::admission::Admission;

/// Stands in where no value is given. It is a number, because a backend's port usually is.
const MARKER: u16 = 65001;

/// Returns the field's new steps and its converted value. A step is a key, or selects an item of a list.
pub fn convert(
    admission: &Admission,
    conversion: &Conversion,
    steps: &[String],
    value: Option<&Value>,
) -> Option<(Vec<String>, Value)> {
    let leaf = value.cloned().unwrap_or(MARKER.into());
    let wrap =
        |inner, step: &String| if selects_an_item(step) { json!([inner]) } else { json!({step: inner}) };
    let mut skeleton = steps.iter().rev().fold(leaf.clone(), wrap);
    let fields = skeleton.as_object_mut().filter(|_| {
        !matches!(steps.first().map(String::as_str), None | Some("apiVersion" | "kind" | "metadata"))
    })?;
    let old = &conversion.object;
    fields.insert("apiVersion".into(), old.api_version.as_str().into());
    fields.insert("kind".into(), old.kind.as_str().into());
    fields.insert("metadata".into(), json!({"name": old.name, "namespace": old.namespace}));
    let converted = admission.repair_patch(&skeleton)?;

    let mut node = &converted;
    for (depth, step) in steps.iter().enumerate() {
        match if selects_an_item(step) { node.get(0) } else { node.get(step) } {
            Some(child) => node = child,
            None => {
                let (moved, value) = find(node, &leaf, &steps[depth..])?;
                return Some(([&steps[..depth], &moved].concat(), value.clone()));
            }
        }
    }
    Some((steps.to_vec(), node.clone()))
}

/// An index, a JSON patch's `-`, or a replacement's `*` or `[name=web]`.
fn selects_an_item(step: &str) -> bool {
    step == "-"
        || step == "*"
        || step.parse::<usize>().is_ok()
        || (step.starts_with('[') && step.contains('='))
}

/// Looks for a scalar by its value. A collection is converted too, so it is found only if its key was renamed.
fn find<'a>(node: &'a Value, leaf: &Value, old_steps: &[String]) -> Option<(Vec<String>, &'a Value)> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match node {
        Value::Object(fields)
            if (leaf.is_object() || leaf.is_array()) && old_steps.len() == 1 && fields.len() == 1 =>
        {
            fields.iter().next().map(|(key, value)| (vec![key.clone()], value))
        }
        Value::Object(fields) => fields.iter().find_map(|(key, inner)| {
            let (rest, value) = find(inner, leaf, &[])?;
            Some(([vec![key.clone()], rest].concat(), value))
        }),
        _ => (text(node) == text(leaf)).then(|| (Vec::new(), node)),
    }
}
