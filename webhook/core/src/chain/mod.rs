//! The ordered policies, and the promises that the host keeps for all of them.

mod by_resource;
mod conflicts;
mod evaluation;
mod existing_faults;
mod finalizers;
mod immutable;
mod live;
mod pass;
mod quotes;
mod slots;
mod waivers;
mod webhooks;
mod wording;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use itertools::Itertools;
use serde_json::Value;

use crate::inventory::Hold;
use crate::matching::is_protected;
use crate::{
    ClusterFacts, Exception, Facts, FailurePolicy, GroupVersionKind, Inventory, Lookup, ObjectName, Phase,
    Policy, Review, Verdict,
};
use by_resource::ByResource;
use conflicts::{History, RecentEdits};
pub use finalizers::FINALIZER_BOOKKEEPING;
pub use immutable::ImmutableFields;
pub use live::LiveChain;
use pass::Pass;
pub(crate) use slots::SLOTS_PER_POLICY;
pub use webhooks::{WITHOUT_CONDITIONS, Webhook};

/// Its policies never change: a reload builds a new chain.
pub struct Chain {
    policies: Vec<Arc<Policy>>,
    by_resource: ByResource,
    /// With the index of each by its path.
    webhooks: OnceLock<(Vec<Webhook>, HashMap<String, usize>)>,
    recent_edits: RecentEdits,
    stated: ClusterFacts,
    inventory: Arc<Inventory>,
    /// The observed facts that it was last built from, and the result.
    facts: Mutex<(Arc<ClusterFacts>, Arc<Facts>)>,
    exceptions: Vec<Arc<Exception>>,
    /// The config that it was built from, as JSON.
    config: Option<String>,
    exempt_namespaces: Vec<String>,
    exempts_protected_kinds: bool,
    /// The lookups of the policies and of their namespaceSelectors, each once.
    held: Hold,
}

/// Which policies a call is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    /// All of a phase, matched here.
    Phase(Phase),
    /// Those of one of [`Chain::webhooks`].
    Webhook(usize, CheckedByApiServer),
}

/// The part of matching that need not be done again, unless an edit has changed what it reads.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckedByApiServer {
    Nothing,
    Selectors,
    SelectorsAndConditions,
}

impl Chain {
    /// `stated` facts win over those that the inventory observes.
    pub fn new(policies: Vec<Arc<Policy>>, stated: ClusterFacts, inventory: Arc<Inventory>) -> Self {
        let observed = inventory.observed_facts();
        let facts = Arc::new(Facts::new(stated.or(&observed)));
        let selects_by_labels = policies.iter().any(|policy| policy.matcher.needs_namespace_labels());
        let declared = policies.iter().flat_map(|policy| policy.lookups.iter());
        let lookups: Vec<_> =
            declared.chain(selects_by_labels.then(Lookup::namespace_labels)).unique().cloned().collect();
        let held = inventory.hold(lookups);
        Self {
            by_resource: ByResource::new(&with_workloads(&policies)),
            policies,
            webhooks: OnceLock::new(),
            recent_edits: RecentEdits::default(),
            stated,
            inventory,
            facts: Mutex::new((observed, facts)),
            exceptions: Vec::new(),
            config: None,
            exempt_namespaces: Vec::new(),
            exempts_protected_kinds: false,
            held,
        }
    }

    /// For a webhook: admits, unseen, all that the cluster and wasmgate itself need in order to run.
    pub fn protecting(self, own_namespace: &str) -> Self {
        Self { exempts_protected_kinds: true, ..self }.excluding(&[own_namespace.to_owned()])
    }

    /// No policy acts in these namespaces.
    pub fn excluding(mut self, namespaces: &[String]) -> Self {
        self.exempt_namespaces.extend_from_slice(namespaces);
        self.exempt_namespaces.sort();
        self.exempt_namespaces.dedup();
        self
    }

    pub fn with_exceptions(mut self, exceptions: impl IntoIterator<Item = Arc<Exception>>) -> Self {
        self.exceptions.extend(exceptions);
        self
    }

    /// The registration publishes it, so that `check` can run what the cluster runs.
    pub fn built_from(self, config: String) -> Self {
        Self { config: Some(config), ..self }
    }

    pub fn config(&self) -> Option<&str> {
        self.config.as_deref()
    }

    pub fn exceptions(&self) -> &[Arc<Exception>] {
        &self.exceptions
    }

    /// Says which policies an exception names that this chain lacks.
    pub fn unknown_policies_of(&self, exception: &Exception) -> Option<String> {
        let is_unknown = |name: &&String| self.policies.iter().all(|policy| *policy.name != **name);
        let names: Vec<_> =
            exception.spec.policies.iter().filter(is_unknown).map(|name| format!("{name:?}")).collect();
        (!names.is_empty()).then(|| {
            format!("the exception {} names the unknown policy {}", exception.name, names.join(", "))
        })
    }

    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    pub fn exempt_namespaces(&self) -> &[String] {
        &self.exempt_namespaces
    }

    pub fn stated_facts(&self) -> &ClusterFacts {
        &self.stated
    }

    pub fn inventory(&self) -> &Arc<Inventory> {
        &self.inventory
    }

    pub fn lookups(&self) -> &[Lookup] {
        &self.held.lookups
    }

    pub fn looks_up(&self, kind: &GroupVersionKind) -> bool {
        self.lookups().iter().any(|lookup| lookup.is_of(kind))
    }

    /// Whether a watch that policies depend on has yet to deliver this Namespace.
    pub fn awaits_namespace(&self, name: &str) -> bool {
        let mut of_namespaces =
            self.lookups().iter().filter(|it| it.kind == "Namespace" && it.api_version == "v1");
        of_namespaces.any(|lookup| matches!(self.inventory.get(lookup, &ObjectName::new("", name)), Ok(None)))
    }

    /// Lets policies look up an object of the files. If it is namespaced and names no namespace, it goes into `default_namespace`.
    pub fn add_manifest(&self, object: &Value, default_namespace: &str) {
        self.inventory.add_manifest(self.lookups(), object, default_namespace);
    }

    /// Call it once the inventory is filled.
    pub fn warm_up(&self) {
        self.policies.iter().for_each(|policy| policy.warm_up(&self.facts(), &self.inventory));
    }

    /// What to register with the API server.
    pub fn webhooks(&self) -> &[Webhook] {
        &self.webhooks_and_paths().0
    }

    /// A path that was registered for other policies or other matching gets the whole phase. That may
    /// run a policy twice while replicas differ, but never leaves one out.
    pub fn call_at(&self, phase: Phase, path: &str) -> Call {
        match self.webhooks_and_paths().1.get(without_versions(path)) {
            None => Call::Phase(phase),
            // The built-ins' conditions are registered as one that holds if any of them does.
            Some(&index)
                if path.ends_with(WITHOUT_CONDITIONS) || self.webhooks()[index].has_stock_matching() =>
            {
                Call::Webhook(index, CheckedByApiServer::Selectors)
            }
            Some(&index) => Call::Webhook(index, CheckedByApiServer::SelectorsAndConditions),
        }
    }

    /// Whether a fail-closed webhook at this path expects a policy, or a version of one, that this chain lacks.
    pub fn lacks_policies_of(&self, path: &str) -> bool {
        let known = self.webhooks_and_paths().1.get(without_versions(path));
        path.split('/').nth(2) == Some(FailurePolicy::Fail.path_segment())
            && known.is_none_or(|&index| !path.starts_with(&self.webhooks()[index].path))
    }

    /// Both phases, as an API server would run them, except that a denial does not end the run. It
    /// blocks the calling thread.
    pub fn admit(&self, review: &Review) -> Verdict {
        let mut verdict = Verdict::untouched(review);
        let pass = Pass::new(self, review, CheckedByApiServer::Nothing, None);
        for phase in [Phase::Mutating, Phase::Validating] {
            let policies = self.covering(self.by_resource.candidates(review), phase, review);
            pollster::block_on(pass.run(&policies, &mut History::default(), &mut verdict));
        }
        verdict
    }

    /// Answers one call of the API server, on a Tokio runtime. It is pending between the time slices of a slow policy.
    pub async fn run(&self, review: &Review, call: Call, deadline: Instant) -> Verdict {
        let (candidates, phase, checked) = match call {
            Call::Phase(phase) => (self.by_resource.candidates(review), phase, CheckedByApiServer::Nothing),
            Call::Webhook(index, checked) => {
                (&self.webhooks()[index].policies[..], self.webhooks()[index].phase, checked)
            }
        };
        let one_of_several_mutators = match call {
            Call::Webhook(index, _) if phase == Phase::Mutating && self.webhooks().len() > 1 => Some(index),
            _ => None,
        };
        let mut history =
            one_of_several_mutators.map(|index| self.recent_edits.before(index, review)).unwrap_or_default();
        let mut verdict = Verdict::untouched(review);
        let pass = Pass::new(self, review, checked, Some(deadline));
        pass.run(&self.covering(candidates, phase, review), &mut history, &mut verdict).await;
        if let Some((index, edited)) = one_of_several_mutators.zip(verdict.after.as_ref()) {
            self.recent_edits.remember(index, edited, history);
        }
        if !verdict.findings.is_empty() {
            verdict.calls = self.calls_for(review, call);
        }
        verdict
    }

    /// How many calls a write like this one may cause, in both phases.
    fn calls_for(&self, review: &Review, call: Call) -> usize {
        let takes_it =
            |webhook: &&Webhook| webhook.policies.iter().any(|policy| policy.matcher.covers(review));
        let mut phases: Vec<_> =
            self.webhooks().iter().filter(takes_it).map(|webhook| webhook.phase.as_str()).collect();
        if matches!(call, Call::Phase(_)) {
            phases.sort_unstable();
            phases.dedup();
        }
        phases.len().max(1)
    }

    /// The policies whose rules take the request. None, if it is exempt.
    fn covering<'a>(&self, candidates: &'a [Arc<Policy>], phase: Phase, review: &Review) -> Vec<&'a Policy> {
        let is_exempt = self.exempt_namespaces.contains(&review.attributes.namespace)
            || (self.exempts_protected_kinds && is_protected(review))
            || finalizers::is_pure_removal(review);
        let covers = |policy: &&Policy| !is_exempt && policy.phase == phase && policy.matcher.covers(review);
        candidates.iter().map(|policy| &**policy).filter(covers).collect()
    }

    fn webhooks_and_paths(&self) -> &(Vec<Webhook>, HashMap<String, usize>) {
        self.webhooks.get_or_init(|| {
            let webhooks = webhooks::group(&with_workloads(&self.policies));
            let paths = webhooks
                .iter()
                .enumerate()
                .map(|(index, it)| (without_versions(&it.path).to_owned(), index))
                .collect();
            (webhooks, paths)
        })
    }

    fn facts(&self) -> Arc<Facts> {
        let observed = self.inventory.observed_facts();
        let mut cached = self.facts.lock().unwrap_or_else(PoisonError::into_inner);
        if !Arc::ptr_eq(&cached.0, &observed) {
            let facts = Arc::new(Facts::new(self.stated.or(&observed)));
            *cached = (observed, facts);
        }
        cached.1.clone()
    }
}

/// Each policy is followed by its form for workloads, if it has one.
fn with_workloads(policies: &[Arc<Policy>]) -> Vec<Arc<Policy>> {
    policies.iter().flat_map(|policy| [policy].into_iter().chain(&policy.for_workloads)).cloned().collect()
}

fn without_versions(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}
