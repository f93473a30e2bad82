//! Takes away all that the bridge made.

use std::time::Duration;

use serde_json::{Value, json};

use super::{API_SERVICES, BRIDGE_NAME, OWNER_LABEL, name};
use crate::UNREGISTERED;
use crate::{Cluster, Error};

/// What Kubernetes puts in every namespace.
const FURNITURE: [(&str, &str); 2] = [("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt")];

#[derive(PartialEq)]
enum Contents {
    Nothing,
    Furniture,
    Other(String),
}

impl Cluster {
    /// Removes the APIServices, and the Service and namespace of `--url`. Returns what was there.
    pub async fn unregister_bridge(&self) -> Result<Vec<String>, Error> {
        let mark = json!({"metadata": {"annotations": {UNREGISTERED: "true"}}});
        let registered = match self.made_by_bridge(API_SERVICES).await {
            Err(error) if error.has_code(403) => {
                tracing::warn!("did not look for a bridge: {error}");
                return Ok(Vec::new());
            }
            result => result?,
        };
        for service in &registered {
            self.merge(&format!("{API_SERVICES}/{}", name(service)), &mark).await?;
        }
        let mut removed = Vec::new();
        // The second round takes away what a replica was writing at that moment.
        for pause in [Duration::from_millis(500), Duration::ZERO] {
            for service in self.made_by_bridge(API_SERVICES).await? {
                self.delete(&format!("{API_SERVICES}/{}", name(&service))).await?;
                removed.push(format!("APIService {}", name(&service)));
            }
            tokio::time::sleep(if removed.is_empty() { Duration::ZERO } else { pause }).await;
        }
        removed.sort();
        removed.dedup();
        for service in self.made_for_url("/api/v1/services").await? {
            let namespace = service["metadata"]["namespace"].as_str().unwrap_or_default();
            self.delete(&format!("/api/v1/namespaces/{namespace}/services/{}", name(&service))).await?;
            removed.push(format!("Service {namespace}/{}", name(&service)));
        }
        for namespace in self.made_for_url("/api/v1/namespaces").await? {
            if self.remove_if_empty(name(&namespace)).await? {
                removed.push(format!("Namespace {}", name(&namespace)));
            }
        }
        Ok(removed)
    }

    pub(super) async fn made_by_bridge(&self, collection: &str) -> Result<Vec<Value>, Error> {
        self.items(&format!("{collection}?labelSelector={OWNER_LABEL}%3D{BRIDGE_NAME}")).await
    }

    /// An installation in the cluster makes none of these, and so has no right to look for them.
    async fn made_for_url(&self, collection: &str) -> Result<Vec<Value>, Error> {
        match self.made_by_bridge(collection).await {
            Err(error) if error.has_code(403) => Ok(Vec::new()),
            result => result,
        }
    }

    async fn remove_if_empty(&self, namespace: &str) -> Result<bool, Error> {
        let contents = self.contents_of(namespace).await;
        let contents =
            contents.unwrap_or_else(|error| Contents::Other(format!("what it holds is unknown: {error}")));
        if let Contents::Other(reason) = contents {
            tracing::warn!("kept the namespace {namespace}, as {reason}");
            return Ok(false);
        }
        let path = format!("/api/v1/namespaces/{namespace}");
        self.delete(&path).await?;
        // Without even its furniture, the cluster has no controller that would finish the deletion.
        if contents == Contents::Nothing
            && let Some(mut terminating) = self.get(&path).await?
        {
            terminating["spec"] = json!({});
            match self.replace(&format!("{path}/finalize"), &terminating).await {
                Err(error) if !error.has_code(404) && !error.has_code(409) => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }

    async fn contents_of(&self, namespace: &str) -> Result<Contents, Error> {
        let groups = self.get("/apis").await?.unwrap_or_default();
        let groups = groups["groups"].as_array().into_iter().flatten();
        let versions: Vec<_> =
            groups.filter_map(|group| group["preferredVersion"]["groupVersion"].as_str()).collect();
        let mut contents = Contents::Nothing;
        for version in ["v1"].into_iter().chain(versions) {
            let root = if version == "v1" { "api" } else { "apis" };
            for resource in self.resources(version).await? {
                let plural = resource["name"].as_str().unwrap_or_default();
                let can_list =
                    resource["verbs"].as_array().is_some_and(|verbs| verbs.contains(&json!("list")));
                if resource["namespaced"] != true || !can_list || plural == "events" {
                    continue;
                }
                for item in
                    self.items(&format!("/{root}/{version}/namespaces/{namespace}/{plural}?limit=2")).await?
                {
                    if !FURNITURE.contains(&(plural, name(&item))) {
                        return Ok(Contents::Other(format!("it holds {plural}/{}", name(&item))));
                    }
                    contents = Contents::Furniture;
                }
            }
        }
        Ok(contents)
    }
}
