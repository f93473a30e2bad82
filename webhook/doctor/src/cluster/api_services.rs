//! Aggregated APIs that do not answer.

use serde_json::Value;
use wasmgate_cluster::{BRIDGE_NAME, Error};
use wasmgate_core::ObjectReference;

use super::validity::{self, Validity};
use crate::Diagnosis;
use crate::cluster::{Context, condition, text};

pub fn check(context: &Context, api_services: &Result<Vec<Value>, Error>) -> Vec<Diagnosis> {
    match api_services {
        Ok(all) => all.iter().filter(|it| !is_local(it)).filter_map(|it| examine(context, it)).collect(),
        Err(error) => vec![Diagnosis::not_checked("APIServices", error)],
    }
}

/// Whether the API server serves it itself, as it does built-in and custom resources.
pub fn is_local(api_service: &Value) -> bool {
    api_service["spec"]["service"].is_null()
}

fn examine(context: &Context, api_service: &Value) -> Option<Diagnosis> {
    let (spec, available) = (&api_service["spec"], condition(api_service, "Available"));
    // The API server's own test of availability does not verify certificates, so the caBundle is checked here.
    let why = match (text(&available["status"]), spec["caBundle"].as_str().map(validity::of_bundle)) {
        ("True", Some(Validity::Bad(why))) => format!("its caBundle {why}"),
        ("True", _) => return None,
        ("", _) => "the API server has not reached it yet".to_owned(),
        _ => format!("{}: {}", text(&available["reason"]), text(&available["message"])),
    };
    let subject = ObjectReference::of(api_service);
    let (namespace, service) = (text(&spec["service"]["namespace"]), text(&spec["service"]["name"]));
    let message = format!(
        "{}/{} is unavailable, so discovery is incomplete and no namespace finishes deleting: {why}",
        text(&spec["group"]),
        text(&spec["version"]),
    );
    let diagnosis = Diagnosis::fault("api-service-unavailable", message).about(&subject).offer(
        format!("Bring back the server behind the Service {namespace}/{service}. To see its state:"),
        context.commands.kubectl(&["-n", namespace, "get", "services,pods"]),
    );
    let removal = if api_service["metadata"]["labels"]["wasmgate.dev/made-by"] == BRIDGE_NAME {
        "This is wasmgate's bridge. If it is to stay down, withdraw the version; the current ones keep working:"
    } else {
        "Only if that server was uninstalled, remove what it left behind:"
    };
    Some(diagnosis.offer(removal, context.commands.on("delete", &subject, &[])))
}
