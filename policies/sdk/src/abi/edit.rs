use std::fmt;

use serde_json::{Map, Value};

use super::{Path, Step};

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: Path,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Set(Value),
    Remove,
    Append(Value),
    InsertBefore(Value),
}

#[derive(Debug, PartialEq)]
pub struct EditError {
    pub path: Path,
    pub cause: &'static str,
}

impl fmt::Display for EditError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "cannot edit {}: {}", self.path, self.cause)
    }
}

impl std::error::Error for EditError {}

/// Applies one evaluation's edits. List positions mean what they meant in the input, so the edits
/// that shift items go last, from the back.
pub fn apply(root: &mut Value, edits: Vec<Edit>) -> Result<(), EditError> {
    let (mut shifting, in_place): (Vec<_>, Vec<_>) = edits.into_iter().partition(Edit::shifts_items);
    shifting.sort_by(|a, b| a.path.cmp(&b.path).then(a.removes().cmp(&b.removes())));
    shifting.dedup_by(|a, b| a.removes() && a == b);
    for Edit { path, action } in in_place.into_iter().chain(shifting.into_iter().rev()) {
        apply_one(root, &path.0, action).map_err(|cause| EditError { path, cause })?;
    }
    Ok(())
}

impl Edit {
    fn removes(&self) -> bool {
        matches!(self.action, Action::Remove)
    }

    fn shifts_items(&self) -> bool {
        matches!(self.path.0.last(), Some(Step::Index(_)))
            && matches!(self.action, Action::Remove | Action::InsertBefore(_))
    }
}

fn apply_one(root: &mut Value, steps: &[Step], action: Action) -> Result<(), &'static str> {
    match (action, steps.split_last()) {
        (Action::Set(value), _) => *make_place(root, steps)? = value,
        (Action::Append(value), _) => match make_place(root, steps)? {
            Value::Array(items) => items.push(value),
            place @ Value::Null => *place = Value::Array(vec![value]),
            _ => return Err("it is not a list"),
        },
        (Action::Remove, None) => return Err("the whole object cannot be removed"),
        (Action::Remove, Some((last, parent))) => match (find(root, parent), last) {
            (Some(Value::Object(members)), Step::Key(key)) => drop(members.shift_remove(key)),
            (Some(Value::Array(items)), Step::Index(index)) if *index < items.len() => {
                drop(items.remove(*index))
            }
            _ => {}
        },
        (Action::InsertBefore(value), Some((Step::Index(index), parent))) => match find(root, parent) {
            Some(Value::Array(items)) if *index <= items.len() => items.insert(*index, value),
            _ => return Err("an earlier edit took this list item away"),
        },
        (Action::InsertBefore(_), _) => return Err("it is not a list item"),
    }
    Ok(())
}

fn find<'a>(root: &'a mut Value, steps: &[Step]) -> Option<&'a mut Value> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Key(key) => value.get_mut(key),
        Step::Index(index) => value.get_mut(index),
    })
}

fn make_place<'a>(root: &'a mut Value, steps: &[Step]) -> Result<&'a mut Value, &'static str> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Index(index) => value.get_mut(index).ok_or("an earlier edit took this list item away"),
        Step::Key(key) => {
            if value.is_null() {
                *value = Value::Object(Map::new());
            }
            let members = value.as_object_mut().ok_or("it lies under a value that is not a map")?;
            Ok(members.entry(key).or_insert(Value::Null))
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn item(index: usize, action: Action) -> Edit {
        Edit { path: Path::from_keys(&["list"]).join(Step::Index(index)), action }
    }

    #[test]
    fn positions_refer_to_the_input() {
        let mut object = json!({"list": ["a", "b", "c", "d"]});
        let edits = vec![
            item(0, Action::Remove),
            item(0, Action::Remove),
            item(1, Action::Remove),
            item(1, Action::InsertBefore(json!("x"))),
            item(1, Action::InsertBefore(json!("y"))),
            item(3, Action::Set(json!("D"))),
            Edit { path: Path::from_keys(&["list"]), action: Action::Append(json!("e")) },
        ];
        apply(&mut object, edits).unwrap();
        assert_eq!(object, json!({"list": ["x", "y", "c", "D", "e"]}));
    }

    #[test]
    fn missing_parents_are_made_but_scalars_are_not_overwritten() {
        let mut object = json!({"a": null, "n": 1});
        let set = |keys| vec![Edit { path: Path::from_keys(keys), action: Action::Set(json!(true)) }];
        apply(&mut object, set(&["a", "b", "c"])).unwrap();
        assert_eq!(object, json!({"a": {"b": {"c": true}}, "n": 1}));
        let error = apply(&mut object, set(&["n", "x"])).unwrap_err();
        assert_eq!(error.to_string(), "cannot edit n.x: it lies under a value that is not a map");
    }
}
