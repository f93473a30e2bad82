//! The kubelet's `resolv-conf` flag in the objects of Cluster API's kubeadm providers.

use wasmgate_sdk::{Node, Operation, Request, json};

use crate::Settings;
use crate::advice::{Advice, Adviser, Readers};

const FLAG: &str = "resolv-conf";
const INIT: &str = "initConfiguration";
const JOIN: &str = "joinConfiguration";

pub fn evaluate(request: Request, settings: &Settings, kind: &str) {
    let (config_path, is_control_plane) = match kind {
        "KubeadmConfig" => ("spec", false),
        "KubeadmConfigTemplate" => ("spec.template.spec", false),
        "KubeadmControlPlane" => ("spec.kubeadmConfigSpec", true),
        "KubeadmControlPlaneTemplate" => ("spec.template.spec.kubeadmConfigSpec", true),
        _ => return,
    };
    let object = request.object();
    let api_version = object.get("apiVersion").string().unwrap_or_default();
    let Some((_, version)) = api_version.split_once(".cluster.x-k8s.io/") else { return };
    if !is_control_plane && belongs_to_control_plane(object) {
        return;
    }
    let takes_map = version == "v1beta1" || version.starts_with("v1alpha");
    let config = object.at(config_path);
    let inits = config.get(INIT).exists()
        || kind == "KubeadmConfig"
            && config.get("clusterConfiguration").exists()
            && !config.get(JOIN).exists();
    let joins = config.get(JOIN).exists() || !inits || kind == "KubeadmConfigTemplate";

    let adviser = Adviser::new(request, settings, Readers::AnotherCluster);
    for (section, is_used) in [(INIT, inits), (JOIN, joins)] {
        let path = format!("{config_path}.{section}.nodeRegistration");
        if (is_used || is_control_plane) && is_map_or_unset(object, &path) && !is_windows(object.at(&path)) {
            check(request, &format!("{path}.kubeletExtraArgs"), takes_map, &adviser);
        }
    }
}

fn check(request: Request, path: &str, takes_map: bool, adviser: &Adviser) {
    let arguments = request.object().at(path);
    let is_map = arguments.is_object() || takes_map && !arguments.exists();
    let value = flag(arguments, FLAG);
    let current = value.and_then(Node::string);
    let is_malformed = !is_map && !arguments.is_array() && arguments.exists()
        || value.is_some_and(|value| value.exists() && !value.is_string());
    if is_malformed {
        return;
    }
    // Editing a stored value would roll machines or be refused. A value that the update itself changes is
    // treated as on CREATE, so applying the first manifest again leaves the stored object as it is.
    let is_stored = request.operation() == Operation::Update
        && flag(request.old_object().at(path), FLAG).and_then(Node::string) == current;
    match (adviser.advise(current.as_deref()), value) {
        (Advice::Warn { code, message }, Some(value)) => value.with_code(code).warn(message),
        (Advice::Change { code, path: Some(file), reason }, Some(value)) if is_stored => value
            .with_code(code)
            .warn(&format!("{reason}; change it to {file} when the machines can be replaced")),
        (Advice::Change { code, path: Some(file), reason }, _) if !is_stored => {
            match value {
                Some(value) => value.set(file),
                None if is_map => arguments.get(FLAG).set(file),
                None => arguments.push(json!({"name": FLAG, "value": file})),
            }
            arguments
                .with_code(code)
                .explain(&format!("{reason}; it applies to machines created from now on"));
        }
        _ => {}
    }
}

/// A flag's value in either shape: a map up to v1beta1, and a list of names and values since.
fn flag(arguments: Node, name: &str) -> Option<Node> {
    if arguments.is_array() {
        return arguments
            .children()
            .filter(|item| item.get("name").is(name))
            .last()
            .map(|item| item.get("value"));
    }
    Some(arguments.get(name)).filter(|value| value.exists())
}

/// A control plane replaces any machine whose KubeadmConfig differs from its own spec.
fn belongs_to_control_plane(object: Node) -> bool {
    let metadata = object.get("metadata");
    metadata.get("labels").get("cluster.x-k8s.io/control-plane").exists()
        || metadata.get("ownerReferences").children().any(|owner| owner.get("kind").is("KubeadmControlPlane"))
}

fn is_windows(registration: Node) -> bool {
    registration.get("criSocket").string().is_some_and(|socket| socket.starts_with("npipe:"))
        || flag(registration.get("kubeletExtraArgs"), "windows-priorityclass").is_some()
}

fn is_map_or_unset(object: Node, path: &str) -> bool {
    let mut node = object;
    path.split('.').all(|key| {
        node = node.get(key);
        node.is_object() || !node.exists()
    })
}
