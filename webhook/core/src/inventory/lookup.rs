//! What a policy declares about a kind that it reads.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{Document, Node};
use crate::{GroupVersionKind, abi};

/// Every looked-up object has these, since names and selectors find objects by them.
const IDENTITY: [&[&str]; 5] =
    [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"], &["metadata", "labels"]];
/// Lets the API server refuse a malformed [`Field`].
const FIELD_PATTERN: &str = r#"^([A-Za-z0-9_-]+|\["[^"]*"\])(\.[A-Za-z0-9_-]+|\["[^"]*"\])*$"#;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lookup {
    pub api_version: String,
    pub kind: String,
    /// The fields to keep of each object, such as spec.rules.host. The default is all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", inner(pattern(FIELD_PATTERN)))]
    pub fields: Vec<Field>,
    /// The fields by whose values the policy finds objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", inner(pattern(FIELD_PATTERN)))]
    pub keys: Vec<Field>,
}

/// A place in an object, such as `spec.rules.host`. Where it meets a list, it goes on in each item.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Field {
    text: String,
    steps: Vec<String>,
}

impl Lookup {
    /// All that a namespaceSelector needs.
    pub fn namespace_labels() -> &'static Self {
        static LABELS: LazyLock<Lookup> = LazyLock::new(|| Lookup {
            fields: Vec::from_iter(Field::try_from("metadata.labels".to_owned())),
            ..GroupVersionKind::namespace().into()
        });
        &LABELS
    }

    pub fn among<'a>(declared: &'a [Self], kind: &GroupVersionKind) -> Result<&'a Self, String> {
        let found = declared.iter().find(|lookup| lookup.is_of(kind));
        found.ok_or_else(|| format!("it looked up {kind}, which is not listed under `lookups`"))
    }

    pub fn gvk(&self) -> GroupVersionKind {
        GroupVersionKind::new(&self.api_version, &self.kind)
    }

    pub fn is_of(&self, kind: &GroupVersionKind) -> bool {
        self.api_version == kind.api_version && self.kind == kind.kind
    }

    /// One for each kind that is `stated`. It keeps the module's keys, and its fields unless it states others.
    pub(crate) fn in_force(stated: &[Self], module: &[Self]) -> Arc<[Self]> {
        let for_kind = |kind: GroupVersionKind| {
            let [stated, own] =
                [stated, module].map(|all| Vec::from_iter(all.iter().filter(|it| it.is_of(&kind))));
            let keys = stated.iter().chain(&own).flat_map(|it| &it.keys).unique().cloned().collect();
            let fields = Self::fields_of(&stated).or_else(|| Self::fields_of(&own)).unwrap_or_default();
            Self { fields, keys, ..kind.into() }
        };
        stated.iter().map(Self::gvk).unique().map(for_kind).collect()
    }

    /// `None` if one of them states no fields.
    fn fields_of(lookups: &[&Self]) -> Option<Vec<Field>> {
        let all = lookups.iter().flat_map(|it| &it.fields).unique().cloned();
        lookups.iter().all(|it| !it.fields.is_empty()).then(|| all.collect())
    }

    /// The part of an object that the policy sees, indexed for reading.
    pub fn keep(&self, object: &Value) -> Arc<Document> {
        let kept = if self.fields.is_empty() {
            Document::compact(object)
        } else {
            let declared = self.fields.iter().chain(&self.keys);
            let declared: Vec<Vec<&str>> =
                declared.map(|field| field.steps.iter().map(String::as_str).collect()).collect();
            let paths: Vec<&[&str]> = declared.iter().map(Vec::as_slice).chain(IDENTITY).collect();
            Document::compact(&only(object, &paths))
        };
        // No API server stores an object that is past a document's limits, and `check` reports such a manifest.
        Arc::new(kept.unwrap_or_else(|_| Document::empty_map()))
    }
}

fn only(value: &Value, paths: &[&[&str]]) -> Value {
    match value {
        _ if paths.iter().any(|path| path.is_empty()) => value.clone(),
        Value::Array(items) => items.iter().map(|item| only(item, paths)).collect(),
        Value::Object(members) => {
            let kept = members.iter().filter_map(|(key, member)| {
                let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(&[&**key])).collect();
                (!below.is_empty()).then(|| (key.clone(), only(member, &below)))
            });
            kept.collect()
        }
        _ => value.clone(),
    }
}

impl Field {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// None of them is a list or `null`.
    pub(super) fn values_in<'a>(&self, object: Node<'a>) -> Vec<Node<'a>> {
        let (mut values, mut pending) = (Vec::new(), vec![(object, &self.steps[..])]);
        while let Some((node, steps)) = pending.pop() {
            match steps {
                _ if node.kind() == abi::kind::ARRAY => pending.extend(node.children().map(|it| (it, steps))),
                [] => values.push(node),
                [step, rest @ ..] => pending.extend(node.get(step).map(|member| (member, rest))),
            }
        }
        values.retain(|value| !value.is_null());
        values
    }
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        abi::field_steps(&text).map(|steps| Self { text, steps })
    }
}

impl From<Field> for String {
    fn from(field: Field) -> Self {
        field.text
    }
}

impl From<GroupVersionKind> for Lookup {
    fn from(GroupVersionKind { api_version, kind }: GroupVersionKind) -> Self {
        Self { api_version, kind, fields: Vec::new(), keys: Vec::new() }
    }
}
