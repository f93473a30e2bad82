//! A Kubewarden policy that does what its settings say.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use kubewarden_policy_sdk::logging::KubewardenDrain;
use kubewarden_policy_sdk::request::ValidationRequest;
use kubewarden_policy_sdk::settings::Validatable;
use kubewarden_policy_sdk::wapc_guest::{CallResult, host_call, register_function};
use kubewarden_policy_sdk::{accept_request, mutate_request, reject_request, validate_settings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    action: String,
    /// The namespace and operation of a host call.
    capability: (String, String),
    payload: Value,
}

/// A Pod as an old library would know it.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Pod {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize, Serialize)]
struct Metadata {
    name: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host_network: Option<bool>,
    /// As Go's `omitempty` would treat it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    automount_service_account_token: bool,
}

#[derive(Deserialize, Serialize)]
struct Container {
    name: String,
    image: String,
}

impl Validatable for Settings {
    fn validate(&self) -> Result<(), String> {
        if self.action.is_empty() { Err("action is required".to_owned()) } else { Ok(()) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn wapc_init() {
    register_function("validate", validate);
    register_function("validate_settings", validate_settings::<Settings>);
}

fn validate(payload: &[u8]) -> CallResult {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    assert!(!HAS_RUN.swap(true, Ordering::Relaxed));
    let ValidationRequest::<Settings> { settings, request } = ValidationRequest::new(payload)?;
    let mut object = request.object;
    match settings.action.as_str() {
        "judge" if request.name == "bad" => {
            reject_request(Some("a bad name".to_owned()), None, None, Some(vec!["mind the name".to_owned()]))
        }
        "judge" => {
            slog::info!(slog::Logger::root(KubewardenDrain::new(), slog::o!()), "a fine name");
            accept_request()
        }
        "typed" => {
            let mut pod: Pod = serde_json::from_value(object)?;
            pod.spec.host_network = None;
            pod.metadata.labels.remove("drop");
            pod.spec.containers.retain(|container| container.name != "first");
            pod.spec.containers.insert(0, Container { name: "first".to_owned(), image: "new".to_owned() });
            mutate_request(serde_json::to_value(pod)?)
        }
        "untyped" => {
            object["spec"].as_object_mut().ok_or("no spec")?.remove("hostNetwork");
            object["metadata"]["labels"].as_object_mut().ok_or("no labels")?.retain(|key, _| key == "keep");
            object["spec"]["securityContext"] = json!({"runAsNonRoot": true});
            mutate_request(object)
        }
        "call" => {
            let (namespace, operation) = settings.capability;
            let message = match host_call(
                "kubewarden",
                &namespace,
                &operation,
                settings.payload.to_string().as_bytes(),
            ) {
                Ok(answer) => String::from_utf8(answer)?,
                Err(error) => format!("error: {error}"),
            };
            reject_request(Some(message), None, None, None)
        }
        "reply" => Ok(settings.payload.to_string().into()),
        "quote" => Err(String::from_utf8_lossy(payload).into()),
        _ => loop {
            std::hint::spin_loop();
        },
    }
}
