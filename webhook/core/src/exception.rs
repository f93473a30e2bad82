//! Exceptions. The policy still runs, and an exception waives those of its findings that it names.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::matching::Selector;
use crate::names::is_dns_label;
use crate::workloads::owners_of;
use crate::{Review, from_value};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExceptionSpec {
    /// The names of the policies whose findings it waives.
    #[schemars(length(min = 1))]
    pub policies: Vec<String>,
    /// Only objects in these namespaces, and these Namespaces themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Only objects of these kinds, such as Deployment, and the Pods that they own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kinds: Option<Vec<String>>,
    /// Only objects of these names, and the Pods that they own. A final * stands for any ending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
    /// Only objects with these labels. Whoever may label an object can meet it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_selector: Option<Selector>,
    /// Only findings in these containers, or in volumes that only they mount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub containers: Option<Vec<String>>,
    /// Only findings with these codes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub codes: Option<Vec<String>>,
    /// The time from which it waives nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub expires: Option<String>,
    /// Why it exists, for its readers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exception {
    pub name: String,
    pub spec: ExceptionSpec,
    expires: Option<Timestamp>,
}

impl Exception {
    /// The error starts with the key at fault.
    pub fn new(name: &str, spec: &Value) -> Result<Self, String> {
        crate::spec::check_name(name)?;
        let spec: ExceptionSpec = from_value(spec).map_err(|error| error.to_string())?;
        if spec.policies.is_empty() {
            return Err("policies: it needs at least one".to_owned());
        }
        let ExceptionSpec { namespaces, kinds, names, containers, codes, .. } = &spec;
        let lists = [
            ("namespaces", namespaces),
            ("kinds", kinds),
            ("names", names),
            ("containers", containers),
            ("codes", codes),
        ];
        if let Some((key, _)) = lists.iter().find(|(_, list)| list.as_ref().is_some_and(Vec::is_empty)) {
            return Err(format!("{key}: an empty list would match nothing; leave the key out to match all"));
        }
        if let Some(name) = namespaces.iter().flatten().find(|name| !is_dns_label(name)) {
            return Err(format!("namespaces: {name:?} is not a namespace's name"));
        }
        if let Some(kind) =
            kinds.iter().flatten().find(|kind| !kind.starts_with(|c: char| c.is_ascii_uppercase()))
        {
            return Err(format!("kinds: {kind:?} is not a kind, such as Deployment"));
        }
        spec.object_selector
            .iter()
            .try_for_each(Selector::check)
            .map_err(|cause| format!("objectSelector.{cause}"))?;
        let expires = spec
            .expires
            .as_deref()
            .map(Self::parse_time)
            .transpose()
            .map_err(|cause| format!("expires: {cause}"))?;
        Ok(Self { name: name.to_owned(), spec, expires })
    }

    pub fn parse_time(text: &str) -> Result<Timestamp, String> {
        text.parse().map_err(|_| format!("{text:?} is not a time such as 2027-03-01T00:00:00Z"))
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| Timestamp::now() >= expires)
    }

    pub(crate) fn end(&self) -> Timestamp {
        self.expires.unwrap_or(Timestamp::MAX)
    }

    /// Whether it is about this object, whatever the finding. Of a template's Pods, only the start of the name is known.
    pub(crate) fn takes(&self, review: &Review, is_template: bool) -> bool {
        let ExceptionSpec { namespaces, kinds, names, object_selector, .. } = &self.spec;
        let Some(object) = review.subject() else { return false };
        let text = |keys: &[&str]| review.request().str_at(keys);
        let name = object
            .str_at(&["metadata", "name"])
            .or_else(|| text(&["name"]))
            .filter(|name| !is_template && !name.is_empty());
        let name = name.or_else(|| object.str_at(&["metadata", "generateName"])).unwrap_or_default();
        let kind = text(&["kind", "kind"]).or_else(|| object.str_at(&["kind"])).unwrap_or_default();
        let fits = |pattern: &String, name: &str| {
            pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
        };
        let is_named = |(kind, name): (String, String)| {
            kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
                && names.as_ref().is_none_or(|names| names.iter().any(|pattern| fits(pattern, &name)))
        };
        namespaces.as_ref().is_none_or(|namespaces| namespaces.contains(&review.attributes.namespace))
            && object_selector.as_ref().is_none_or(|selector| selector.matches_object(object))
            && [(kind.into_owned(), name.into_owned())].into_iter().chain(owners_of(object)).any(is_named)
    }
}
