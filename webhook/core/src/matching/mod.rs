//! Which requests a policy is asked about, with Kubernetes' meaning for each part.

mod condition;
mod protected;
mod reads;
mod rule;
mod selector;

use std::cell::OnceCell;

use serde::Serialize;

use crate::json::{Document, Node};
use crate::{Inventory, Kind, ObjectName, Review};
use condition::Condition;
pub use condition::MatchCondition;
pub(crate) use protected::is_protected;
pub use protected::{PROTECTED, Protected};
pub use rule::{Rule, RuleOperation, Scope};
pub use selector::{Operator, Requirement, Selector};

/// Every Namespace has this label.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Match {
    pub rules: Vec<Rule>,
    pub exclude_rules: Vec<Rule>,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub match_conditions: Vec<MatchCondition>,
}

pub struct Matcher {
    pub spec: Match,
    conditions: Vec<Condition>,
    node_files: bool,
}

/// The request's Namespace, fetched at most once however many selectors ask.
pub(crate) struct NamespaceOf<'a> {
    inventory: &'a Inventory,
    object: OnceCell<Option<Document>>,
}

impl Matcher {
    pub(crate) fn new(spec: Match, node_files: bool) -> Result<Self, String> {
        for (key, rules) in [("rules", &spec.rules), ("excludeRules", &spec.exclude_rules)] {
            for (index, rule) in rules.iter().enumerate() {
                rule.check().map_err(|cause| format!("{key}[{index}].{cause}"))?;
            }
        }
        spec.namespace_selector.check().map_err(|cause| format!("namespaceSelector.{cause}"))?;
        spec.object_selector.check().map_err(|cause| format!("objectSelector.{cause}"))?;
        let compile = |(index, condition)| {
            Condition::compile(condition)
                .map_err(|cause| format!("matchConditions[{index}].expression: {cause}"))
        };
        let conditions = spec.match_conditions.iter().enumerate().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { spec, conditions, node_files })
    }

    /// The part of matching that no edit can change.
    pub(crate) fn covers(&self, review: &Review) -> bool {
        let any = |rules: &[Rule]| rules.iter().any(|rule| rule.matches(&review.attributes));
        if review.attributes.node_file {
            self.node_files
        } else {
            any(&self.spec.rules) && !any(&self.spec.exclude_rules)
        }
    }

    /// The rest, for a request that it [`covers`](Self::covers). An error is a condition that could not be evaluated.
    pub(crate) fn selects(&self, review: &Review, namespace: &NamespaceOf<'_>) -> Result<bool, String> {
        if review.attributes.node_file {
            return Ok(true);
        }
        if !self.selects_object(review) || !self.selects_namespace(review, namespace)? {
            return Ok(false);
        }
        // As in Kubernetes, a false condition outweighs another's error.
        let mut verdict = Ok(true);
        for condition in &self.conditions {
            match condition.holds(review) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(cause) => verdict = Err(cause),
            }
        }
        verdict
    }

    fn selects_object(&self, review: &Review) -> bool {
        let selector = &self.spec.object_selector;
        selector.is_empty() || review.labels().any(|labels| selector.matches(|key| labels?.str_at(&[key])))
    }

    fn selects_namespace(&self, review: &Review, namespace: &NamespaceOf<'_>) -> Result<bool, String> {
        let (selector, attributes) = (&self.spec.namespace_selector, &review.attributes);
        let object = match () {
            () if selector.is_empty() => return Ok(true),
            () if attributes.is_about_a_namespace() => review.subject(),
            () if !attributes.is_namespaced() => return Ok(true),
            () if self.needs_namespace_labels() => namespace.get(&attributes.namespace)?,
            () => None,
        };
        Ok(selector.matches(|key| match key {
            NAMESPACE_NAME_LABEL if !attributes.namespace.is_empty() => {
                Some(attributes.namespace.as_str().into())
            }
            _ => object?.str_at(&["metadata", "labels", key]),
        }))
    }

    /// Whether a Namespace's name is not enough to tell if it is selected.
    pub(crate) fn needs_namespace_labels(&self) -> bool {
        let Selector { match_labels, match_expressions } = &self.spec.namespace_selector;
        match_labels
            .keys()
            .chain(match_expressions.iter().map(|it| &it.key))
            .any(|key| key != NAMESPACE_NAME_LABEL)
    }
}

impl<'a> NamespaceOf<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        Self { inventory, object: OnceCell::new() }
    }

    /// Without a cluster an unknown Namespace has no labels. With one, guessing could let a request past a policy.
    fn get(&self, name: &str) -> Result<Option<Node<'_>>, String> {
        let fetch = || {
            Document::parse(self.inventory.get(&Kind::namespace(), &ObjectName::new("", name)).ok()??).ok()
        };
        match self.object.get_or_init(fetch) {
            None if self.inventory.is_watching() => {
                Err(format!("the labels of Namespace {name:?} could not be read"))
            }
            object => Ok(object.as_ref().map(Document::root)),
        }
    }
}
