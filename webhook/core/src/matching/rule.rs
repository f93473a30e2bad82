use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Operation;
use crate::review::Attributes;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub operations: Vec<RuleOperation>,
    pub api_groups: Vec<String>,
    #[serde(default = "any_version")]
    pub api_versions: Vec<String>,
    pub resources: Vec<String>,
    #[serde(default)]
    pub scope: Scope,
    /// The rule counts only while this setting is `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_setting: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RuleOperation {
    Create,
    Update,
    Delete,
    Connect,
    #[serde(rename = "*")]
    Any,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
pub enum Scope {
    Cluster,
    Namespaced,
    #[default]
    #[serde(rename = "*")]
    Any,
}

fn any_version() -> Vec<String> {
    vec!["*".to_owned()]
}

impl Rule {
    pub(crate) fn matches(&self, request: &Attributes) -> bool {
        // glibc's memcmp is very slow on the dangling pointer of an empty string, and many of these are empty.
        let fits = |pattern: &str, value: &str| match pattern {
            "*" => true,
            _ if pattern.is_empty() => value.is_empty(),
            _ => pattern == value,
        };
        let resource_fits = |pattern: &String| {
            // Patterns are short, so `split_once` would spend most of its time setting up.
            let slash = pattern.bytes().position(|byte| byte == b'/');
            let (resource, subresource) =
                slash.map_or((&**pattern, ""), |at| (&pattern[..at], &pattern[at + 1..]));
            fits(resource, &request.resource) && fits(subresource, &request.subresource)
        };
        self.api_groups.iter().any(|group| fits(group, &request.group))
            && self.resources.iter().any(resource_fits)
            && self.api_versions.iter().any(|version| fits(version, &request.version))
            && self.operations.iter().any(|operation| operation.covers(request.operation))
            && (self.scope == Scope::Any || (self.scope == Scope::Namespaced) == request.is_namespaced())
    }

    /// Whether one request may match both, in some version.
    pub fn overlaps(&self, other: &Self) -> bool {
        let alike = |one: &str, other: &str| one == "*" || other == "*" || one == other;
        let resources_alike = |one: &str, other: &str| {
            let [one, other] = [one, other].map(|name| name.split_once('/').unwrap_or((name, "")));
            alike(one.0, other.0) && alike(one.1, other.1)
        };
        let operations_alike = |one: &RuleOperation| {
            other.operations.iter().any(|other| one == other || [*one, *other].contains(&RuleOperation::Any))
        };
        (any_pair(&self.api_groups, &other.api_groups, alike) || self.may_be_alias_of(other))
            && any_pair(&self.resources, &other.resources, resources_alike)
            && self.operations.iter().any(operations_alike)
    }

    /// Whether a request that matches both may have to be converted for only one, or differently.
    pub(crate) fn disagrees_on_version(&self, other: &Self) -> bool {
        // The core group has one version.
        let takes_core_only = |rule: &Self| rule.api_groups == [""];
        self.overlaps(other)
            && !takes_core_only(self)
            && !takes_core_only(other)
            && (self.api_versions != other.api_versions || self.may_be_alias_of(other))
    }

    /// Old clusters serve some resources both in `extensions` and in the group that they moved to.
    fn may_be_alias_of(&self, other: &Self) -> bool {
        const GROUPS: [&str; 4] = ["extensions", "apps", "networking.k8s.io", "policy"];
        let are_aliases = |one: &str, other: &str| {
            one != other
                && [one, other].contains(&GROUPS[0])
                && [one, other].iter().all(|it| *it == "*" || GROUPS.contains(it))
        };
        any_pair(&self.api_groups, &other.api_groups, are_aliases)
    }

    /// Refuses what the API server would, and what could never match.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.operations.is_empty() {
            return Err("operations: must not be empty".to_owned());
        }
        let is_name =
            |name: &str| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'));
        let is_pattern = |name: &str| name == "*" || (!name.is_empty() && is_name(name));
        let check = |key: &str, values: &[String], valid: &dyn Fn(&str) -> bool, example: &str| match values
            .iter()
            .find(|value| !valid(value))
        {
            Some(value) => Err(format!("{key}: {value:?} is not `*` or a name such as {example}")),
            None if values.is_empty() => Err(format!("{key}: must not be empty")),
            None => Ok(()),
        };
        check("apiGroups", &self.api_groups, &|group| group.is_empty() || is_pattern(group), "apps or \"\"")?;
        check("apiVersions", &self.api_versions, &is_pattern, "v1")?;
        check(
            "resources",
            &self.resources,
            &|resource| resource.splitn(2, '/').all(is_pattern),
            "pods or pods/status",
        )
    }
}

fn any_pair(ours: &[String], theirs: &[String], related: impl Fn(&str, &str) -> bool) -> bool {
    ours.iter().any(|one| theirs.iter().any(|other| related(one, other)))
}

impl RuleOperation {
    fn covers(self, operation: Operation) -> bool {
        matches!(
            (self, operation),
            (Self::Any, _)
                | (Self::Create, Operation::Create)
                | (Self::Update, Operation::Update)
                | (Self::Delete, Operation::Delete)
                | (Self::Connect, Operation::Connect)
        )
    }
}
