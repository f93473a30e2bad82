//! A mutation's JSON patch, with the API server's departures from RFC 6902.

use serde_json::{Value, json};
use wasmgate_core::{Budget, Failure};

/// `None` if a `test` fails, which is no error.
pub fn apply(mut object: Value, patch: Value, budget: &mut Budget) -> Result<Option<Value>, Failure> {
    let Value::Array(operations) = patch else {
        return Err("it must evaluate to a list of JSONPatch".into());
    };
    for (index, mut operation) in operations.into_iter().enumerate() {
        let pointer = operation["path"].as_str().ok_or_else(|| format!("patch[{index}] has no path"))?;
        let pointer = counted_from_the_start(&object, pointer, operation["op"] == "add");
        let is_in_a_map = has_a_map_as_parent(&object, &pointer);
        let value = operation["value"].take();
        if operation["op"] == "test" {
            match object.pointer(&pointer).or(is_in_a_map.then_some(&Value::Null)) {
                Some(found) if *found == value => continue,
                Some(_) => return Ok(None),
                None => return Err(format!("patch[{index}] at {pointer}: path is invalid").into()),
            }
        }
        // There, `replace` also adds a member that is missing.
        if operation["op"] == "replace" && is_in_a_map {
            operation["op"] = json!("add");
        }
        // And to copy one that is missing adds a null.
        let from = operation["from"].as_str().unwrap_or_default();
        if operation["op"] == "copy" && object.pointer(from).is_none() && has_a_map_as_parent(&object, from) {
            operation["op"] = json!("add");
        }
        (operation["path"], operation["value"]) = (pointer.into(), value);
        let operation: ::json_patch::PatchOperation =
            serde_json::from_value(operation).map_err(|error| format!("patch[{index}]: {error}"))?;
        budget.patch(&mut object, index, &operation)?;
    }
    Ok(Some(object))
}

fn has_a_map_as_parent(object: &Value, pointer: &str) -> bool {
    pointer.rsplit_once('/').and_then(|(parent, _)| object.pointer(parent)).is_some_and(Value::is_object)
}

/// A negative last index counts from the end of its list. `add` at -1 appends.
fn counted_from_the_start(object: &Value, pointer: &str, adds: bool) -> String {
    let resolved = pointer.rsplit_once("/-").and_then(|(parent, back)| {
        let length = object.pointer(parent)?.as_array()?.len() + usize::from(adds);
        Some(format!("{parent}/{}", length.checked_sub(back.parse().ok()?)?))
    });
    resolved.unwrap_or_else(|| pointer.to_owned())
}
