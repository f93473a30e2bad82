//! The ordered policies, and the promises that the host keeps for all of them.

mod by_resource;
mod finalizers;
mod immutable;
mod pass;
mod quotes;
mod wording;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use crate::matching::{NamespaceOf, is_protected};
use crate::{ClusterFacts, Facts, FailurePolicy, Inventory, Kind, Phase, Policy, Review, Verdict};
use by_resource::ByResource;
pub use immutable::ImmutableFields;
use pass::Pass;

/// How long a request may hold a thread that serves others too.
pub const QUICK_TIME: Duration = Duration::from_millis(10);

/// Immutable: a reload builds a new one.
pub struct Chain {
    policies: Vec<Arc<Policy>>,
    by_resource: ByResource,
    stated: ClusterFacts,
    inventory: Arc<Inventory>,
    /// The observed facts that it was last built from, and the result.
    facts: Mutex<(Arc<ClusterFacts>, Arc<Facts>)>,
    own_namespace: Option<String>,
    fingerprint: String,
    needs_namespaces: bool,
}

/// The chain in force.
#[derive(Default)]
pub struct LiveChain(RwLock<Option<Arc<Chain>>>);

/// By default each policy gets its own time limit.
#[derive(Clone, Debug, Default)]
pub struct Pace {
    /// Stop after [`QUICK_TIME`]. Policies have no side effects, so the caller can start again.
    pub quick: bool,
    /// When the answer stops being of use.
    pub deadline: Option<Instant>,
    /// Policies that count as out of time without being run, because they are too far behind.
    pub given_up: Vec<Arc<str>>,
}

/// This policy needs more time than a quick [`Pace`] gives.
#[derive(Debug)]
pub struct NeedsPatience(pub Arc<str>);

impl Chain {
    /// `stated` facts win over those that the inventory observes.
    pub fn new(policies: Vec<Arc<Policy>>, stated: ClusterFacts, inventory: Arc<Inventory>) -> Self {
        let observed = inventory.observed_facts();
        let facts = Arc::new(Facts::new(stated.or(&observed)));
        let mut hasher = DefaultHasher::new();
        for policy in &policies {
            (policy.phase, policy.failure_policy, serde_json::json!(policy.matcher.spec).to_string())
                .hash(&mut hasher);
        }
        let needs_namespaces = policies.iter().any(|policy| {
            policy.matcher.needs_namespace_labels() || policy.lookups.contains(&Kind::namespace())
        });
        Self {
            by_resource: ByResource::new(&policies),
            policies,
            stated,
            inventory,
            facts: Mutex::new((observed, facts)),
            own_namespace: None,
            fingerprint: format!("{:016x}", hasher.finish()),
            needs_namespaces,
        }
    }

    /// For a webhook: admits, unseen, all that the cluster and wasmgate itself need in order to run.
    pub fn protecting(self, own_namespace: &str) -> Self {
        Self { own_namespace: Some(own_namespace.to_owned()), ..self }
    }

    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    pub fn stated_facts(&self) -> &ClusterFacts {
        &self.stated
    }

    pub fn inventory(&self) -> &Arc<Inventory> {
        &self.inventory
    }

    pub fn needs_namespaces(&self) -> bool {
        self.needs_namespaces
    }

    /// Differs whenever the chain would be registered differently.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Both phases, as an API server would run them, except that a denial does not end the run.
    pub fn admit(&self, review: &Review) -> Verdict {
        let pace = Pace::default();
        let mut pass = Pass::new(self, review, &pace);
        for phase in [Phase::Mutating, Phase::Validating] {
            // Only a quick pass can fail.
            let _ = self.run_phase(&mut pass, review, phase);
        }
        pass.finish()
    }

    pub fn run(&self, review: &Review, phase: Phase, pace: &Pace) -> Result<Verdict, NeedsPatience> {
        let mut pass = Pass::new(self, review, pace);
        self.run_phase(&mut pass, review, phase)?;
        Ok(pass.finish())
    }

    /// Which of a phase's two webhooks runs the chain for this request: the fail-closed one if a
    /// fail-closed policy matches. One call then runs every policy, so their order holds.
    /// Where that cannot be told, neither may count on the other.
    pub fn responsible_webhook(&self, review: &Review, phase: Phase) -> Option<FailurePolicy> {
        let namespace = NamespaceOf::new(&self.inventory);
        let mut responsible = Some(FailurePolicy::Ignore);
        for policy in
            self.covering(review, phase).filter(|policy| policy.failure_policy == FailurePolicy::Fail)
        {
            match policy.matcher.selects(review, &namespace) {
                Ok(true) => return Some(FailurePolicy::Fail),
                Ok(false) => {}
                Err(_) => responsible = None,
            }
        }
        responsible
    }

    fn run_phase(&self, pass: &mut Pass<'_>, review: &Review, phase: Phase) -> Result<(), NeedsPatience> {
        let protected = self.own_namespace.as_deref().is_some_and(|own| is_protected(review, own));
        if protected || finalizers::only_removes_one(review) {
            return Ok(());
        }
        self.covering(review, phase).try_for_each(|policy| pass.ask(policy))
    }

    fn covering(&self, review: &Review, phase: Phase) -> impl Iterator<Item = &Arc<Policy>> {
        let candidates = self.by_resource.candidates(review).iter();
        candidates.filter(move |policy| policy.phase == phase && policy.matcher.covers(review))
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

impl LiveChain {
    /// Nothing, until every policy is known.
    pub fn get(&self) -> Option<Arc<Chain>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, chain: Arc<Chain>) {
        // Dropped after the lock, since freeing the last user of a module takes a while.
        let _old = self.0.write().unwrap_or_else(PoisonError::into_inner).replace(chain);
    }
}
