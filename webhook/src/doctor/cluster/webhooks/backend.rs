//! Whether a webhook's Service leads anywhere.

use serde_json::{Value, json};
use wasmgate_cluster::{Error, Query};
use wasmgate_core::KubeVersion;
use wasmgate_core::matching::Selector;

use super::super::{Visit, items};
use super::hook::{Hook, Service, spell};
use crate::doctor::finding::{Finding, Subject};

const ENDPOINT_SLICES: KubeVersion = KubeVersion(21);

pub async fn check(visit: &Visit, hook: &Hook<'_>) -> Option<Finding> {
    let examined = examine(visit, hook, &hook.service()?).await;
    examined.unwrap_or_else(|error| Some(Finding::not_checked("its Service", error)))
}

async fn examine(visit: &Visit, hook: &Hook<'_>, wanted: &Service<'_>) -> Result<Option<Finding>, Error> {
    let Service { namespace, name, port } = *wanted;
    let Some(service) = visit.get("Service", namespace, name).await? else {
        let finding =
            Finding::fault("webhook-no-service", format!("its Service {namespace}/{name} does not exist"));
        return Ok(Some(
            finding
                .advise("Install its server again, or point clientConfig.service at the right Service.")
                .run(
                    "Only if that server was uninstalled on purpose, remove the webhook that it left behind:",
                    visit.commands.patch(
                        &hook.configuration,
                        &json!({"webhooks": [{"name": hook.name(), "$patch": "delete"}]}),
                    ),
                ),
        ));
    };
    // It has neither ports nor endpoints that count, so only a probe can tell.
    if service["spec"]["type"] == "ExternalName" {
        return Ok(None);
    }
    let ports: Vec<_> =
        items(&service["spec"]["ports"]).iter().filter_map(|it| it["port"].as_u64()).collect();
    if !ports.contains(&port) {
        let message =
            format!("it calls port {port} of the Service {namespace}/{name}, whose ports are {ports:?}");
        let finding = Finding::fault("webhook-wrong-port", message);
        return Ok(Some(match ports[..] {
            [only] => {
                let patch =
                    json!({"webhooks": [{"name": hook.name(), "clientConfig": {"service": {"port": only}}}]});
                finding.run(
                    "Call the port that the Service has:",
                    visit.commands.patch(&hook.configuration, &patch),
                )
            }
            _ => finding
                .advise("Set clientConfig.service.port to the one that serves the webhook, or add the port."),
        }));
    }
    if has_ready_endpoint(visit, wanted).await? {
        return Ok(None);
    }
    let message = format!("its Service {namespace}/{name} has no ready endpoint");
    let finding = Finding::fault("webhook-no-endpoint", message);
    Ok(Some(match selector(&service) {
        Some(selector) => finding.run(
            "Get a pod behind the Service ready. To see whether there is one, and what holds it back:",
            visit.commands.kubectl(&["-n", namespace, "describe", "pods", "-l", &selector]),
        ),
        None => finding.run(
            "The Service selects no pods, so give it a selector or an EndpointSlice:",
            visit.commands.on("describe", &Subject::of("Service", &service), &[]),
        ),
    }))
}

fn selector(service: &Value) -> Option<String> {
    let match_labels = serde_json::from_value(service["spec"]["selector"].clone()).ok()?;
    Some(spell(&Selector { match_labels, ..Selector::default() }))
}

/// Which of the two kinds the API server goes by depends on its release and flags, so either will do.
async fn has_ready_endpoint(
    visit: &Visit,
    Service { namespace, name, .. }: &Service<'_>,
) -> Result<bool, Error> {
    if visit.version >= ENDPOINT_SLICES {
        let selector = format!("kubernetes.io/service-name={name}");
        let query = Query { namespace: Some(namespace), label_selector: Some(&selector), ..Query::default() };
        let slices = visit.list("discovery.k8s.io/v1", "EndpointSlice", query).await?;
        let answers = |it: &Value| it["conditions"]["ready"] != false || it["conditions"]["serving"] == true;
        if slices.iter().flat_map(|slice| items(&slice["endpoints"])).any(answers) {
            return Ok(true);
        }
    }
    let endpoints = visit.get("Endpoints", namespace, name).await?.unwrap_or_default();
    Ok(items(&endpoints["subsets"]).iter().any(|subset| !items(&subset["addresses"]).is_empty()))
}
