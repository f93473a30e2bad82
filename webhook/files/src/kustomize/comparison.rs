//! Compares what an overlay would deploy with what it should.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use wasmgate_core::json::{Document, diff};
use wasmgate_core::{Excerpt, ObjectReference};

/// kustomize ends a generated object's name with a hash of ten of these.
const HASH_LETTERS: &str = "2456789bcdfghkmt";

/// Describes the first difference.
pub fn difference(expected: Vec<Value>, actual: Vec<Value>) -> Option<String> {
    let (expected, mut actual) = (by_name(expected), by_name(actual));
    for (key, expected) in expected {
        let object = ObjectReference::of(&expected);
        match actual.remove(&key) {
            None => return Some(format!("{object} would be missing")),
            Some(actual) if actual != expected => {
                let field = (!object.is_secret()).then(|| first_field(&expected, &actual)).flatten();
                return Some(format!("in {object}, {}", field.as_deref().unwrap_or("a value would differ")));
            }
            Some(_) => {}
        }
    }
    actual.values().next().map(|extra| format!("{} would be added", ObjectReference::of(extra)))
}

fn first_field(expected: &Value, actual: &Value) -> Option<String> {
    let [expected, actual] = [expected, actual].map(Document::from_value);
    let change = diff(expected.ok()?.root(), actual.ok()?.root()).into_iter().next()?;
    let show = |value: Option<Value>| {
        value.map_or("unset".to_owned(), |it| Excerpt::of_json(&it.to_string()).to_string())
    };
    Some(format!("{} would be {} instead of {}", change.path, show(change.new), show(change.old)))
}

/// The number tells apart objects of one name in different groups.
fn by_name(mut objects: Vec<Value>) -> BTreeMap<(ObjectReference, usize), Value> {
    let plain_names = objects.iter().filter_map(without_hash).collect();
    objects.iter_mut().for_each(|object| rename(object, &plain_names));
    objects.sort_by_cached_key(ObjectReference::of);
    let mut counts = BTreeMap::new();
    let keyed = objects.into_iter().map(|object| {
        let name = ObjectReference { api_version: String::new(), ..ObjectReference::of(&object) };
        let number = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        ((name, number), object)
    });
    keyed.collect()
}

/// A repair of a generator's file changes the hash, and with it each reference to the object.
fn without_hash(object: &Value) -> Option<(String, String)> {
    let name = object["metadata"]["name"]
        .as_str()
        .filter(|_| object["kind"] == "ConfigMap" || object["kind"] == "Secret")?;
    let (plain, hash) = name.rsplit_once('-')?;
    let is_hash = hash.len() == 10 && hash.chars().all(|letter| HASH_LETTERS.contains(letter));
    is_hash.then(|| (name.to_owned(), plain.to_owned()))
}

fn rename(value: &mut Value, names: &HashMap<String, String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, names)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rename(field, names)),
        Value::String(text) => {
            if let Some(plain) = names.get(text) {
                text.clone_from(plain);
            }
        }
        _ => {}
    }
}
