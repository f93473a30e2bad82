//! Which requests a policy is asked about, with Kubernetes' meaning for each part.

mod condition;
pub mod expressions;
mod protected;
mod rule;
mod selector;

use std::sync::{Arc, OnceLock};

use serde::Serialize;

use crate::json::{Document, Node};
use crate::{Failure, Inventory, Lookup, ObjectName, Operation, Review};
use condition::Conditions;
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
    pub(crate) conditions: Conditions,
    node_files: bool,
    all_manifests: bool,
}

/// The request's Namespace, fetched at most once however many selectors ask.
pub(crate) struct NamespaceOf<'a> {
    inventory: &'a Inventory,
    object: OnceLock<Option<Arc<Document>>>,
}

impl Matcher {
    pub(crate) fn new(spec: Match, node_files: bool, all_manifests: bool) -> Result<Self, String> {
        for (key, rules) in [("rules", &spec.rules), ("excludeRules", &spec.exclude_rules)] {
            for (index, rule) in rules.iter().enumerate() {
                rule.check().map_err(|cause| format!("{key}[{index}].{cause}"))?;
            }
        }
        spec.namespace_selector.check().map_err(|cause| format!("namespaceSelector.{cause}"))?;
        spec.object_selector.check().map_err(|cause| format!("objectSelector.{cause}"))?;
        let conditions = Conditions::compile(&spec.match_conditions)?;
        Ok(Self { spec, conditions, node_files, all_manifests })
    }

    /// The part of matching that no edit can change.
    pub(crate) fn covers(&self, review: &Review) -> bool {
        let any = |rules: &[Rule]| rules.iter().any(|rule| rule.matches(&review.attributes));
        if review.attributes.node_file {
            self.node_files
        } else {
            ((self.all_manifests && review.is_manifest) || any(&self.spec.rules))
                && !any(&self.spec.exclude_rules)
        }
    }

    /// The selectors, for a request that it [`covers`](Self::covers). An error is a Namespace that could not be read.
    pub(crate) fn selects(&self, review: &Review, namespace: &NamespaceOf<'_>) -> Result<bool, Failure> {
        Ok(review.attributes.node_file
            || (self.selects_object(review) && self.selects_namespace(review, namespace)?))
    }

    /// The same, for a request that they selected before its object was edited.
    pub(crate) fn still_selects(&self, review: &Review) -> bool {
        self.selects_object(review)
            && (!writes_a_namespace(review) || self.selects_labels_of(review.object(), review))
    }

    fn selects_object(&self, review: &Review) -> bool {
        let selector = &self.spec.object_selector;
        // The options that a CONNECT carries have no metadata, so not even `DoesNotExist` selects them.
        selector.is_empty()
            || (review.operation() != Operation::Connect
                && review.labels().any(|labels| selector.matches(|key| labels?.str_at(&[key]))))
    }

    fn selects_namespace(&self, review: &Review, namespace: &NamespaceOf<'_>) -> Result<bool, Failure> {
        let attributes = &review.attributes;
        let labelled = match () {
            () if self.spec.namespace_selector.is_empty() => return Ok(true),
            () if writes_a_namespace(review) => review.object(),
            () if attributes.is_about_a_namespace() => review.old_object().or(review.object()),
            () if !attributes.is_namespaced() => return Ok(true),
            () if self.needs_namespace_labels() && !self.leaves_out_by_name(&attributes.namespace) => {
                namespace.get(review)?
            }
            () => None,
        };
        Ok(self.selects_labels_of(labelled, review))
    }

    fn selects_labels_of(&self, namespace: Option<Node<'_>>, review: &Review) -> bool {
        let name = &review.attributes.namespace;
        // The API server sets the name label of a real Namespace, which a file may not have yet.
        let has_name_label =
            !name.is_empty() && (review.attributes.is_about_a_namespace() || !writes_a_namespace(review));
        self.spec.namespace_selector.matches(|key| match key {
            NAMESPACE_NAME_LABEL if has_name_label => Some(name.as_str().into()),
            _ => namespace?.str_at(&["metadata", "labels", key]),
        })
    }

    fn leaves_out_by_name(&self, namespace: &str) -> bool {
        let mut match_expressions = self.spec.namespace_selector.requirements();
        match_expressions.retain(|requirement| requirement.key == NAMESPACE_NAME_LABEL);
        !Selector { match_expressions, ..Selector::default() }.matches(|_| Some(namespace.into()))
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

/// The API server then matches a namespaceSelector against the labels that are being written. It goes
/// by the resource's name alone, whatever its group.
fn writes_a_namespace(review: &Review) -> bool {
    review.resource() == "namespaces"
        && review.attributes.subresource.is_empty()
        && matches!(review.operation(), Operation::Create | Operation::Update)
}

impl<'a> NamespaceOf<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        Self { inventory, object: OnceLock::new() }
    }

    /// Guessing could let an object past a policy. Only a server without a cluster, and a test case, take an
    /// unknown Namespace to have no labels.
    fn get(&self, review: &Review) -> Result<Option<Node<'_>>, Failure> {
        let name = &review.attributes.namespace;
        let fetch = || self.inventory.get(Lookup::namespace_labels(), &ObjectName::new("", name)).ok()?;
        match self.object.get_or_init(fetch) {
            None if review.is_manifest => Err(Failure::Undecided(format!(
                "its namespaceSelector needs the labels of the Namespace {name:?}, which is not known; add it to the files"
            ))),
            None if self.inventory.is_watching() => {
                Err(format!("the labels of Namespace {name:?} could not be read").into())
            }
            object => Ok(object.as_deref().map(Document::root)),
        }
    }
}
