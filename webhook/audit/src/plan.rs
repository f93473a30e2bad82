//! What to list, so that each policy sees each object that its rules match, and sees it once.

use std::sync::Arc;

use wasmgate_cluster::{Discovery, ServedResource};
use wasmgate_core::Policy;
use wasmgate_core::kinds::group_and_version;
use wasmgate_core::matching::PROTECTED;

use crate::policies::Policies;
use wasmgate_cluster::replay;

use crate::Options;

pub struct Listing<'a> {
    pub resource: &'a ServedResource,
    /// The version in which a client would write these objects.
    pub preferred: &'a ServedResource,
    pub policies: Vec<Arc<Policy>>,
    pub reads_last_applied: bool,
    /// Whether an earlier listing had the same objects, in a version that these policies do not take.
    pub is_repeat: bool,
}

pub fn listings<'a>(options: &Options, discovery: &'a Discovery, policies: &Policies) -> Vec<Listing<'a>> {
    let mut listings = Vec::new();
    for versions in discovery.stored() {
        let preferred = versions[0];
        if options.namespace.is_some() && !preferred.is_namespaced() {
            continue;
        }
        let is_protected = PROTECTED.iter().any(|it| it.covers(&preferred.group, &preferred.plural));
        let mut waiting = if is_protected { Vec::new() } else { policies.in_force.clone() };
        let mut reads_last_applied = options.last_applied && policies.removed.had_an_old_version(preferred);
        let first = listings.len();
        for resource in versions {
            let Some(sample) = replay::sample(resource) else { continue };
            let mut taking: Vec<_> = waiting.extract_if(.., |policy| policy.covers(&sample)).collect();
            // A converter sees only the preferred version, because being readable in an old one is no fault.
            waiting.retain(|policy| !policies.is_a_converter(policy));
            taking.retain(|policy| {
                !policies.is_a_converter(policy) || !policies.removed.has_a_successor(resource)
            });
            // A template is judged as the Pod that the mutating policies would make of it.
            if taking.iter().any(|policy| policy.covers_as_a_workload(&sample)) {
                let is_needed = |policy: &&Arc<Policy>| {
                    taking.iter().any(|it| it.name == policy.name)
                        || (policy.edits_new_pods() && !policy.covers(&sample))
                };
                taking = policies.in_force.iter().filter(is_needed).cloned().collect();
            }
            if !taking.is_empty() || reads_last_applied {
                let is_repeat = listings.len() > first;
                listings.push(Listing {
                    resource,
                    preferred,
                    policies: taking,
                    reads_last_applied,
                    is_repeat,
                });
                reads_last_applied = false;
            }
        }
    }
    listings
}

/// Whether anything would have been listed in this API version, had it answered.
pub fn may_need(options: &Options, api_version: &str, policies: &Policies) -> bool {
    let group = group_and_version(api_version).0;
    let for_last_applied = options.last_applied.then(|| policies.removed.policy());
    let rules = policies.in_force.iter().chain(for_last_applied).flat_map(|policy| policy.rules());
    rules.flat_map(|rule| &rule.api_groups).any(|pattern| pattern == "*" || pattern == group)
}
