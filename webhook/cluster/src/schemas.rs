//! The schemas that a cluster publishes for its objects.

use kube::api::ApiResource;
use serde_json::Value;
use wasmgate_core::ObjectName;

use crate::client::absent_if_missing;
use crate::objects::get;
use crate::{Cluster, Error, api_resource, qualified_name};

impl Cluster {
    /// Returns `None` for a resource that no CRD defines.
    pub async fn crd(&self, resource: &ApiResource) -> Result<Option<Value>, Error> {
        if !resource.group.contains('.') {
            return Ok(None);
        }
        let crds = api_resource("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        self.object(&crds, &ObjectName::new("", &qualified_name(resource))).await
    }

    /// Returns `None` if the cluster publishes only OpenAPI v2.
    pub async fn openapi_v3(&self, api_version: &str) -> Result<Option<Value>, Error> {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        match self.json(get(&format!("/openapi/v3/{root}/{api_version}"))?).await {
            // An older server's 404 holds a list of paths, in which the client finds no status code.
            Err(Error::Refused { .. }) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn openapi_v2(&self) -> Result<Option<Value>, Error> {
        absent_if_missing(self.json(get("/openapi/v2")?).await)
    }
}
