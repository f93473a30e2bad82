//! An editable copy of a map that remembers where in the input it came from.

use wasmgate_sdk::{Map, Node, Value};

type Fields = Map<String, Value>;

/// Paths are dotted keys. As in Kubernetes, `null` counts as missing.
pub struct Draft<'a> {
    pub input: Node,
    pub fields: &'a mut Fields,
}

impl Draft<'_> {
    pub fn child(&mut self, path: &str) -> Option<Draft<'_>> {
        let fields =
            path.split('.').try_fold(&mut *self.fields, |map, key| map.get_mut(key)?.as_object_mut())?;
        Some(Draft { input: self.input.at(path), fields })
    }

    /// The maps in the list under `key`, which must not have moved yet.
    pub fn items<'s>(&'s mut self, key: &str) -> impl Iterator<Item = Draft<'s>> + use<'s> {
        let inputs = self.input.get(key).children();
        let items = self.fields.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
        inputs.zip(items).filter_map(|(input, item)| Some(Draft { input, fields: item.as_object_mut()? }))
    }

    pub fn get(&self, path: &str) -> Option<&Value> {
        let mut keys = path.split('.');
        let first = self.fields.get(keys.next()?)?;
        keys.try_fold(first, |value, key| value.get(key)).filter(|value| !value.is_null())
    }

    pub fn has(&self, path: &str) -> bool {
        self.get(path).is_some()
    }

    /// Whether Go would read this as its type's zero value.
    pub fn is_blank(&self, path: &str) -> bool {
        self.get(path).is_none_or(|value| match value {
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
            other => other == "" || other == 0,
        })
    }

    /// The string here, or an empty one.
    pub fn text(&self, path: &str) -> &str {
        self.get(path).and_then(Value::as_str).unwrap_or_default()
    }

    /// Makes the maps above `path` too, but never overwrites something else to do so.
    pub fn put(&mut self, path: &str, value: impl Into<Value>) {
        if let Some(place) = make_place(self.fields, path) {
            *place = value.into();
        }
    }

    pub fn put_if_missing(&mut self, path: &str, value: impl Into<Value>) {
        if self.get(path).is_none_or(|value| value == "") {
            self.put(path, value);
        }
    }

    /// Removes a field, and the maps that this leaves empty.
    pub fn take(&mut self, path: &str) -> Option<Value> {
        take(self.fields, path).filter(|value| !value.is_null())
    }

    /// Annotation keys hold dots, so they cannot be part of a path.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.get("metadata.annotations")?.get(key)?.as_str()
    }

    pub fn annotate(&mut self, key: &str, text: String) {
        self.put_if_missing("metadata.annotations", Map::new());
        if let Some(annotations) = self.child("metadata.annotations") {
            annotations.fields.insert(key.to_owned(), text.into());
        }
    }

    pub fn remove_annotation(&mut self, key: &str) {
        if let Some(annotations) = self.child("metadata.annotations")
            && annotations.fields.shift_remove(key).is_some()
            && annotations.fields.is_empty()
        {
            self.take("metadata.annotations");
        }
    }

    /// Moves a field, keeping its position among its neighbours. False if something else is in the way.
    pub fn relocate(&mut self, from: &str, to: &str) -> bool {
        let Some(value) = self.get(from).cloned() else {
            self.take(from);
            return true;
        };
        if self.get(to).is_some_and(|present| *present != value) {
            return false;
        }
        self.reserve(first_key(to), first_key(from));
        let Some(place) = make_place(self.fields, to) else { return false };
        *place = value;
        self.take(from);
        true
    }

    /// Inserts `key` as null before `neighbour` if it is missing, so that a later `put` keeps that position.
    pub fn reserve(&mut self, key: &str, neighbour: &str) {
        if !self.fields.contains_key(key) {
            let position = self.fields.keys().position(|other| other == neighbour);
            self.fields.shift_insert(position.unwrap_or(self.fields.len()), key.to_owned(), Value::Null);
        }
    }
}

fn first_key(path: &str) -> &str {
    path.split_once('.').map_or(path, |(first, _)| first)
}

fn make_place<'a>(fields: &'a mut Fields, path: &str) -> Option<&'a mut Value> {
    let place = fields.entry(first_key(path)).or_insert(Value::Null);
    let Some((_, rest)) = path.split_once('.') else { return Some(place) };
    if place.is_null() {
        *place = Value::Object(Map::new());
    }
    make_place(place.as_object_mut()?, rest)
}

fn take(fields: &mut Fields, path: &str) -> Option<Value> {
    let Some((first, rest)) = path.split_once('.') else { return fields.shift_remove(path) };
    let inner = fields.get_mut(first)?.as_object_mut()?;
    let value = take(inner, rest)?;
    if inner.is_empty() {
        fields.shift_remove(first);
    }
    Some(value)
}
