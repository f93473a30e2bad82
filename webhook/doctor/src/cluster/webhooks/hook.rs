//! One webhook of a stored configuration.

use serde_json::{Value, json};
use wasmgate_cluster::ServedResource;
use wasmgate_core::ObjectReference;
use wasmgate_core::matching::{Operator, Rule, RuleOperation, Scope, Selector};

use crate::Diagnosis;
use crate::cluster::{Context, items, some_of, text};

const MOST_RESOURCES: usize = 8;

pub struct Hook<'a> {
    pub configuration: ObjectReference,
    /// The configuration's metadata.
    pub metadata: &'a Value,
    pub spec: &'a Value,
    pub rules: Vec<Rule>,
    pub namespaces: Selector,
    pub objects: Selector,
}

pub struct Service<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub port: u64,
}

impl<'a> Hook<'a> {
    pub fn all_of(configuration: &'a Value) -> impl Iterator<Item = Self> {
        items(&configuration["webhooks"]).iter().map(move |spec| {
            let selector = |key| serde_json::from_value(spec[key].clone()).unwrap_or_default();
            Self {
                configuration: ObjectReference::of(configuration),
                metadata: &configuration["metadata"],
                spec,
                rules: items(&spec["rules"])
                    .iter()
                    .filter_map(|it| serde_json::from_value(it.clone()).ok())
                    .collect(),
                namespaces: selector("namespaceSelector"),
                objects: selector("objectSelector"),
            }
        })
    }

    pub fn name(&self) -> &'a str {
        text(&self.spec["name"])
    }

    /// Makes a diagnosis name this webhook and its configuration.
    pub fn place(&self, diagnosis: Diagnosis) -> Diagnosis {
        Diagnosis { webhook: Some(self.name().to_owned()), ..diagnosis.about(&self.configuration) }
    }

    /// A command that sets one field of this webhook.
    pub fn patch(&self, context: &Context, key: &str, value: Value) -> String {
        context.commands.patch(&self.configuration, &json!({"webhooks": [{"name": self.name(), key: value}]}))
    }

    pub fn is_mutating(&self) -> bool {
        self.configuration.kind == super::MUTATING
    }

    pub fn is_wasmgate(&self) -> bool {
        self.configuration.name == wasmgate_cluster::NAME
    }

    pub fn fails_closed(&self) -> bool {
        self.spec["failurePolicy"] != "Ignore"
    }

    pub fn has_conditions(&self) -> bool {
        !items(&self.spec["matchConditions"]).is_empty()
    }

    pub fn ca_bundle(&self) -> &'a str {
        text(&self.spec["clientConfig"]["caBundle"])
    }

    /// Returns `None` for a URL. The API server's own Service counts as none, since it is reached by loopback.
    pub fn service(&self) -> Option<Service<'a>> {
        let service = &self.spec["clientConfig"]["service"];
        let (namespace, name) = (service["namespace"].as_str()?, service["name"].as_str()?);
        let port = service["port"].as_u64().unwrap_or(443);
        ((namespace, name) != ("default", "kubernetes")).then_some(Service { namespace, name, port })
    }

    /// The URL as it appears in the API server's errors.
    pub fn url(&self) -> String {
        let config = &self.spec["clientConfig"];
        match self.service() {
            Some(Service { namespace, name, port }) => {
                format!("https://{name}.{namespace}.svc:{port}{}", text(&config["service"]["path"]))
            }
            None => text(&config["url"]).to_owned(),
        }
    }

    pub fn selects(&self, namespace: &Value) -> bool {
        selects(&self.namespaces, &namespace["metadata"]["labels"])
    }

    /// Whether a rule names the resource, for any operation.
    pub fn names(&self, resource: &ServedResource) -> bool {
        self.rules.iter().any(|rule| names(rule, resource))
    }

    pub fn receives(&self, operation: RuleOperation, resource: &ServedResource) -> bool {
        self.rules.iter().any(|rule| has_operation(rule, operation) && names(rule, resource))
    }

    /// The requests that it is asked about, in words.
    pub fn reach(&self) -> String {
        let mut parts: Vec<_> = self.rules.iter().map(describe).collect();
        parts.dedup();
        let mut reach = some_of(&parts, MOST_RESOURCES);
        for (lead, selector) in [("in namespaces", &self.namespaces), ("on objects", &self.objects)] {
            if !selector.is_empty() {
                reach += &format!(", {lead} with {}", spell(selector));
            }
        }
        if self.has_conditions() {
            reach += ", where its matchConditions hold";
        }
        reach
    }
}

pub fn names(rule: &Rule, resource: &ServedResource) -> bool {
    covers(rule, [&resource.group, &resource.version, &resource.plural], resource.is_namespaced())
}

/// Whether a rule matches a resource, for any operation. The resource may have a subresource, as in `pods/status`.
pub fn covers(rule: &Rule, [group, version, resource]: [&str; 3], is_namespaced: bool) -> bool {
    let fits = |pattern: &str, value: &str| pattern == "*" || pattern == value;
    let (resource, subresource) = split(resource);
    rule.api_groups.iter().any(|it| fits(it, group))
        && rule.api_versions.iter().any(|it| fits(it, version))
        && rule.resources.iter().map(|it| split(it)).any(|it| fits(it.0, resource) && fits(it.1, subresource))
        && (rule.scope == Scope::Any || (rule.scope == Scope::Namespaced) == is_namespaced)
}

pub fn has_operation(rule: &Rule, operation: RuleOperation) -> bool {
    rule.operations.iter().any(|it| [operation, RuleOperation::Any].contains(it))
}

/// Splits off the subresource, which may be empty.
pub fn split(resource: &str) -> (&str, &str) {
    resource.split_once('/').unwrap_or((resource, ""))
}

pub fn selects(selector: &Selector, labels: &Value) -> bool {
    selector.matches(|key| labels[key].as_str().map(Into::into))
}

fn describe(rule: &Rule) -> String {
    let operations: Vec<_> = rule
        .operations
        .iter()
        .map(|operation| match operation {
            RuleOperation::Any => "every operation".to_owned(),
            named => format!("{named:?}").to_uppercase(),
        })
        .collect();
    let name = |group: &str, resource: &str| match (group, resource) {
        ("*", "*" | "*/*") => "every resource".to_owned(),
        ("", "*" | "*/*") => "every core resource".to_owned(),
        (_, "*" | "*/*") => format!("every resource of {group}"),
        ("" | "*", _) => resource.to_owned(),
        _ => format!("{resource} ({group})"),
    };
    let resources: Vec<_> =
        rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(|it| name(group, it))).collect();
    let scope = if rule.scope == Scope::Cluster { " outside namespaces" } else { "" };
    format!("{} on {}{scope}", operations.join(" and "), some_of(&resources, MOST_RESOURCES))
}

/// Writes a selector in the syntax of `kubectl --selector`.
pub fn spell(selector: &Selector) -> String {
    let terms = selector.requirements().into_iter().map(|it| match (it.operator, it.values.join(",")) {
        (Operator::In, value) if it.values.len() == 1 => format!("{}={value}", it.key),
        (Operator::In, values) => format!("{} in ({values})", it.key),
        (Operator::NotIn, values) => format!("{} notin ({values})", it.key),
        (Operator::Exists, _) => it.key,
        (Operator::DoesNotExist, _) => format!("!{}", it.key),
    });
    terms.collect::<Vec<_>>().join(",")
}
