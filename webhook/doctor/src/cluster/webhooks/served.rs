//! The resources that the API server serves itself, and how a webhook's rules fit them.

use serde_json::Value;
use wasmgate_cluster::{Error, ServedResource};
use wasmgate_core::matching::Rule;

use super::hook::Hook;
use crate::Diagnosis;
use crate::cluster::api_services::is_local;
use crate::cluster::{Context, some_of, text};

pub const NEVER_CALLED: &str = "webhook-never-called";

/// Aggregated APIs are left out, because their servers might ignore a dry run and store the object.
pub struct Served(pub Vec<ServedResource>);

impl Served {
    pub async fn discover(
        context: &Context,
        api_services: &Result<Vec<Value>, Error>,
    ) -> Result<Self, String> {
        let name = |it: &Value| {
            let name = format!("{}/{}", text(&it["spec"]["group"]), text(&it["spec"]["version"]));
            name.trim_start_matches('/').to_owned()
        };
        let api_services = api_services.as_ref().map_err(Error::to_string)?;
        let aggregated: Vec<_> = api_services.iter().filter(|it| !is_local(it)).map(name).collect();
        let discovery = context.cluster.discover_all().await.map_err(|error| error.to_string())?;
        let mut failures = discovery.failures.iter().filter(|(name, _)| !aggregated.contains(name));
        // A version that has just been removed is still announced for a moment.
        if let Some((name, error)) = failures.find(|(_, error)| !matches!(error, Error::Unusable(_))) {
            return Err(format!("{name}: {error}"));
        }
        let all = discovery.stored().into_iter().flatten();
        Ok(Self(all.filter(|it| !aggregated.contains(&it.api_version)).cloned().collect()))
    }

    /// Finds rules that name a built-in resource only by versions that are gone, and so never match it.
    pub fn stale_rules(&self, hook: &Hook) -> Option<Diagnosis> {
        let is_covered = |resource: &ServedResource| hook.names(resource);
        let is_missed = |resource: &&ServedResource| {
            let was_meant = |rule: &Rule| {
                let group_fits = |group: &String| *group == resource.group || group == "extensions";
                rule.resources.iter().any(|it| *it == resource.plural)
                    && rule.api_groups.iter().any(group_fits)
            };
            // A custom resource is converted even to a version that it no longer serves.
            (is_built_in(&resource.group) || hook.spec["matchPolicy"] == "Exact")
                && hook.rules.iter().any(was_meant)
                && !self.0.iter().any(|other| other.plural == resource.plural && is_covered(other))
        };
        let missed: Vec<_> = self.0.iter().filter(is_missed).map(ToString::to_string).collect();
        let message = format!(
            "its rules name versions that this cluster does not serve, so it is never called for {}",
            some_of(&missed, 5)
        );
        let is_useless = hook.fails_closed() && !self.0.iter().any(is_covered);
        let new = if is_useless { Diagnosis::fault } else { Diagnosis::note };
        let remedy = "Install a release of it that knows the served version. Changing only the rule would send it objects that it may not understand.";
        (!missed.is_empty()).then(|| new(NEVER_CALLED, message).advise(remedy))
    }
}

fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|it| !it.contains('.'))
}
