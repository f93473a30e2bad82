//! Finds the Kubernetes objects in a document, which may be a List or a kustomize ResourceList.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::{Path, Step, one_line};

const TYPE_KEYS: [&str; 2] = ["apiVersion", "kind"];

pub struct Object<'a> {
    /// Its place in the document.
    pub path: Path,
    /// Owned when it takes its type from a list such as an IngressList.
    pub value: Cow<'a, Value>,
}

pub fn within(document: &Value) -> Vec<Object<'_>> {
    let mut objects = Vec::new();
    collect(document, Path::default(), &mut objects);
    objects
}

fn collect<'a>(value: &'a Value, path: Path, objects: &mut Vec<Object<'a>>) {
    let Some((item_kind, items)) = as_list(value) else {
        return objects.push(Object { path, value: Cow::Borrowed(value) });
    };
    let path = path.join(Step::Key("items".to_owned()));
    for (index, item) in items.iter().enumerate() {
        let path = path.join(Step::Index(index));
        match item.as_object().filter(|item| TYPE_KEYS.iter().all(|key| !item.contains_key(*key))) {
            Some(untyped) if !item_kind.is_empty() => {
                let own_type = [value["apiVersion"].clone(), item_kind.into()];
                let typed = TYPE_KEYS.map(str::to_owned).into_iter().zip(own_type).chain(untyped.clone());
                objects.push(Object { path, value: Cow::Owned(typed.collect::<Map<_, _>>().into()) });
            }
            _ => collect(item, path, objects),
        }
    }
}

/// Returns the kind of a list's items, and the items. The kind is empty for a plain List.
fn as_list(value: &Value) -> Option<(&str, &[Value])> {
    let item_kind = match value["kind"].as_str()?.strip_suffix("List")? {
        "Resource" => "",
        kind => kind,
    };
    match &value["items"] {
        Value::Array(items) => Some((item_kind, items)),
        Value::Null if item_kind.is_empty() => Some((item_kind, &[])),
        _ => None,
    }
}

/// Returns the document with the object at each path replaced.
pub fn replace(document: &Value, repaired: Vec<(Path, Value)>) -> Value {
    let mut document = document.clone();
    for (path, object) in repaired {
        if let Some(place) = document.pointer_mut(&path.pointer()) {
            *place = object;
        }
    }
    // kubectl looks up a typed list's own version too, so it must follow its items.
    if let Some((item_kind, [first, rest @ ..])) = as_list(&document)
        && !item_kind.is_empty()
        && first["kind"] == item_kind
        && rest.iter().all(|item| item["apiVersion"] == first["apiVersion"])
    {
        document["apiVersion"] = first["apiVersion"].clone();
    }
    document
}

impl Object<'_> {
    /// Returns the reason why kubectl would reject this as an object, and the key at fault.
    pub fn fault(&self) -> Option<(String, Option<&'static str>)> {
        if !self.value.is_object() {
            let cause = "not a Kubernetes object or a node file: expected a mapping with apiVersion and kind";
            return Some((cause.to_owned(), None));
        }
        let missing: Vec<_> = TYPE_KEYS.into_iter().filter(|key| self.value[key].is_null()).collect();
        if !missing.is_empty() {
            return Some((format!("not a Kubernetes object: it has no {}", missing.join(" and no ")), None));
        }
        // A misspelt type matches no policy's rules, and so would pass as good.
        let is_invalid = |key: &&str| !self.value[key].as_str().is_some_and(|name| is_valid(key, name));
        if let Some(key) = TYPE_KEYS.into_iter().find(is_invalid) {
            let value = one_line(&self.value[key].to_string(), 80);
            return Some((format!("{value} is not a valid {key}"), Some(key)));
        }
        (self.value["kind"] == "List").then(|| ("a List's items must be a list".to_owned(), Some("items")))
    }
}

fn is_valid(key: &str, name: &str) -> bool {
    let is_allowed = |byte: u8| match key {
        "kind" => byte.is_ascii_alphanumeric() || byte == b'-',
        _ => byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-./".contains(&byte),
    };
    let is_word = |word: &str| word.ends_with(|last: char| last.is_ascii_alphanumeric());
    name.bytes().all(is_allowed) && name.split('/').all(is_word) && name.matches('/').count() < 2
}

/// Whether a text, which need not parse, gives any object this kind.
pub fn mentions_kind(text: &str, kind: &str) -> bool {
    let names_it = |rest: &str| rest.trim_start_matches([' ', '\t', ':', '"', '\'']).starts_with(kind);
    text.split("kind").skip(1).any(names_it)
}
