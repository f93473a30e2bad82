//! Narrows a chain to the policies with a rule for a request's resource, so that the others cost nothing.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Policy, Review};

/// Every list is in the chain's order.
pub(super) struct ByResource {
    named: HashMap<String, Vec<Arc<Policy>>>,
    any_other: Vec<Arc<Policy>>,
    all: Vec<Arc<Policy>>,
}

impl ByResource {
    pub fn new(policies: &[Arc<Policy>]) -> Self {
        let taking = |wanted: &str| {
            let takes = |policy: &&Arc<Policy>| resources(policy).any(|own| own == wanted || own == "*");
            policies.iter().filter(takes).cloned().collect()
        };
        let mut named = HashMap::new();
        for resource in policies.iter().flat_map(|policy| resources(policy)) {
            named.entry(resource.to_owned()).or_insert_with(|| taking(resource));
        }
        Self { named, any_other: taking("*"), all: policies.to_vec() }
    }

    pub fn candidates(&self, review: &Review) -> &[Arc<Policy>] {
        if review.attributes.node_file || review.is_manifest {
            return &self.all;
        }
        self.named.get(review.resource()).unwrap_or(&self.any_other)
    }
}

/// Without their subresources.
fn resources(policy: &Policy) -> impl Iterator<Item = &str> {
    let patterns = policy.matcher.spec.rules.iter().flat_map(|rule| &rule.resources);
    patterns.map(|pattern| pattern.split_once('/').map_or(&**pattern, |(resource, _)| resource))
}
