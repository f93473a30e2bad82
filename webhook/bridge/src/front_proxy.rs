//! Follows what the API server publishes about its front proxy: its CA, and the headers that name a caller.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmgate_cluster::Cluster;
use wasmgate_server::{Tls, TlsError};

use crate::Bridge;
use crate::identity::FrontProxy;

const CONFIG_MAP: &str = "the ConfigMap kube-system/extension-apiserver-authentication";

#[derive(Debug, thiserror::Error)]
pub enum FrontProxyError {
    #[error("{CONFIG_MAP}: {0}")]
    Unreadable(wasmgate_cluster::Error),
    #[error(
        "{CONFIG_MAP}: it names no front-proxy CA; start the API server with --requestheader-client-ca-file"
    )]
    NoCa,
    #[error("{CONFIG_MAP}: requestheader-client-ca-file: {0}")]
    InvalidCa(TlsError),
    #[error("{CONFIG_MAP}: requestheader-{key} is not a JSON list of strings: {cause}")]
    InvalidList { key: &'static str, cause: serde_json::Error },
}

impl Bridge {
    /// Trusts the current front proxy, and returns the task that follows changes to it. Call this before
    /// the first handshake, because a connection that was asked for no certificate stays anonymous.
    pub async fn trust_front_proxy(
        self: Arc<Self>,
        cluster: Cluster,
        tls: Arc<Tls>,
    ) -> Result<impl Future<Output = ()>, FrontProxyError> {
        self.trust(&tls, &cluster.front_proxy().await.map_err(FrontProxyError::Unreadable)?)?;
        Ok(cluster.follow_front_proxy(move |data| {
            if let Err(error) = self.trust(&tls, &data) {
                self.front_proxy.send_replace(None);
                tracing::error!("refusing every request: {error}");
            }
        }))
    }

    fn trust(&self, tls: &Tls, data: &BTreeMap<String, String>) -> Result<(), FrontProxyError> {
        let front_proxy = FrontProxy::new(data)?;
        tls.set_client_cas(front_proxy.ca.as_bytes()).map_err(FrontProxyError::InvalidCa)?;
        self.front_proxy.send_replace(Some(front_proxy));
        Ok(())
    }
}
