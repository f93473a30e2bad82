//! Calls about a single object of any kind. Objects stay untyped JSON, so that no field is lost.

use std::time::Duration;

use json_patch::{AddOperation, PatchOperation};
use kube::api::{ApiResource, DynamicObject, GetParams, LogParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Resource, core::request};
use serde_json::Value;
use wasmgate_core::ObjectName;
use wasmgate_core::names::is_dns_label;

use crate::client::{absent_if_missing, retry_while_busy};
use crate::{Cluster, Error, NAME, api_resource};

/// A webhook may take 30 s, and the caller wants the API server's account of that timeout.
const DRY_RUN_TIME: Duration = Duration::from_secs(40);
const TEXT_TIME: Duration = Duration::from_secs(20);

/// How a guarded patch ended, if the API server did not refuse it.
#[derive(Debug, PartialEq)]
pub enum Patched {
    Done,
    /// The object was changed or deleted after it was read, and is left as it is.
    Conflict,
}

impl Cluster {
    /// Returns `None` if there is no such object. The name may come from a reference that nothing has validated.
    pub async fn object(&self, resource: &ApiResource, name: &ObjectName) -> Result<Option<Value>, Error> {
        match requests(resource, &name.namespace).get(&name.name, &GetParams::default()) {
            Ok(request) if name.namespace.is_empty() || is_dns_label(&name.namespace) => {
                absent_if_missing(self.json(request).await)
            }
            _ => Ok(None),
        }
    }

    pub async fn namespace(&self, name: &str) -> Result<Option<Value>, Error> {
        self.object(&api_resource("v1", "Namespace"), &ObjectName::new("", name)).await
    }

    /// Applies a JSON patch only if the object still has this resourceVersion.
    pub async fn guarded_patch(
        &self,
        resource: &ApiResource,
        name: &ObjectName,
        resource_version: &str,
        mut patch: json_patch::Patch,
        dry_run: bool,
    ) -> Result<Patched, Error> {
        // The API server refuses a result whose resourceVersion is not the stored one.
        let path = json_patch::jsonptr::PointerBuf::from_tokens(["metadata", "resourceVersion"]);
        patch.0.push(PatchOperation::Add(AddOperation { path, value: resource_version.into() }));
        let params = PatchParams { dry_run, field_manager: Some(NAME.to_owned()), ..PatchParams::default() };
        let request =
            requests(resource, &name.namespace).patch(&name.name, &params, &Patch::Json::<()>(patch))?;
        let Err(error) = self.json(request).await else { return Ok(Patched::Done) };
        let is_conflict = match &error {
            Error::Refused { code: 404 | 409, .. } => true,
            // A patch that no longer fits the object fails before its resourceVersion is compared.
            Error::Refused { code: 422, .. } => self.object(resource, name).await.is_ok_and(|now| {
                now.is_none_or(|now| now["metadata"]["resourceVersion"] != resource_version)
            }),
            _ => false,
        };
        if is_conflict { Ok(Patched::Conflict) } else { Err(error) }
    }

    /// The namespace is empty for a cluster-scoped object.
    pub async fn dry_run_create(
        &self,
        resource: &ApiResource,
        namespace: &str,
        object: &Value,
    ) -> Result<(), Error> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let request = requests(resource, namespace).create(&params, object.to_string().into_bytes())?;
        self.text(request, DRY_RUN_TIME).await.map(drop)
    }

    pub async fn merge(&self, resource: &ApiResource, name: &ObjectName, patch: &Value) -> Result<(), Error> {
        let params = PatchParams { field_manager: Some(NAME.to_owned()), ..PatchParams::default() };
        self.json(requests(resource, &name.namespace).patch(&name.name, &params, &Patch::Merge(patch))?)
            .await
            .map(drop)
    }

    pub async fn dry_run_merge(
        &self,
        resource: &ApiResource,
        name: &ObjectName,
        patch: &Value,
    ) -> Result<(), Error> {
        let params = PatchParams::default().dry_run();
        let request = requests(resource, &name.namespace).patch(&name.name, &params, &Patch::Merge(patch))?;
        self.text(request, DRY_RUN_TIME).await.map(drop)
    }

    /// The last lines of a container's log.
    pub async fn log(&self, pod: &ObjectName, container: &str, lines: i64) -> Result<String, Error> {
        let container = Some(container.to_owned());
        let params = LogParams { container, tail_lines: Some(lines), ..LogParams::default() };
        let request = requests(&api_resource("v1", "Pod"), &pod.namespace).logs(&pod.name, &params)?;
        self.text(request, TEXT_TIME).await
    }

    /// The API server's own metrics, in Prometheus' text format.
    pub async fn metrics(&self) -> Result<String, Error> {
        self.text(get("/metrics")?, TEXT_TIME).await
    }

    pub(crate) async fn json(&self, request: http::Request<Vec<u8>>) -> Result<Value, Error> {
        retry_while_busy(|| self.send(self.client.request(request.clone()))).await
    }

    async fn text(&self, request: http::Request<Vec<u8>>, time: Duration) -> Result<String, Error> {
        self.send_within(time, self.client.request_text(request)).await
    }
}

/// Builds requests about a resource. An empty namespace stands for all, or for none.
pub(crate) fn requests(resource: &ApiResource, namespace: &str) -> Request {
    Request::new(DynamicObject::url_path(resource, Some(namespace).filter(|it| !it.is_empty())))
}

/// A request for a path that belongs to no resource.
pub(crate) fn get(path: &str) -> Result<http::Request<Vec<u8>>, request::Error> {
    http::Request::get(path).body(Vec::new()).map_err(request::Error::BuildRequest)
}
