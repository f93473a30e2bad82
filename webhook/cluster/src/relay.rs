//! The bridge's connection to the API server, and the API server's settings for aggregated APIs.

use std::collections::BTreeMap;

use http::{Request, Response};
use kube::Client;
use kube::client::Body;
use serde_json::Value;
use wasmgate_core::{GroupVersionKind, ObjectName};

use crate::{Cluster, Error, Target, api_resource};
use crate::{Update, reflect};

const NAMESPACE: &str = "kube-system";
const NAME: &str = "extension-apiserver-authentication";

/// Sends requests as they are, with the process's credentials, and streams the answers.
pub struct Relay(Client);

impl Relay {
    pub async fn find(target: &Target) -> Result<Self, Error> {
        let mut config = target.config().await?;
        // The bridge's own client decides whether to try again.
        config.default_retry = false;
        // The kubeconfig's impersonation would be added to the identity of every caller.
        let own = &mut config.auth_info;
        (own.impersonate, own.impersonate_uid) = (None, None);
        (own.impersonate_groups, own.impersonate_user_extra) = (None, None);
        Client::try_from(config).map(Self).map_err(|error| Error::Kubeconfig(error.to_string()))
    }

    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Body>, Error> {
        Ok(self.0.send(request.map(Body::from)).await?)
    }
}

impl Cluster {
    /// The data of the ConfigMap `extension-apiserver-authentication`; empty if there is none.
    pub async fn front_proxy(&self) -> Result<BTreeMap<String, String>, Error> {
        let config_map =
            self.object(&api_resource("v1", "ConfigMap"), &ObjectName::new(NAMESPACE, NAME)).await?;
        Ok(config_map.map(data).unwrap_or_default())
    }

    /// Reports each version of that data. A deletion is ignored, because the API server writes it again.
    pub async fn follow_front_proxy(self, report: impl Fn(BTreeMap<String, String>)) {
        let kind = GroupVersionKind::new("v1", "ConfigMap");
        let on_update = |update| match update {
            Update::All(all) => all.into_values().for_each(&report),
            Update::Put(_, data) => report(data),
            Update::Gone(..) | Update::Failed(_) => {}
        };
        reflect(self.api(&kind, Some(NAMESPACE)), &kind, Some(NAME), data, on_update).await;
    }
}

fn data(mut config_map: Value) -> BTreeMap<String, String> {
    serde_json::from_value(config_map["data"].take()).unwrap_or_default()
}
