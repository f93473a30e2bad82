//! The defaults that the API server adds before any webhook sees an object.

use serde_json::{Value, json};

/// Adds what a Pod gets and a template does not.
pub(crate) fn complete_pod(spec: &mut Value) {
    let account = spec.get("serviceAccount").filter(|name| name.is_string()).cloned();
    fill(spec, "serviceAccountName", account.unwrap_or(json!("default")));
    for list in ["initContainers", "containers"] {
        for resources in items(spec, list).filter_map(|container| container.get_mut("resources")) {
            for (name, limit) in
                resources.get("limits").and_then(Value::as_object).cloned().unwrap_or_default()
            {
                fill(resources, "requests", json!({}));
                fill(&mut resources["requests"], &name, limit);
            }
        }
    }
}

fn fill(map: &mut Value, key: &str, default: Value) {
    if let Some(map) = map.as_object_mut().filter(|map| map.get(key).is_none_or(Value::is_null)) {
        map.insert(key.to_owned(), default);
    }
}

fn items<'a>(map: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    map.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
