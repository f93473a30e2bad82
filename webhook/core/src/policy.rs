//! A module joined with its configuration, ready to run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use serde_json::Value;

use crate::json::Document;
use crate::matching::{Match, Matcher, Rule};
use crate::{
    Description, Evaluator, ExistingFaults, Fact, Facts, Failure, FailurePolicy, Input, Inventory, Kind,
    Limits, Mode, Phase, PolicySpec, Reply, Review,
};

#[derive(Clone)]
pub struct Module {
    /// The ABI that it was recognised by.
    pub interface: &'static str,
    /// As `sha256:HEX`.
    pub digest: String,
    pub description: Description,
    pub evaluator: Arc<dyn Evaluator>,
}

pub struct Policy {
    pub name: Arc<str>,
    pub mode: Mode,
    pub failure_policy: FailurePolicy,
    pub phase: Phase,
    pub matcher: Matcher,
    pub facts: Vec<Fact>,
    pub lookups: Arc<[Kind]>,
    pub(crate) existing_faults: ExistingFaults,
    pub(crate) limits: Limits,
    /// Whether its last evaluation was too long for a thread that serves other requests.
    pub(crate) slow: AtomicBool,
    settings: Arc<Document>,
    evaluator: Arc<dyn Evaluator>,
}

impl Policy {
    /// Checks the spec, and has the module check its settings. The error starts with the key at fault.
    pub fn new(spec: &PolicySpec, module: &Module, facts: &Facts) -> Result<Self, String> {
        spec.check()?;
        let policy = Self::assemble(spec, module)?;
        if policy.matcher.spec.rules.is_empty() && !module.description.node_files {
            return Err("rules: the module has none of its own, so state them here".to_owned());
        }
        // Loading is off the request path, so a busy machine is no reason to fail it.
        let deadline = Instant::now() + Limits { time_ms: Limits::MAX_TIME_MS, ..spec.limits }.time();
        match module.evaluator.check_settings(policy.input(facts, &Arc::default(), deadline)) {
            Ok(()) => Ok(policy),
            Err(failure) => Err(format!("settings: {}", crate::one_line(&failure.to_string(), 1000))),
        }
    }

    /// Stands in for a policy that has never loaded, and fails whatever it is known to match.
    pub fn broken(spec: &PolicySpec, description: Description, cause: &str) -> Result<Self, String> {
        let description = Description { facts: Vec::new(), lookups: Vec::new(), ..description };
        let evaluator = Arc::new(Broken(format!("it has not loaded: {cause}")));
        let module = Module { interface: "none", digest: String::new(), description, evaluator };
        Self::assemble(&PolicySpec { lookups: None, ..spec.clone() }, &module)
    }

    fn assemble(spec: &PolicySpec, module: &Module) -> Result<Self, String> {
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
        Ok(Self {
            name: spec.name.as_str().into(),
            mode: spec.mode,
            failure_policy: spec.effective_failure_policy(),
            phase: spec.phase.unwrap_or(own.phase),
            matcher: Matcher::new(matching, own.node_files)?,
            facts: own.facts.clone(),
            lookups: spec.lookups.as_ref().unwrap_or(&own.lookups).as_slice().into(),
            existing_faults: own.existing_faults,
            limits: spec.limits,
            slow: AtomicBool::new(false),
            settings: Arc::new(
                Document::from_value(&settings).map_err(|error| format!("settings: {error}"))?,
            ),
            evaluator: module.evaluator.clone(),
        })
    }

    /// Whether its rules take this kind of request, whatever the object holds.
    pub fn covers(&self, review: &Review) -> bool {
        self.matcher.covers(review)
    }

    pub(crate) fn evaluate(
        &self,
        review: &Review,
        facts: &Facts,
        inventory: &Arc<Inventory>,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        self.evaluator.evaluate(review, self.input(facts, inventory, deadline))
    }

    fn input<'a>(&'a self, facts: &'a Facts, inventory: &'a Arc<Inventory>, deadline: Instant) -> Input<'a> {
        Input {
            policy: &self.name,
            settings: &self.settings,
            facts: facts.view(&self.facts),
            lookups: &self.lookups,
            inventory,
            limits: self.limits,
            deadline,
        }
    }
}

struct Broken(String);

impl Evaluator for Broken {
    fn evaluate(&self, _: &Review, _: Input<'_>) -> Result<Reply, Failure> {
        Err(Failure::Other(self.0.clone()))
    }

    fn check_settings(&self, _: Input<'_>) -> Result<(), Failure> {
        Ok(())
    }
}
