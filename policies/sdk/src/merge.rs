//! Applies a change that was made through a Rust type to the original value, keeping fields that the type lacks.

use serde_json::{Map, Value};

/// `before` and `after` are the type's view of `original`, before and after the change.
pub fn carry_over(original: Value, before: &Value, after: Value) -> Value {
    match (original, before, after) {
        (original, before, after) if *before == after => original,
        (Value::Object(mut members), Value::Object(before), Value::Object(after)) => {
            let mut merged = Map::new();
            for (key, new) in after {
                let member = match (members.get_mut(&key).map(Value::take), before.get(&key)) {
                    (Some(member), Some(old)) => carry_over(member, old, new),
                    (None, Some(old)) if *old == new => continue,
                    (None, Some(old)) if old.is_object() && new.is_object() => {
                        carry_over(Map::new().into(), old, new)
                    }
                    _ => new,
                };
                merged.insert(key, member);
            }
            for (key, member) in members.into_iter().filter(|(key, _)| !before.contains_key(key)) {
                merged.entry(key).or_insert(member);
            }
            Value::Object(merged)
        }
        (Value::Array(items), Value::Array(before), Value::Array(after)) if items.len() == before.len() => {
            Value::Array(carry_over_items(items, before, after))
        }
        (_, _, after) => after,
    }
}

/// Pairs each item with the one that it came from: an equal one, else one of the same name, else the
/// next nameless one.
fn carry_over_items(mut items: Vec<Value>, before: &[Value], after: Vec<Value>) -> Vec<Value> {
    let mut unpaired: Vec<usize> = (0..before.len()).collect();
    let mut origins = vec![None; after.len()];
    let same_name =
        |old: &Value, new: &Value| old.get("name").is_some_and(|name| new.get("name") == Some(name));
    for alike in [Value::eq, same_name] {
        for (origin, new) in origins.iter_mut().zip(&after).filter(|(origin, _)| origin.is_none()) {
            *origin = unpaired.iter().position(|old| alike(&before[*old], new)).map(|at| unpaired.remove(at));
        }
    }
    // An item with a different name is a new item, so it must not inherit the unknown fields of an old one.
    let nameless = |value: &Value| value.get("name").is_none();
    let mut in_order = unpaired.into_iter().filter(|old| nameless(&before[*old]));
    let carry = |(origin, new): (Option<usize>, Value)| match origin
        .or_else(|| if nameless(&new) { in_order.next() } else { None })
    {
        Some(old) => carry_over(items[old].take(), &before[old], new),
        None => new,
    };
    origins.into_iter().zip(after).map(carry).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_follow_their_item_through_an_insertion() {
        let original =
            json!({"new": 1, "drop": 1, "list": [{"name": "a", "x": 1}, {"name": "b", "x": 2, "v": 1}]});
        let before = json!({"drop": 1, "default": 0, "list": [{"name": "a"}, {"name": "b", "v": 1}]});
        let after = json!({"default": 0, "list": [{"name": "z"}, {"name": "b", "v": 2}, {"name": "a"}]});
        assert_eq!(
            carry_over(original, &before, after),
            json!({"new": 1, "list": [{"name": "z"}, {"name": "b", "x": 2, "v": 2}, {"name": "a", "x": 1}]})
        );
    }
}
