//! An APIService can only name a Service, so a bridge that is reached by URL needs an ExternalName Service.

use http::Uri;
use k8s_openapi::api::core::v1::{Namespace, Service, ServiceSpec};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::{BRIDGE_NAME, as_wasmgate, is_ours, metadata};
use crate::{Cluster, Error};

/// Makes the Service for the URL's host, and its namespace if that is missing. Returns the URL's port.
pub async fn ensure(cluster: &Cluster, namespace: &str, url: &str) -> Result<u16, Error> {
    let url: Uri = url.parse().map_err(|error| Error::Unreachable(format!("{url}: {error}")))?;
    // An ExternalName must look like a DNS name, which an IPv4 address does.
    let host = url.host().unwrap_or_default().replace("[::1]", "localhost").to_lowercase();
    let services = Api::<Service>::namespaced(cluster.client(), namespace);
    let spec = ServiceSpec {
        type_: Some("ExternalName".into()),
        external_name: Some(host.clone()),
        ..<_>::default()
    };
    match cluster.send(services.get_opt(BRIDGE_NAME)).await? {
        Some(live) if live.spec.as_ref().is_some_and(|live| live.external_name == spec.external_name) => {}
        Some(live) if is_ours(&live) => {
            let patch = Patch::Merge(json!({"spec": spec}));
            cluster.send(services.patch(BRIDGE_NAME, &PatchParams::default(), &patch)).await?;
        }
        Some(_) => {
            let message = format!(
                "the Service {namespace}/{BRIDGE_NAME} exists and leads elsewhere; give --service, or another --namespace"
            );
            return Err(Error::Refused { code: 422, message });
        }
        None => {
            let namespaces = Api::<Namespace>::all(cluster.client());
            if cluster.send(namespaces.get_opt(namespace)).await?.is_none() {
                let new = Namespace { metadata: metadata(namespace), ..Namespace::default() };
                cluster.send(namespaces.create(&as_wasmgate(), &new)).await?;
            }
            let new = Service { metadata: metadata(BRIDGE_NAME), spec: Some(spec), status: None };
            cluster.send(services.create(&as_wasmgate(), &new)).await?;
            tracing::info!("made the Service {namespace}/{BRIDGE_NAME}, which stands for {host}");
        }
    }
    Ok(url.port_u16().unwrap_or(443))
}
