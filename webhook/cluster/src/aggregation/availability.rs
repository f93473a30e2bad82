//! While an APIService is unavailable, no namespace in the cluster finishes deleting.

use wasmgate_core::one_line;

use super::{API_SERVICES, BridgeRegistrar, name};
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
        for service in self.cluster.made_by_bridge(API_SERVICES).await? {
            let [group, version] =
                ["group", "version"].map(|key| service["spec"][key].as_str().unwrap_or_default());
            let failure = match self.cluster.get(&format!("/apis/{group}/{version}")).await {
                Ok(Some(_)) => continue,
                // These two are about this client, not about the APIService.
                Err(error) if error.has_code(403) || error.has_code(429) => continue,
                Ok(None) => "the API server answered 404".to_owned(),
                Err(error) => error.to_string(),
            };
            let mut conditions = service["status"]["conditions"].as_array().into_iter().flatten();
            let condition = conditions.find(|it| it["type"] == "Available" && it["status"] == "False");
            let cause = condition.and_then(|it| it["message"].as_str()).unwrap_or(failure.trim());
            let (name, cause) = (name(&service).to_owned(), one_line(cause, 1000));
            return Ok(Some(Unavailable { name, cause, remedy: remedy(&self.endpoint) }));
        }
        Ok(None)
    }

    /// Removes the APIServices and returns the error. The chart's bridge has no right to remove them, and
    /// then serving on is its best chance to unblock the cluster.
    pub(super) async fn withdraw(&self, unavailable: Unavailable) -> Result<(), Unavailable> {
        let remove = async {
            for service in self.cluster.made_by_bridge(API_SERVICES).await? {
                self.cluster.delete(&format!("{API_SERVICES}/{}", name(&service))).await?;
            }
            Ok::<_, Error>(())
        };
        let Err(error) = remove.await else { return Err(unavailable) };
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
