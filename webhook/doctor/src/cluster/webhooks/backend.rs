//! Whether a webhook's Service exists, has the port and has a ready endpoint.

use serde_json::{Value, json};
use wasmgate_cluster::{Error, Query};
use wasmgate_core::matching::Selector;
use wasmgate_core::{KubeVersion, ObjectReference};

use super::hook::{Hook, Service, spell};
use crate::Diagnosis;
use crate::cluster::{Context, items};

const ENDPOINT_SLICES: KubeVersion = KubeVersion(21);

pub async fn check(context: &Context, hook: &Hook<'_>) -> Option<Diagnosis> {
    let examined = examine(context, hook, &hook.service()?).await;
    examined.unwrap_or_else(|error| Some(Diagnosis::not_checked("its Service", error)))
}

async fn examine(
    context: &Context,
    hook: &Hook<'_>,
    wanted: &Service<'_>,
) -> Result<Option<Diagnosis>, Error> {
    let Service { namespace, name, port } = *wanted;
    let Some(service) = context.get("Service", namespace, name).await? else {
        let message = format!("its Service {namespace}/{name} does not exist");
        let removal =
            "Only if that server was uninstalled on purpose, remove the webhook that it left behind:";
        let diagnosis = Diagnosis::fault("webhook-no-service", message)
            .advise("Install its server again, or point clientConfig.service at the right Service.")
            .offer(removal, hook.patch(context, "$patch", json!("delete")));
        return Ok(Some(diagnosis));
    };
    // Such a Service has no ports or endpoints that matter, so only a probe can test it.
    if service["spec"]["type"] == "ExternalName" {
        return Ok(None);
    }
    let ports: Vec<_> =
        items(&service["spec"]["ports"]).iter().filter_map(|it| it["port"].as_u64()).collect();
    if !ports.contains(&port) {
        let message =
            format!("it calls port {port} of the Service {namespace}/{name}, whose ports are {ports:?}");
        let diagnosis = Diagnosis::fault("webhook-wrong-port", message);
        return Ok(Some(match ports[..] {
            [only] => {
                let command = hook.patch(context, "clientConfig", json!({"service": {"port": only}}));
                diagnosis.offer("Call the port that the Service has:", command)
            }
            _ => diagnosis
                .advise("Set clientConfig.service.port to the one that serves the webhook, or add the port."),
        }));
    }
    if has_ready_endpoint(context, wanted).await? {
        return Ok(None);
    }
    let message = format!("its Service {namespace}/{name} has no ready endpoint");
    let diagnosis = Diagnosis::fault("webhook-no-endpoint", message);
    Ok(Some(match selector(&service) {
        Some(selector) => diagnosis.offer(
            "Get a pod behind the Service ready. To see whether there is one, and what holds it back:",
            context.commands.kubectl(&["-n", namespace, "describe", "pods", "-l", &selector]),
        ),
        None => diagnosis.offer(
            "The Service selects no pods, so give it a selector or an EndpointSlice:",
            context.commands.on("describe", &ObjectReference::of(&service), &[]),
        ),
    }))
}

fn selector(service: &Value) -> Option<String> {
    let match_labels = serde_json::from_value(service["spec"]["selector"].clone()).ok()?;
    Some(spell(&Selector { match_labels, ..Selector::default() }))
}

/// Accepts an EndpointSlice or Endpoints, because the API server's release and flags decide which it uses.
async fn has_ready_endpoint(context: &Context, service: &Service<'_>) -> Result<bool, Error> {
    let Service { namespace, name, .. } = service;
    if context.version >= ENDPOINT_SLICES {
        let selector = format!("kubernetes.io/service-name={name}");
        let query = Query { namespace: Some(namespace), label_selector: Some(&selector), ..Query::default() };
        let slices = context.list("discovery.k8s.io/v1", "EndpointSlice", query).await?;
        let answers = |it: &Value| it["conditions"]["ready"] != false || it["conditions"]["serving"] == true;
        if slices.iter().flat_map(|slice| items(&slice["endpoints"])).any(answers) {
            return Ok(true);
        }
    }
    let endpoints = context.get("Endpoints", namespace, name).await?.unwrap_or_default();
    Ok(items(&endpoints["subsets"]).iter().any(|subset| !items(&subset["addresses"]).is_empty()))
}
