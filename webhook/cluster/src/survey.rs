//! Goes through the stored objects that some policies match, one at a time.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::Value;
use tracing::subscriber::{NoSubscriber, with_default};
use wasmgate_core::matching::PROTECTED;
use wasmgate_core::{Chain, Policy, Review, Verdict};

use crate::{Cluster, Discovery, Error, Query, qualified_name, replay};

/// An object, as a request to create it again.
pub struct Stored<'a> {
    pub object: &'a Value,
    review: Review,
    /// Those that take it in the version in which it was read.
    policies: &'a [Arc<Policy>],
}

/// A resource that could not be listed, and the policies that have therefore missed some objects.
pub struct Unread {
    pub what: String,
    pub error: Error,
    pub policies: Vec<Arc<str>>,
}

impl Stored<'_> {
    pub fn verdict_of(&self, chain: &Chain) -> Verdict {
        // A policy's log lines could quote a Secret.
        let mut verdict = with_default(NoSubscriber::new(), || chain.admit(&self.review));
        verdict
            .findings
            .retain(|finding| self.policies.iter().any(|it| finding.policy.as_ref() == Some(&it.name)));
        verdict
    }
}

impl Cluster {
    /// Each policy gets each object once, in the first version that it takes.
    pub async fn survey(
        &self,
        discovery: &Discovery,
        policies: &[Arc<Policy>],
        namespace: Option<&str>,
        mut take: impl FnMut(Stored<'_>) -> ControlFlow<()>,
    ) -> Vec<Unread> {
        let names = |policies: &[Arc<Policy>]| policies.iter().map(|policy| policy.name.clone()).collect();
        let mut unread = Vec::new();
        for (api_version, error) in &discovery.failures {
            let group = wasmgate_core::kinds::group_and_version(api_version).0;
            let mut concerned = policies.to_vec();
            concerned.retain(|policy| {
                policy.rules().flat_map(|rule| &rule.api_groups).any(|it| it == "*" || it == group)
            });
            if !concerned.is_empty() {
                unread.push(Unread {
                    what: format!("the API {api_version}"),
                    error: error.clone(),
                    policies: names(&concerned),
                });
            }
        }
        for versions in discovery.stored() {
            let (preferred, mut waiting) = (versions[0], policies.to_vec());
            if PROTECTED.iter().any(|it| it.covers(&preferred.group, &preferred.plural))
                || (namespace.is_some() && !preferred.is_namespaced())
            {
                continue;
            }
            for (resource, sample) in versions.into_iter().filter_map(|it| Some((it, replay::sample(it)?))) {
                let policies: Vec<_> = waiting.extract_if(.., |policy| policy.covers(&sample)).collect();
                // Being readable in an old version is no fault.
                waiting.retain(|policy| !policy.has_stock_matching);
                let mut pages = self.list(resource, Query { namespace, ..Query::default() });
                while let Some(next) = if policies.is_empty() { None } else { pages.next().await } {
                    let object = match next {
                        Ok(object) => object,
                        Err(error) => {
                            unread.push(Unread {
                                what: qualified_name(resource),
                                error,
                                policies: names(&policies),
                            });
                            continue;
                        }
                    };
                    let Ok(review) = replay::request(&object, resource, preferred) else { continue };
                    if take(Stored { object: &object, review, policies: &policies }).is_break() {
                        return unread;
                    }
                }
            }
        }
        unread
    }
}
