//! Merges a mutation's apply configuration into the object, as the API server does.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Map, Value};
use wasmgate_core::kinds::{Resource, built_in_kind, group_and_version};
use wasmgate_core::merge_keys::{ListType, is_atomic_map, list_type};

struct Merge {
    /// The kind, and the fields down to the place that is being merged.
    path: Vec<String>,
    /// Only a custom resource's own schema says how its lists merge.
    is_custom: bool,
}

pub fn merge(object: Value, configuration: Value) -> Result<Value, String> {
    let Value::Object(configuration) = configuration else {
        return Err("it must evaluate to an Object".to_owned());
    };
    let kind = object["kind"].as_str().unwrap_or_default().to_owned();
    let group = group_and_version(object["apiVersion"].as_str().unwrap_or_default()).0;
    let is_custom = built_in_kind(group, &Resource::guess(group, &kind).plural).is_none();
    Merge { path: vec![kind], is_custom }.map(object, configuration, false)
}

impl Merge {
    fn value(&mut self, current: Value, applied: Value) -> Result<Value, String> {
        match applied {
            Value::Object(members) => self.map(current, members, false),
            Value::Array(items) => self.list(current, items),
            Value::Null => Err(self.refusal("cannot be null in an apply configuration")),
            scalar => Ok(scalar),
        }
    }

    fn map(&mut self, current: Value, applied: Map<String, Value>, is_item: bool) -> Result<Value, String> {
        if self.is_known() && is_atomic_map(&self.fields(), is_item) {
            return Err(self.refusal("is atomic, so an apply configuration may not hold it"));
        }
        let mut merged = if let Value::Object(members) = current { members } else { Map::new() };
        for (key, value) in applied {
            self.path.push(key.clone());
            match self.value(merged.get_mut(&key).map(Value::take).unwrap_or_default(), value)? {
                // Kubernetes' own kinds do not store an empty list.
                Value::Array(items) if items.is_empty() && !merged.contains_key(&key) => None,
                value => merged.insert(key, value),
            };
            self.path.pop();
        }
        Ok(merged.into())
    }

    fn list(&mut self, current: Value, applied: Vec<Value>) -> Result<Value, String> {
        let list_type = match list_type(&self.fields()) {
            _ if !self.is_known() => {
                return Err(self.refusal("is a list whose merge keys wasmgate does not know"));
            }
            ListType::Atomic => {
                return Err(self.refusal("is atomic, so an apply configuration may not hold it"));
            }
            other => other,
        };
        let current = if let Value::Array(items) = current { items } else { Vec::new() };
        let keys =
            |items: &[Value]| items.iter().map(|item| list_type.key_of(item)).collect::<Option<Vec<_>>>();
        let (current_keys, applied_keys) =
            keys(&current).zip(keys(&applied)).ok_or_else(|| self.refusal("has an item without its key"))?;
        if HashSet::<&String>::from_iter(&applied_keys).len() < applied.len() {
            return Err(format!("{} has two items with the same key", self.path[1..].join(".")));
        }
        let order = merged_order(&current_keys, &applied_keys);
        let (mut current, mut applied) = (current, applied);
        let item = |(from_current, from_applied): (Option<usize>, Option<usize>)| {
            let item = from_current.map(|at| current[at].take()).unwrap_or_default();
            match from_applied.map(|at| applied[at].take()) {
                Some(Value::Object(members)) => self.map(item, members, true),
                other => Ok(other.unwrap_or(item)),
            }
        };
        order.into_iter().map(item).collect()
    }

    fn is_known(&self) -> bool {
        !self.is_custom || self.path.get(1).is_some_and(|field| field == "metadata")
    }

    fn fields(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    fn refusal(&self, cause: &str) -> String {
        format!("{} {cause}; use a JSONPatch", self.path[1..].join("."))
    }
}

/// For each item of the result, its position in either list. Applied items keep their order, and the others
/// stay before the shared item that followed them.
fn merged_order(current: &[String], applied: &[String]) -> Vec<(Option<usize>, Option<usize>)> {
    let positions: HashMap<_, _> = current.iter().enumerate().rev().map(|(at, key)| (key, at)).collect();
    let is_applied: HashSet<_> = applied.iter().collect();
    let mut shared: VecDeque<_> = applied.iter().filter(|key| positions.contains_key(key)).collect();
    let (mut order, mut next_current) = (Vec::new(), 0);
    for (at, key) in applied.iter().enumerate() {
        while let Some(own) = current.get(next_current).filter(|own| Some(own) != shared.front()) {
            order.extend((!is_applied.contains(own)).then_some((Some(next_current), None)));
            next_current += 1;
        }
        order.push((positions.get(key).copied(), Some(at)));
        if shared.front() == Some(&key) {
            shared.pop_front();
            next_current += usize::from(current.get(next_current) == Some(key));
        }
    }
    order.extend(
        (next_current..current.len())
            .filter(|at| !is_applied.contains(&current[*at]))
            .map(|at| (Some(at), None)),
    );
    order
}
