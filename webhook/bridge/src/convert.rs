//! Converts objects between versions by running the `legacy-apis` module.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use wasmgate_core::matching::{Rule, RuleOperation, Scope};
use wasmgate_core::{
    Chain, ClusterFacts, Facts, FailurePolicy, Finding, Level, Module, Policy, PolicyError, PolicySpec,
    RequestBuilder,
};

use crate::catalog::{RESOURCES, Resource};
use crate::status::Status;

/// Bounds the memory of guests and parsed objects, however many requests wait.
const MAX_CONVERSIONS: usize = 4;

pub struct Converter {
    /// One chain for each version that objects are converted to.
    chains: HashMap<&'static str, Chain>,
    permits: Arc<Semaphore>,
}

pub struct Converted {
    pub object: Value,
    pub warnings: Vec<String>,
}

impl Converter {
    /// Of `configured`, only the name, the module's name and the limits count.
    pub fn new(configured: &PolicySpec, module: &Module) -> Result<Self, PolicyError> {
        let facts = Facts::new(ClusterFacts::default());
        let any = || vec!["*".to_owned()];
        let everything = Rule {
            operations: vec![RuleOperation::Create],
            api_groups: any(),
            api_versions: any(),
            resources: any(),
            scope: Scope::Any,
            if_setting: None,
        };
        let mut chains = HashMap::new();
        for version in RESOURCES.iter().flat_map(|resource| [resource.old, resource.current]).unique() {
            let spec = PolicySpec {
                failure_policy: Some(FailurePolicy::Fail),
                settings: json!({"convertTo": version}).as_object().cloned(),
                rules: Some(vec![everything.clone()]),
                limits: configured.limits,
                ..PolicySpec::new(&configured.name, &configured.module)
            };
            let policy = Arc::new(Policy::new(&spec, module, &facts)?);
            chains.insert(version, Chain::new(vec![policy], ClusterFacts::default(), Arc::default()));
        }
        Ok(Self { chains, permits: Arc::new(Semaphore::new(MAX_CONVERSIONS)) })
    }

    /// Runs parsing and conversion off the threads that serve connections.
    pub(crate) async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let (converter, permit) = (self.clone(), self.permits.clone().acquire_owned().await);
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&converter)
        });
        task.await.map_err(Status::internal)?
    }

    /// Converts what a client wrote to the current version.
    pub(crate) fn up(&self, resource: &Resource, mut object: Value) -> Result<Converted, Status> {
        if !object.is_object() {
            return Err(Status::bad_request("the object must be a map"));
        }
        if !(object["metadata"].is_object() || object["metadata"].is_null()) {
            return Err(Status::bad_request("metadata: it must be a map"));
        }
        for (key, expected) in [("apiVersion", resource.old), ("kind", resource.kind)] {
            match &mut object[key] {
                stated if stated.is_null() || *stated == "" => *stated = expected.into(),
                stated if *stated == expected => {}
                stated => {
                    let stated = wasmgate_core::one_line(&stated.to_string(), 100);
                    let message = format!("{key}: {stated} is not the {expected} of the URL");
                    return Err(Status::bad_request(message));
                }
            }
        }
        self.convert(resource, resource.current, object)
    }

    pub(crate) fn down(&self, resource: &Resource, object: Value) -> Result<Value, Status> {
        Ok(self.convert(resource, resource.old, object)?.object)
    }

    fn convert(&self, resource: &Resource, version: &str, mut object: Value) -> Result<Converted, Status> {
        // These are often most of an object and never need converting, so the module does not get them.
        const MANAGED_FIELDS: &str = "/metadata/managedFields";
        let managed_fields = object.pointer_mut(MANAGED_FIELDS).map(|it| std::mem::replace(it, json!([])));
        let review = RequestBuilder::create(&object).build().map_err(Status::bad_request)?;
        let verdict = self.chains[version].admit(&review);
        let findings = |level| verdict.findings.iter().filter(move |finding| finding.level == level);
        let denials: Vec<&Finding> = findings(Level::Refused).collect();
        match denials.first() {
            Some(failure) if verdict.runs.iter().any(|run| run.outcome.is_failure()) => {
                return Err(Status::internal(failure));
            }
            Some(_) => {
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                return Err(Status::invalid(resource, name, &denials));
            }
            None => {}
        }
        let converted = verdict.changed_object().filter(|converted| converted["apiVersion"] == version);
        let mut object =
            converted.ok_or_else(|| Status::internal(format!("the module did not convert to {version}")))?;
        if let Some((place, managed_fields)) = object.pointer_mut(MANAGED_FIELDS).zip(managed_fields) {
            *place = managed_fields;
        }
        Ok(Converted { object, warnings: findings(Level::Warning).map(Finding::to_string).collect() })
    }
}
