//! A module joined with its configuration, ready to run.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Semaphore;

use crate::chain::SLOTS_PER_POLICY;
use crate::json::Document;
use crate::matching::{Match, Matcher, Rule};
use crate::workloads::take_new_pods;
use crate::{
    CodeAlias, Description, Evaluator, ExistingFaults, Fact, Facts, Failure, FailurePolicy, GroupVersionKind,
    Input, Inventory, Limits, Lookup, Meter, Mode, PendingReply, Phase, PolicySpec, Prepared, Review,
};

#[derive(Clone)]
pub struct Module {
    /// The name of the ABI that the module implements.
    pub interface: &'static str,
    /// As `sha256:HEX`.
    pub digest: String,
    pub description: Description,
    pub evaluator: Arc<dyn Evaluator>,
}

pub struct Policy {
    pub name: Arc<str>,
    /// Its module's, as `sha256:HEX`.
    pub digest: Arc<str>,
    /// The name of the ABI that its module implements.
    pub interface: &'static str,
    pub mode: Mode,
    pub failure_policy: FailurePolicy,
    /// What becomes of the requests that it is registered for while wasmgate is away.
    pub outage_policy: FailurePolicy,
    pub phase: Phase,
    pub matcher: Matcher,
    pub facts: Vec<Fact>,
    pub lookups: Arc<[Lookup]>,
    /// The same policy as it is asked about workloads.
    pub(crate) for_workloads: Option<Arc<Policy>>,
    /// Present in that form. It is matched against the Pod that a workload would make.
    pub(crate) pod_matcher: Option<Matcher>,
    pub(crate) existing_faults: ExistingFaults,
    pub(crate) code_aliases: Vec<CodeAlias>,
    pub(crate) limits: Limits,
    pub has_stock_matching: bool,
    /// A hash of its spec and its module.
    pub(crate) version: u64,
    pub(crate) slots: Semaphore,
    settings: Arc<Document>,
    evaluator: Arc<dyn Evaluator>,
}

/// The text starts with the key at fault.
#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("{0}")]
    Spec(String),
    #[error("settings: {0}")]
    Settings(String),
}

impl Policy {
    /// Checks the spec, and has the module check its settings.
    pub fn new(spec: &PolicySpec, module: &Module, facts: &Facts) -> Result<Self, PolicyError> {
        spec.check().map_err(PolicyError::Spec)?;
        let mut module = module.clone();
        if let Some(Prepared { evaluator, phase, lookups }) =
            module.evaluator.prepare(spec).map_err(PolicyError::Settings)?
        {
            (module.evaluator, module.description.phase, module.description.lookups) =
                (evaluator, phase, lookups);
        }
        let policy = Self::assemble(spec, &module)?;
        if spec.workloads.as_ref().is_some_and(|it| !it.is_off()) && !policy.validates_new_pods() {
            let cause = "workloads: it is for a validating policy with a rule for the CREATE of pods";
            return Err(PolicyError::Spec(cause.to_owned()));
        }
        if policy.matcher.spec.rules.is_empty() && !module.description.node_files {
            let cause = "rules: the module has none of its own, so state them here";
            return Err(PolicyError::Spec(cause.to_owned()));
        }
        // Loading is off the request path, so a busy machine is no reason to fail it.
        let meter = Meter::new(Limits { time_ms: Limits::MAX_TIME_MS, ..spec.limits }.time(), None);
        match module.evaluator.check_settings(policy.input(facts, &Arc::default(), &meter)) {
            Ok(()) => Ok(policy),
            Err(failure) => Err(PolicyError::Settings(crate::one_line(&failure.to_string(), 1000))),
        }
    }

    /// Makes a substitute for a policy that has never loaded. It fails every request that it matches.
    pub fn broken(spec: &PolicySpec, description: Description, cause: &str) -> Result<Self, PolicyError> {
        let description = Description { facts: Vec::new(), lookups: Vec::new(), ..description };
        let evaluator = Arc::new(Broken(format!("it has not loaded: {cause}")));
        let module = Module { interface: "none", digest: String::new(), description, evaluator };
        Self::assemble(&PolicySpec { lookups: None, ..spec.clone() }, &module)
    }

    fn assemble(spec: &PolicySpec, module: &Module) -> Result<Self, PolicyError> {
        let policy = Self::for_own_rules(spec, module)?;
        let own = &policy.matcher.spec;
        let workloads = spec.workloads.as_ref().unwrap_or(&module.description.workloads);
        let rules = workloads.rules(&own.rules).map_err(PolicyError::Spec)?;
        if rules.is_empty() || !policy.validates_new_pods() {
            return Ok(policy);
        }
        let matching = Match {
            rules,
            exclude_rules: own.exclude_rules.clone(),
            namespace_selector: own.namespace_selector.clone(),
            ..Match::default()
        };
        // The API server cannot match these against a template, and an outage must block nothing that they leave
        // out. The Pods themselves are still refused.
        let is_narrowed = !own.object_selector.is_empty() || !own.match_conditions.is_empty();
        let mut for_workloads = Self::for_own_rules(spec, module)?;
        let matcher = Matcher::new(matching, false, false).map_err(PolicyError::Spec)?;
        for_workloads.pod_matcher = Some(std::mem::replace(&mut for_workloads.matcher, matcher));
        if is_narrowed {
            for_workloads.outage_policy = FailurePolicy::Ignore;
        }
        Ok(Self { for_workloads: Some(Arc::new(for_workloads)), ..policy })
    }

    fn for_own_rules(spec: &PolicySpec, module: &Module) -> Result<Self, PolicyError> {
        let own = &module.description;
        let settings = Value::Object(spec.settings.clone().unwrap_or_default());
        let applies = |rule: &&Rule| rule.if_setting.as_ref().is_none_or(|key| settings[key] == true);
        let in_force = |rules: &[Rule]| {
            rules.iter().filter(applies).map(|rule| Rule { if_setting: None, ..rule.clone() }).collect()
        };
        let matching = Match {
            rules: in_force(spec.rules.as_ref().unwrap_or(&own.rules)),
            exclude_rules: in_force(spec.exclude_rules.as_ref().unwrap_or(&own.exclude_rules)),
            namespace_selector: spec.namespace_selector.as_ref().unwrap_or(&own.namespace_selector).clone(),
            object_selector: spec.object_selector.as_ref().unwrap_or(&own.object_selector).clone(),
            match_conditions: spec.match_conditions.as_ref().unwrap_or(&own.match_conditions).clone(),
        };
        let lookups = spec.lookups.as_ref().unwrap_or(&own.lookups);
        // An entry with rules or settings has given the module another job.
        let all_manifests = own.all_manifests
            && spec.rules.is_none()
            && spec.settings.as_ref().is_none_or(|settings| settings.is_empty());
        Ok(Self {
            name: spec.name.as_str().into(),
            digest: module.digest.as_str().into(),
            interface: module.interface,
            mode: spec.mode,
            failure_policy: spec.effective_failure_policy(),
            outage_policy: spec.effective_failure_policy(),
            phase: spec.phase.unwrap_or(own.phase),
            matcher: Matcher::new(matching, own.node_files, all_manifests).map_err(PolicyError::Spec)?,
            facts: own.facts.clone(),
            lookups: Lookup::in_force(lookups, &own.lookups),
            for_workloads: None,
            pod_matcher: None,
            existing_faults: spec.existing_faults.unwrap_or(own.existing_faults),
            code_aliases: own.code_aliases.clone(),
            limits: spec.limits,
            has_stock_matching: spec.has_stock_matching(),
            version: BuildHasherDefault::<DefaultHasher>::default()
                .hash_one((format!("{spec:?}"), &module.digest)),
            slots: Semaphore::new(SLOTS_PER_POLICY),
            settings: Arc::new(
                Document::from_value(&settings).map_err(|error| PolicyError::Settings(error.to_string()))?,
            ),
            evaluator: module.evaluator.clone(),
        })
    }

    /// Whether its rules match the request, without regard to selectors and conditions.
    pub fn covers(&self, review: &Review) -> bool {
        self.matcher.covers(review) || self.covers_as_a_workload(review)
    }

    pub fn covers_as_a_workload(&self, review: &Review) -> bool {
        self.for_workloads.as_ref().is_some_and(|policy| policy.matcher.covers(review))
    }

    /// Its own, and those that `workloads` adds.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.matcher.spec.rules.iter().chain(self.for_workloads.iter().flat_map(|it| &it.matcher.spec.rules))
    }

    pub fn looks_up(&self, kind: &GroupVersionKind) -> bool {
        self.lookups.iter().any(|lookup| lookup.is_of(kind))
    }

    pub fn edits_new_pods(&self) -> bool {
        self.edits_objects() && take_new_pods(&self.matcher.spec.rules)
    }

    fn validates_new_pods(&self) -> bool {
        self.phase == Phase::Validating && take_new_pods(&self.matcher.spec.rules)
    }

    pub(crate) fn edits_objects(&self) -> bool {
        self.phase == Phase::Mutating && self.mode == Mode::Enforce
    }

    pub(crate) fn evaluate<'a>(
        &'a self,
        review: &'a Review,
        facts: &'a Facts,
        inventory: &'a Arc<Inventory>,
        meter: &'a Arc<Meter>,
    ) -> PendingReply<'a> {
        self.evaluator.evaluate(review, self.input(facts, inventory, meter))
    }

    pub(crate) fn warm_up(&self, facts: &Facts, inventory: &Arc<Inventory>) {
        self.evaluator.warm_up(self.input(facts, inventory, &Meter::new(self.limits.time(), None)));
    }

    fn input<'a>(
        &'a self,
        facts: &'a Facts,
        inventory: &'a Arc<Inventory>,
        meter: &'a Arc<Meter>,
    ) -> Input<'a> {
        Input {
            policy: &self.name,
            settings: &self.settings,
            facts: facts.view(&self.facts),
            lookups: &self.lookups,
            inventory,
            limits: self.limits,
            meter,
        }
    }
}

struct Broken(String);

impl Evaluator for Broken {
    fn evaluate<'a>(&'a self, _: &'a Review, _: Input<'a>) -> PendingReply<'a> {
        Box::pin(async { Err(Failure::Other(self.0.clone())) })
    }

    fn check_settings(&self, _: Input<'_>) -> Result<(), Failure> {
        Ok(())
    }
}
