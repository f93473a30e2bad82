//! wasmgate's two webhook configurations, as the cluster stores them.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Api;
use kube::api::{DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, Preconditions, TypeMeta};
use serde_json::json;
use wasmgate_cluster::{Cluster, Error, NAME, UNREGISTERED};
use wasmgate_core::{GroupVersionKind, Phase};

use crate::{is_ours, own_metadata};

pub const PHASES: [Phase; 2] = [Phase::Mutating, Phase::Validating];

/// It serves both phases, since a validating webhook is a mutating one without a `reinvocationPolicy`.
#[derive(Clone, PartialEq)]
pub struct Configuration {
    pub metadata: ObjectMeta,
    pub webhooks: Vec<MutatingWebhook>,
}

impl Default for Configuration {
    fn default() -> Self {
        Self { metadata: own_metadata(), webhooks: Vec::new() }
    }
}

impl TryFrom<DynamicObject> for Configuration {
    type Error = Error;

    fn try_from(mut object: DynamicObject) -> Result<Self, Error> {
        let webhooks: Option<_> = serde_json::from_value(object.data["webhooks"].take())
            .map_err(|error| Error::Unusable(error.to_string()))?;
        Ok(Self { metadata: object.metadata, webhooks: webhooks.unwrap_or_default() })
    }
}

impl Configuration {
    pub fn api(cluster: &Cluster, phase: Phase) -> Api<DynamicObject> {
        cluster.api(&kind(phase), None)
    }

    pub async fn get(cluster: &Cluster, phase: Phase) -> Result<Option<Self>, Error> {
        cluster.send(Self::api(cluster, phase).get_opt(NAME)).await?.map(Self::try_from).transpose()
    }

    /// Fails with a conflict if it has changed since it was read.
    pub async fn delete(&self, cluster: &Cluster, phase: Phase) -> Result<(), Error> {
        let unchanged = Preconditions { resource_version: self.metadata.resource_version.clone(), uid: None };
        let options = DeleteParams::default().preconditions(unchanged);
        cluster.send(Self::api(cluster, phase).delete(NAME, &options)).await.map(drop)
    }

    pub fn to_object(&self, phase: Phase) -> DynamicObject {
        let GroupVersionKind { api_version, kind } = kind(phase);
        let types = Some(TypeMeta { api_version, kind });
        DynamicObject { types, metadata: self.metadata.clone(), data: json!({"webhooks": self.webhooks}) }
    }

    pub fn is_ours(&self) -> bool {
        is_ours(&self.metadata)
    }

    pub fn has_conditions(&self) -> bool {
        self.webhooks.iter().any(|webhook| webhook.match_conditions.is_some())
    }
}

pub fn kind(phase: Phase) -> GroupVersionKind {
    let kind = match phase {
        Phase::Mutating => "MutatingWebhookConfiguration",
        Phase::Validating => "ValidatingWebhookConfiguration",
    };
    GroupVersionKind::new("admissionregistration.k8s.io/v1", kind)
}

/// For an object that should go when the registration does.
pub async fn owner_reference(cluster: &Cluster) -> Option<OwnerReference> {
    let uid = Configuration::get(cluster, Phase::Mutating).await.ok()??.metadata.uid?;
    let GroupVersionKind { api_version, kind } = kind(Phase::Mutating);
    Some(OwnerReference { api_version, kind, name: NAME.to_owned(), uid, ..OwnerReference::default() })
}

/// Removes the webhook configurations, and names those that were there.
pub async fn unregister_webhooks(cluster: &Cluster) -> Result<Vec<String>, Error> {
    let mark = Patch::Merge(json!({"metadata": {"annotations": {UNREGISTERED: "true"}}}));
    let apis =
        PHASES.map(|phase| (Configuration::api(cluster, phase), format!("{} {NAME}", kind(phase).kind)));
    for (api, _) in &apis {
        cluster.send_if_found(api.patch(NAME, &PatchParams::default(), &mark)).await?;
    }
    let mut removed = Vec::new();
    // The second round takes away what a replica was writing at that moment.
    for pause in [Duration::from_millis(500), Duration::ZERO] {
        for (api, name) in &apis {
            let deleted = cluster.send_if_found(api.delete(NAME, &DeleteParams::default())).await?;
            if deleted.is_some() && !removed.contains(name) {
                removed.push(name.clone());
            }
        }
        tokio::time::sleep(if removed.is_empty() { Duration::ZERO } else { pause }).await;
    }
    Ok(removed)
}
