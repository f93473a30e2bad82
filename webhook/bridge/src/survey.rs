//! Learns from the cluster which versions are the bridge's to serve, and what their objects look like.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::header::ACCEPT;
use http::{Request, Response};
use serde_json::Value;
use wasmgate_core::kinds::group_and_version;

use crate::catalog::{self, Resource};
use crate::media::{JSON, parse_answer};
use crate::openapi::{self, Definitions};
use crate::status::{Status, json_response};
use crate::{Bridge, discovery};

const SURVEY_INTERVAL: Duration = Duration::from_secs(30);
const RETRY_TIME: Duration = Duration::from_secs(3);
const CALL_TIME: Duration = Duration::from_secs(90);
/// The OpenAPI document of a cluster with thousands of CRDs.
const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// All that the bridge serves on this cluster.
pub struct Offer {
    pub resources: Vec<&'static Resource>,
    pub definitions: Definitions,
    /// Discovery and OpenAPI, by path.
    documents: HashMap<String, Bytes>,
}

/// What an offer was made from. A change to it calls for a new offer.
#[derive(PartialEq)]
struct ClusterState {
    release: Value,
    served_by_cluster: Vec<&'static str>,
}

impl Bridge {
    /// Reports the versions on offer, first and after each change, such as an upgrade of the cluster.
    pub async fn survey(&self, report: impl Fn(Vec<&'static str>)) {
        let mut last = None;
        loop {
            let pause = match self.renew_offer(&mut last).await {
                Ok(versions) => {
                    versions.into_iter().for_each(&report);
                    SURVEY_INTERVAL
                }
                Err(status) => {
                    tracing::warn!("cannot learn what the cluster serves: {}", status.message);
                    RETRY_TIME
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn renew_offer(
        &self,
        last: &mut Option<ClusterState>,
    ) -> Result<Option<Vec<&'static str>>, Status> {
        let release = parse_answer(self.fetch("/version").await?)?["gitVersion"].clone();
        let registered = parse_answer(self.fetch("/apis/apiregistration.k8s.io/v1/apiservices").await?)?;
        let specs = registered["items"].as_array().into_iter().flatten().map(|service| &service["spec"]);
        let mut served_by_cluster = catalog::versions(&self.enabled);
        served_by_cluster.retain(|old| {
            let (group, version) = group_and_version(old);
            specs
                .clone()
                .any(|spec| spec["group"] == group && spec["version"] == version && spec["service"].is_null())
        });
        let state = ClusterState { release, served_by_cluster };
        if last.as_ref() == Some(&state) {
            return Ok(None);
        }
        for version in &state.served_by_cluster {
            tracing::warn!("the cluster serves {version} itself, so the bridge leaves it alone");
        }
        let mut wanted = self.enabled.clone();
        wanted.retain(|resource| !state.served_by_cluster.contains(&resource.old));
        let openapi = self.fetch("/openapi/v2").await?;
        let offer = self.converter.work(move |_| Offer::new(wanted, openapi)).await?;
        let versions = catalog::versions(&offer.resources);
        let served = if versions.is_empty() { "nothing".to_owned() } else { versions.join(", ") };
        tracing::info!("serving {served}");
        self.offer.send_replace(Some(Arc::new(offer)));
        *last = Some(state);
        Ok(Some(versions))
    }

    /// Reads with the bridge's own identity, and impersonates nobody.
    async fn fetch(&self, path: &str) -> Result<Bytes, Status> {
        let request = Request::get(path).header(ACCEPT, JSON).body(Vec::new()).map_err(Status::internal)?;
        let call = async {
            let answer = self.relay.send(request).await.map_err(Status::internal)?.map(Body::new);
            if !answer.status().is_success() {
                return Err(Status::internal(format!("GET {path} gave {}", answer.status())));
            }
            axum::body::to_bytes(answer.into_body(), MAX_DOCUMENT_BYTES).await.map_err(Status::unreachable)
        };
        tokio::time::timeout(CALL_TIME, call).await.map_err(Status::unreachable)?
    }
}

impl Offer {
    fn new(mut resources: Vec<&'static Resource>, openapi: Bytes) -> Result<Self, Status> {
        let current = serde_json::from_slice(&openapi)
            .map_err(|error| Status::internal(format!("/openapi/v2: {error}")))?;
        let mut definitions = Definitions::default();
        resources.retain(|resource| {
            let has_successor = definitions.add(resource, &current);
            if !has_successor {
                tracing::warn!("the cluster has no {} {} to convert to", resource.current, resource.kind);
            }
            has_successor
        });
        let documents =
            discovery::documents(&resources).into_iter().chain(openapi::documents(&resources, &definitions));
        let documents = documents.map(|(path, document)| (path, document.to_string().into())).collect();
        Ok(Self { resources, definitions, documents })
    }

    pub fn document(&self, path: &str) -> Result<Response<Body>, Status> {
        self.documents.get(path).cloned().map(json_response).ok_or_else(Status::not_found)
    }
}
