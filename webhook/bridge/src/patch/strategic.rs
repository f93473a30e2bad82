//! Strategic merge patches, with the merge keys of the cluster's own schema.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::openapi::Schema;

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const ORDER: &str = "$setElementOrder/";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";

pub fn merge(target: &mut Value, patch: &Value, schema: Schema<'_>) -> Result<(), String> {
    let Value::Object(patch) = patch else {
        *target = patch.clone();
        return Ok(());
    };
    let mut members = match target.take() {
        Value::Object(members) if !schema.has_strategy("replace") => members,
        _ => Map::new(),
    };
    match patch.get(DIRECTIVE) {
        None => merge_members(&mut members, patch, schema)?,
        Some(directive) if directive == "delete" => members.clear(),
        Some(directive) if directive == "replace" => {
            members.clear();
            merge_members(&mut members, patch, schema)?;
        }
        Some(other) => return Err(format!("{DIRECTIVE}: {other} is neither replace nor delete")),
    }
    *target = members.into();
    Ok(())
}

fn merge_members(
    members: &mut Map<String, Value>,
    patch: &Map<String, Value>,
    schema: Schema<'_>,
) -> Result<(), String> {
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        let retained: HashSet<_> = list(RETAIN_KEYS, retained)?.iter().filter_map(Value::as_str).collect();
        let is_stray = |(key, value): &(&String, &Value)| {
            !(value.is_null() || key.starts_with('$') || retained.contains(key.as_str()))
        };
        if let Some((key, _)) = patch.iter().find(is_stray) {
            return Err(format!("{RETAIN_KEYS}: it must list {key}, which the patch sets"));
        }
        members.retain(|key, _| retained.contains(key.as_str()));
    }
    members.retain(|key, _| !patch.get(key).is_some_and(Value::is_null));
    for (key, value) in patch {
        let merged = if key == DIRECTIVE || key == RETAIN_KEYS || value.is_null() {
            Ok(())
        } else if let Some(name) = key.strip_prefix(DELETE_FROM) {
            let unwanted: HashSet<_> = list(key, value)?.iter().collect();
            if let Some(Value::Array(items)) = members.get_mut(name) {
                items.retain(|item| !unwanted.contains(item));
            }
            Ok(())
        } else if let Some(name) = key.strip_prefix(ORDER) {
            match members.get_mut(name).filter(|_| !patch.contains_key(name)) {
                Some(items) => merge_list(items, &[], Some(list(key, value)?), schema.field(name)),
                None => Ok(()),
            }
        } else {
            let (member, field) = (members.entry(key).or_insert(Value::Null), schema.field(key));
            match value {
                Value::Array(items) if field.has_strategy("merge") => {
                    let order =
                        patch.get(&format!("{ORDER}{key}")).map(|order| list(ORDER, order)).transpose()?;
                    merge_list(member, items, order, field)
                }
                _ => merge(member, value, field),
            }
        };
        merged.map_err(|cause| format!("{key}: {cause}"))?;
    }
    Ok(())
}

fn merge_list(
    target: &mut Value,
    patch: &[Value],
    order: Option<&[Value]>,
    field: Schema<'_>,
) -> Result<(), String> {
    let key = field.merge_key();
    let identify = |item: &Value| key.map_or(item, |key| &item[key]).to_string();
    let mut items = match target.take() {
        Value::Array(items) => items,
        _ => Vec::new(),
    };
    let (mut changes, mut deleted) = (Vec::new(), HashSet::new());
    for item in patch {
        match (item.get(DIRECTIVE), key) {
            (Some(directive), _) if directive == "replace" => items.clear(),
            (_, Some(key)) if item[key].is_null() => {
                return Err(format!("an item lacks its merge key, {key}"));
            }
            (Some(directive), _) if directive == "delete" => drop(deleted.insert(identify(item))),
            (Some(other), _) => return Err(format!("{DIRECTIVE}: {other} is neither replace nor delete")),
            (None, _) => changes.push(item),
        }
    }
    items.retain(|item| !deleted.contains(&identify(item)));
    let stored = positions(items.iter().map(identify));
    // A list that is new or replaced is taken as written: two ports may differ only in their protocol.
    let is_fresh = items.is_empty();
    let mut known = stored.clone();
    for change in &changes {
        let at = if is_fresh { items.len() } else { *known.entry(identify(change)).or_insert(items.len()) };
        if at == items.len() {
            items.push(Value::Null);
        }
        merge(&mut items[at], change, field.items())?;
    }
    let wanted = match order {
        Some(order) => positions(order.iter().map(identify)),
        None if is_fresh => HashMap::new(),
        None => positions(changes.into_iter().map(identify)),
    };
    let identified = items.into_iter().map(|item| (identify(&item), item));
    *target = arrange(identified, &wanted, &stored).into();
    Ok(())
}

/// Items that the patch names take its order. Each of the others stays ahead of those that it was ahead of.
fn arrange(
    items: impl Iterator<Item = (String, Value)>,
    wanted: &HashMap<String, usize>,
    stored: &HashMap<String, usize>,
) -> Vec<Value> {
    let (mut named, others): (Vec<_>, Vec<_>) = items.partition(|(id, _)| wanted.contains_key(id));
    named.sort_by_key(|(id, _)| wanted[id]);
    let mut others = others.into_iter().peekable();
    let mut arranged = Vec::new();
    for (id, item) in named {
        let was_ahead =
            |(other, _): &(String, Value)| stored.get(other).zip(stored.get(&id)).is_some_and(|(a, b)| a < b);
        while let Some((_, other)) = others.next_if(was_ahead) {
            arranged.push(other);
        }
        arranged.push(item);
    }
    arranged.extend(others.map(|(_, item)| item));
    arranged
}

/// Maps each item's key to the position where it first occurs.
fn positions(ids: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut positions = HashMap::new();
    for (at, id) in ids.enumerate() {
        positions.entry(id).or_insert(at);
    }
    positions
}

fn list<'a>(name: &str, value: &'a Value) -> Result<&'a [Value], String> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| format!("{name}: it must be a list"))
}
