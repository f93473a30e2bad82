//! What `kubectl apply` makes of a manifest where the object exists already.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::kinds::{Resource, built_in_kind, group_and_version};
use crate::merge_keys::{ListType, list_type};

/// The stored object with the manifest's fields, and without those that only the previous manifest had.
pub fn applied_over(stored: &Value, previous: &Value, manifest: &Value) -> Value {
    let (kind, api_version) =
        (manifest["kind"].as_str().unwrap_or_default(), manifest["apiVersion"].as_str());
    let group = group_and_version(api_version.unwrap_or_default()).0;
    let is_built_in = built_in_kind(group, &Resource::guess(group, kind).plural).is_some();
    merge(stored, previous, manifest, &mut vec![kind], is_built_in)
}

fn merge<'a>(
    stored: &Value,
    previous: &Value,
    manifest: &'a Value,
    path: &mut Vec<&'a str>,
    merges_lists: bool,
) -> Value {
    match (stored, manifest) {
        (Value::Object(stored), Value::Object(stated)) => {
            // These hold one of several alternatives, so kubectl drops the ones that the manifest leaves out.
            let is_one_of = merges_lists
                && matches!(path.last(), Some(&("strategy" | "volumes")))
                && previous != manifest;
            let is_kept =
                |key: &String| stated.contains_key(key) || (previous.get(key).is_none() && !is_one_of);
            let mut merged: Map<_, _> = stored
                .iter()
                .filter(|(key, _)| is_kept(key))
                .map(|(key, it)| (key.clone(), it.clone()))
                .collect();
            for (key, value) in stated {
                path.push(key);
                let member =
                    merge(stored.get(key).unwrap_or(&Value::Null), &previous[key], value, path, merges_lists);
                merged.insert(key.clone(), member);
                path.pop();
            }
            merged.into()
        }
        (Value::Array(stored), Value::Array(stated))
            if merges_lists && list_type(path) != ListType::Atomic =>
        {
            let list_type = list_type(path);
            let by_key = |items: &[Value]| -> HashMap<_, _> {
                items.iter().map(|it| (list_type.key_of(it), it.clone())).collect()
            };
            let (old, new) = (by_key(stored), by_key(stated));
            let earlier = by_key(previous.as_array().map_or(&[], |items| items));
            let mut item = |item: &'a Value| {
                let [stored, previous] =
                    [&old, &earlier].map(|items| items.get(&list_type.key_of(item)).unwrap_or(&Value::Null));
                merge(stored, previous, item, path, merges_lists)
            };
            let is_kept = |item: &&Value| {
                [&new, &earlier].iter().all(|items| !items.contains_key(&list_type.key_of(item)))
            };
            stated.iter().map(&mut item).chain(stored.iter().filter(is_kept).cloned()).collect()
        }
        _ => manifest.clone(),
    }
}
