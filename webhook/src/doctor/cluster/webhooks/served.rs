//! The resources that the API server serves itself, and how a webhook's rules fit them.

use serde_json::Value;
use wasmgate_cluster::{Collection, Error};
use wasmgate_core::matching::{Rule, RuleOperation, Scope};

use super::super::api_services::is_local;
use super::super::{Visit, some_of, text};
use super::hook::Hook;
use crate::doctor::finding::{Finding, Level};

pub const NEVER_CALLED: &str = "webhook-never-called";

/// Aggregated APIs are left out: nothing makes their servers honour a dry run.
pub struct Served(pub Vec<Resource>);

pub struct Resource(pub Collection);

impl Served {
    pub async fn discover(visit: &Visit, api_services: &Result<Vec<Value>, Error>) -> Result<Self, String> {
        let name = |it: &Value| {
            let name = format!("{}/{}", text(&it["spec"]["group"]), text(&it["spec"]["version"]));
            name.trim_start_matches('/').to_owned()
        };
        let api_services = api_services.as_ref().map_err(Error::to_string)?;
        let aggregated: Vec<_> = api_services.iter().filter(|it| !is_local(it)).map(name).collect();
        let discovery = visit.store.discover().await.map_err(|error| error.to_string())?;
        let mut failures = discovery.failures.iter().filter(|(name, _)| !aggregated.contains(name));
        // A version that has just been removed is still announced for a moment.
        if let Some((name, error)) = failures.find(|(_, error)| !matches!(error, Error::Unusable(_))) {
            return Err(format!("{name}: {error}"));
        }
        let all = discovery.resources.into_iter().flatten();
        Ok(Self(all.filter(|it| !aggregated.contains(&it.kind.api_version)).map(Resource).collect()))
    }

    /// Rules that name a built-in resource only by versions that are gone. No conversion reaches those.
    pub fn stale_rules(&self, hook: &Hook) -> Option<Finding> {
        let is_covered = |resource: &Resource| hook.rules.iter().any(|rule| resource.is_named_by(rule));
        let is_missed = |resource: &&Resource| {
            let was_meant = |rule: &Rule| {
                let group_fits = |group: &String| *group == resource.group() || group == "extensions";
                rule.resources.iter().any(|it| it == resource.plural())
                    && rule.api_groups.iter().any(group_fits)
            };
            // A custom resource is converted even to a version that it no longer serves.
            (resource.is_built_in() || hook.spec["matchPolicy"] == "Exact")
                && hook.rules.iter().any(was_meant)
                && !self.0.iter().any(|other| other.plural() == resource.plural() && is_covered(other))
        };
        let missed: Vec<_> = self.0.iter().filter(is_missed).map(Resource::to_string).collect();
        let message = format!(
            "its rules name versions that this cluster does not serve, so it is never called for {}",
            some_of(&missed, 5)
        );
        let is_useless = hook.fails_closed() && !self.0.iter().any(is_covered);
        let finding = Finding::fault(NEVER_CALLED, message)
            .advise("Install a release of it that knows the served version. Changing only the rule would send it objects that it may not understand.");
        (!missed.is_empty())
            .then_some(Finding { level: if is_useless { Level::Fault } else { Level::Note }, ..finding })
    }
}

impl Resource {
    pub fn is_named_by(&self, rule: &Rule) -> bool {
        let lists = |patterns: &[String], own: &str| patterns.iter().any(|it| it == own || it == "*");
        lists(&rule.api_groups, self.group())
            && lists(&rule.api_versions, self.version())
            && rule.resources.iter().any(|it| [self.plural(), "*"].contains(&it.trim_end_matches("/*")))
            && (rule.scope == Scope::Any || (rule.scope == Scope::Namespaced) == self.is_namespaced())
    }

    pub fn is_sent_to(&self, hook: &Hook, operation: RuleOperation) -> bool {
        let has_operation =
            |rule: &Rule| rule.operations.iter().any(|it| [operation, RuleOperation::Any].contains(it));
        hook.rules.iter().any(|rule| has_operation(rule) && self.is_named_by(rule))
    }

    pub fn group(&self) -> &str {
        self.0.group()
    }

    pub fn version(&self) -> &str {
        self.0.kind.group_and_version().1
    }

    pub fn plural(&self) -> &str {
        &self.0.resource.plural
    }

    pub fn is_namespaced(&self) -> bool {
        self.0.resource.namespaced
    }

    fn is_built_in(&self) -> bool {
        !self.group().contains('.')
            || self.group().strip_suffix(".k8s.io").is_some_and(|it| !it.contains('.'))
    }
}

impl std::fmt::Display for Resource {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.kind.fmt(out)
    }
}
