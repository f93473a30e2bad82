//! Removes everything that the bridge made.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use kube::discovery::verbs;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::{APIService, Object, as_wasmgate};
use crate::client::absent_if_missing;
use crate::{Cluster, Error, UNREGISTERED};

/// The objects that Kubernetes' controllers put in every namespace.
const DEFAULT_OBJECTS: [&str; 2] = ["serviceaccounts/default", "configmaps/kube-root-ca.crt"];

impl Cluster {
    /// Removes the APIServices, and the Service and namespace of `--url`. Returns what was there.
    pub async fn unregister_bridge(&self) -> Result<Vec<String>, Error> {
        let registered = match self.made_by_bridge::<APIService>().await {
            Err(error) if error.has_code(403) => {
                tracing::warn!("did not look for a bridge: {error}");
                return Ok(Vec::new());
            }
            result => result?,
        };
        let api = Api::<APIService>::all(self.client());
        let mark = Patch::Merge(json!({"metadata": {"annotations": {UNREGISTERED: "true"}}}));
        for service in &registered {
            absent_if_missing(
                self.send(api.patch(&service.name_any(), &PatchParams::default(), &mark)).await,
            )?;
        }
        let mut names = self.remove_api_services().await?;
        if !names.is_empty() {
            // A replica may have been writing one at that moment.
            tokio::time::sleep(Duration::from_millis(500)).await;
            names.extend(self.remove_api_services().await?);
        }
        let mut removed: Vec<_> = names.iter().map(|name| format!("APIService {name}")).collect();
        for service in self.made_for_url::<Service>().await? {
            let (namespace, name) = (service.namespace().unwrap_or_default(), service.name_any());
            self.remove(&Api::<Service>::namespaced(self.client(), &namespace), &name).await?;
            removed.push(format!("Service {namespace}/{name}"));
        }
        for namespace in self.made_for_url::<Namespace>().await? {
            if self.remove_if_empty(&namespace.name_any()).await? {
                removed.push(format!("Namespace {}", namespace.name_any()));
            }
        }
        Ok(removed)
    }

    /// Returns their names.
    pub(super) async fn remove_api_services(&self) -> Result<BTreeSet<String>, Error> {
        let names =
            BTreeSet::from_iter(self.made_by_bridge::<APIService>().await?.iter().map(ResourceExt::name_any));
        for name in &names {
            self.remove(&Api::<APIService>::all(self.client()), name).await?;
        }
        Ok(names)
    }

    /// An installation in the cluster makes none of these, and so has no right to look for them.
    async fn made_for_url<K: Object>(&self) -> Result<Vec<K>, Error> {
        self.made_by_bridge()
            .await
            .or_else(|error| if error.has_code(403) { Ok(Vec::new()) } else { Err(error) })
    }

    async fn remove_if_empty(&self, namespace: &str) -> Result<bool, Error> {
        let contents = self.sample_contents(namespace).await;
        let reason_to_keep = match &contents {
            Ok(names) => names
                .iter()
                .find(|it| !DEFAULT_OBJECTS.contains(&it.as_str()))
                .map(|it| format!("it holds {it}")),
            Err(error) => Some(format!("what it holds is unknown: {error}")),
        };
        if let Some(reason) = reason_to_keep {
            tracing::warn!("kept the namespace {namespace}, as {reason}");
            return Ok(false);
        }
        let api = Api::<Namespace>::all(self.client());
        self.remove(&api, namespace).await?;
        // If even the default objects are missing, no controller runs that would finish the deletion.
        if contents?.is_empty()
            && let Some(terminating) = self.send(api.get_opt(namespace)).await?
        {
            let finalized = Namespace { spec: Some(<_>::default()), ..terminating };
            match self.send(api.replace_subresource("finalize", namespace, &as_wasmgate(), &finalized)).await
            {
                Err(error) if !error.has_code(404) && !error.has_code(409) => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }

    /// Lists up to two objects of each resource in the namespace, as `PLURAL/NAME`.
    async fn sample_contents(&self, namespace: &str) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        let preferred = self.api_groups().await?.into_iter().filter_map(|group| group.preferred_version);
        for group_version in ["v1".to_owned()].into_iter().chain(preferred.map(|it| it.group_version)) {
            for served in self.served_in(&group_version).await?.into_iter().flatten() {
                let can_list = served.capabilities.supports_operation(verbs::LIST);
                if served.is_namespaced() && can_list && served.plural != "events" {
                    let api = Api::<DynamicObject>::namespaced_with(self.client(), namespace, &served);
                    let listed =
                        absent_if_missing(self.send(api.list(&ListParams::default().limit(2))).await)?;
                    names.extend(
                        listed.into_iter().flatten().map(|it| format!("{}/{}", served.plural, it.name_any())),
                    );
                }
            }
        }
        Ok(names)
    }
}
