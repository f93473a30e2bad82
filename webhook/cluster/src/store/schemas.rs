//! What a cluster publishes about the form of its objects.

use serde_json::Value;
use wasmgate_core::Kind;

use super::discovery::root;
use super::{Collection, Store, escape};
use crate::Error;

impl Store {
    /// Unlike discovery's collections, this counts kinds that cannot be listed, such as TokenReview.
    pub async fn serves(&self, kind: &Kind) -> Result<bool, Error> {
        let listing = self.get(&root(&kind.api_version)).await?.unwrap_or_default();
        let is_whole = |entry: &&Value| entry["name"].as_str().is_some_and(|name| !name.contains('/'));
        let entries = listing["resources"].as_array().into_iter().flatten();
        Ok(entries.filter(is_whole).any(|entry| entry["kind"] == kind.kind))
    }

    /// Nothing, for a kind that no CRD defines.
    pub async fn crd(&self, collection: &Collection) -> Result<Option<Value>, Error> {
        if !collection.group().contains('.') {
            return Ok(None);
        }
        let name = escape(&collection.name());
        self.get(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")).await
    }

    /// Nothing, where only v2 is to be had.
    pub async fn openapi_v3(&self, api_version: &str) -> Result<Option<Value>, Error> {
        match self.get(&format!("/openapi/v3{}", root(api_version))).await {
            // An older server's 404 holds a list of paths, in which the client finds no status code.
            Err(Error::Refused { .. }) => Ok(None),
            answer => answer,
        }
    }

    pub async fn openapi_v2(&self) -> Result<Option<Value>, Error> {
        self.get("/openapi/v2").await
    }
}
