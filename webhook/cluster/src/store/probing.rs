//! The single calls that a diagnosis needs. None of them stores anything.

use std::time::Duration;

use serde_json::Value;
use wasmgate_core::ObjectName;
use wasmgate_core::names::{is_dns_label, is_dns_subdomain};

use super::{Collection, Store};
use crate::Error;

/// A webhook may take 30 s, and the API server's account of that is the answer that is wanted.
const DRY_RUN_TIME: Duration = Duration::from_secs(40);
const TEXT_TIME: Duration = Duration::from_secs(20);

impl Store {
    /// For a namespaced object. The names may come from a reference that nothing has validated.
    pub async fn object(&self, collection: &Collection, name: &ObjectName) -> Result<Option<Value>, Error> {
        if is_dns_label(&name.namespace) && is_dns_subdomain(&name.name) {
            return self.get(&collection.path_of(name)).await;
        }
        Ok(None)
    }

    /// For a log or metrics.
    pub async fn text(&self, path: &str) -> Result<String, Error> {
        self.exchange(http::Request::get(path), String::new(), TEXT_TIME).await
    }

    pub async fn dry_run_create(
        &self,
        collection: &Collection,
        namespace: Option<&str>,
        object: &Value,
    ) -> Result<(), Error> {
        self.dry_run("POST", &collection.path(namespace), "application/json", object).await
    }

    pub async fn dry_run_patch(
        &self,
        collection: &Collection,
        name: &ObjectName,
        patch: &Value,
    ) -> Result<(), Error> {
        self.dry_run("PATCH", &collection.path_of(name), "application/merge-patch+json", patch).await
    }

    async fn dry_run(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result<(), Error> {
        let request = http::Request::builder().method(method).uri(format!("{path}?dryRun=All"));
        self.exchange(request.header("content-type", content_type), body.to_string(), DRY_RUN_TIME)
            .await
            .map(drop)
    }

    async fn exchange(
        &self,
        request: http::request::Builder,
        body: String,
        time: Duration,
    ) -> Result<String, Error> {
        let request =
            request.body(body.into_bytes()).map_err(|error| Error::Unreachable(error.to_string()))?;
        let answer = tokio::time::timeout(time, self.cluster.client.request_text(request)).await;
        Ok(answer.map_err(|_| Error::Unreachable(format!("no answer in {} s", time.as_secs())))??)
    }
}
