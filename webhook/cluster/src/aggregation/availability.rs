//! While an APIService is unavailable, no namespace in the cluster finishes deleting.

use kube::ResourceExt;
use wasmgate_core::one_line;

use super::{APIService, BridgeRegistrar};
use crate::{Endpoint, Error};

#[derive(Debug, thiserror::Error)]
#[error("the APIService {name} stays unavailable: {cause}. {remedy}")]
pub struct Unavailable {
    name: String,
    cause: String,
    remedy: String,
}

impl BridgeRegistrar {
    /// Asks the API server for each version's discovery, as the namespace controller does. The `Available`
    /// condition alone would not do, since it stays true when the bridge's certificate is not trusted.
    pub(super) async fn probe(&self) -> Result<Option<Unavailable>, Error> {
        for service in self.cluster.made_by_bridge::<APIService>().await? {
            let name = service.name_any();
            let (version, group) = name.split_once('.').unwrap_or_default();
            let (client, api_version) = (self.cluster.client(), format!("{group}/{version}"));
            let failure = match self.cluster.send(client.list_api_group_resources(&api_version)).await {
                // 403 and 429 are about this client, not about the APIService.
                Err(error) if !error.has_code(403) && !error.has_code(429) => error.to_string(),
                _ => continue,
            };
            let mut conditions = service.status.and_then(|it| it.conditions).into_iter().flatten();
            let condition = conditions.find(|it| it.type_ == "Available" && it.status == "False");
            let cause = one_line(condition.and_then(|it| it.message).unwrap_or(failure).trim(), 1000);
            return Ok(Some(Unavailable { name, cause, remedy: remedy(&self.endpoint) }));
        }
        Ok(None)
    }

    /// Removes the APIServices and returns the error. The chart's bridge has no right to remove them, so it
    /// keeps serving, which unblocks the cluster as soon as the cause is fixed.
    pub(super) async fn withdraw(&self, unavailable: Unavailable) -> Result<(), Unavailable> {
        let Err(error) = self.cluster.remove_api_services().await else { return Err(unavailable) };
        tracing::error!(
            "{unavailable}. Until then no namespace finishes deleting, unless you run `wasmgate unregister`. \
             The bridge cannot remove its APIServices itself: {error}"
        );
        Ok(())
    }
}

fn remedy(endpoint: &Endpoint) -> String {
    match endpoint {
        Endpoint::Service { namespace, name, port } => format!(
            "Check that port {port} of the Service {namespace}/{name} leads here, and that the certificate is \
             for {name}.{namespace}.svc"
        ),
        Endpoint::Url(url) => format!(
            "Check that the API server can reach {url}; one with --enable-aggregator-routing needs --service"
        ),
    }
}
