//! A guest that returns a whole object may have held its numbers as floats, which turns 2^53+1 into
//! 2^53 and `1.0` into `1`. Such a difference is not an edit.

use serde_json::Value;

/// Restores the original spelling of each number in `returned` that is unchanged as a float.
pub fn restore_numbers(original: &Value, returned: &mut Value) {
    match (original, returned) {
        (Value::Number(old), Value::Number(new))
            if old.as_f64().is_some() && old.as_f64() == new.as_f64() =>
        {
            *new = old.clone();
        }
        (Value::Object(old), Value::Object(new)) => {
            for (key, member) in new {
                if let Some(old) = old.get(key) {
                    restore_numbers(old, member);
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for (position, item) in new.iter_mut().enumerate() {
                let in_place = old.get(position).filter(|old| alike(old, item));
                let nearby = || old.iter().take(MAX_SEARCH);
                let named = || nearby().find(|old| old.get("name").is_some() && old["name"] == item["name"]);
                let moved = || nearby().find(|old| alike(old, item));
                if let Some(old) = in_place.or_else(moved).or_else(named).or(old.get(position)) {
                    restore_numbers(old, item);
                }
            }
        }
        _ => {}
    }
}

/// Keeps the search for a moved item from going quadratic on a huge list.
const MAX_SEARCH: usize = 256;

/// Whether two values are equal when their numbers are compared as floats.
fn alike(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| alike(a, b)))
        }
        _ => a == b,
    }
}
