//! An APIService can only name a Service, so a bridge that is reached by URL needs one that stands for its host.

use http::Uri;
use serde_json::{Value, json};

use super::{BRIDGE_NAME, is_ours, metadata};
use crate::{Cluster, Error};

/// Makes the Service, and its namespace if need be. Returns the reference to it.
pub async fn ensure(cluster: &Cluster, namespace: &str, url: &str) -> Result<Value, Error> {
    let url: Uri = url.parse().map_err(|error| Error::Unreachable(format!("{url}: {error}")))?;
    // An ExternalName must look like a DNS name, which an IPv4 address does.
    let host = url.host().unwrap_or_default().replace("[::1]", "localhost").to_lowercase();
    let services = format!("/api/v1/namespaces/{namespace}/services");
    let path = format!("{services}/{BRIDGE_NAME}");
    let spec = json!({"type": "ExternalName", "externalName": host});
    match cluster.get(&path).await? {
        Some(live) if live["spec"]["externalName"] == host => {}
        Some(live) if is_ours(&live) => drop(cluster.merge(&path, &json!({"spec": spec})).await?),
        Some(_) => {
            let message = format!(
                "the Service {namespace}/{BRIDGE_NAME} exists and leads elsewhere; give --service, or another --namespace"
            );
            return Err(Error::Refused { code: 422, message });
        }
        None => {
            if cluster.get(&format!("/api/v1/namespaces/{namespace}")).await?.is_none() {
                cluster.create("/api/v1/namespaces", &json!({"metadata": metadata(namespace)})).await?;
            }
            cluster.create(&services, &json!({"metadata": metadata(BRIDGE_NAME), "spec": spec})).await?;
            tracing::info!("made the Service {namespace}/{BRIDGE_NAME}, which stands for {host}");
        }
    }
    Ok(json!({"namespace": namespace, "name": BRIDGE_NAME, "port": url.port_u16().unwrap_or(443)}))
}
