//! What to list, so that each policy sees each object that its rules match, and sees it once.

use std::sync::Arc;

use wasmgate_cluster::{Collection, Discovery};
use wasmgate_core::Policy;
use wasmgate_core::kinds::group_and_version;
use wasmgate_core::matching::PROTECTED;

use super::policies::Policies;
use super::{Args, Part, replay};

pub struct Listing<'a> {
    pub collection: &'a Collection,
    /// The version in which a client would write these objects.
    pub preferred: &'a Collection,
    pub policies: Vec<Arc<Policy>>,
    pub reads_last_applied: bool,
    /// Whether an earlier listing had the same objects, in a version that these policies do not take.
    pub is_repeat: bool,
}

pub fn listings<'a>(args: &Args, discovery: &'a Discovery, policies: &Policies) -> Vec<Listing<'a>> {
    let mut listings = Vec::new();
    for versions in &discovery.resources {
        let preferred = &versions[0];
        if args.scope().is_some() && !preferred.resource.namespaced {
            continue;
        }
        let is_protected =
            PROTECTED.iter().any(|it| it.covers(preferred.group(), &preferred.resource.plural));
        let mut waiting = if is_protected { Vec::new() } else { policies.in_force.clone() };
        let mut reads_last_applied =
            args.includes(Part::LastApplied) && policies.removed.had_an_old_version(preferred);
        let first = listings.len();
        for collection in versions {
            let Some(sample) = replay::sample(collection) else { continue };
            let mut taking: Vec<_> = waiting.extract_if(.., |policy| policy.covers(&sample)).collect();
            // Any object can be read in an old version, which says nothing of how it was written.
            waiting.retain(|policy| !policies.is_a_converter(policy));
            taking.retain(|policy| {
                !policies.is_a_converter(policy) || !policies.removed.has_a_successor(collection)
            });
            if !taking.is_empty() || reads_last_applied {
                let is_repeat = listings.len() > first;
                listings.push(Listing {
                    collection,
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

/// Whether anything would have been listed in an API version that did not answer.
pub fn may_need(args: &Args, api_version: &str, policies: &Policies) -> bool {
    let group = group_and_version(api_version).0;
    let for_last_applied = args.includes(Part::LastApplied).then(|| policies.removed.policy());
    let rules =
        policies.in_force.iter().chain(for_last_applied).flat_map(|policy| &policy.matcher.spec.rules);
    rules.flat_map(|rule| &rule.api_groups).any(|pattern| pattern == "*" || pattern == group)
}
