//! Rolling a policy out: exceptions, what is recorded, the scan, the preview, and `check` beside the cluster.

mod defaults;
mod exceptions;
mod in_force;
mod monitoring;
mod records;
mod scan;

use serde_json::{Value, json};

use crate::files::Folder;
use crate::support::Output;

/// A Pod whose containers have these names. Each is privileged.
fn privileged_pod(name: &str, containers: &[&str]) -> Value {
    let container = |name| json!({"name": name, "image": "a:1", "securityContext": {"privileged": true}});
    let metadata = json!({"name": name, "namespace": "default", "labels": {"app": name}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": Vec::from_iter(containers.iter().map(container))}})
}

fn deployment_of(pod: &Value) -> Value {
    let labels = &pod["metadata"]["labels"];
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod["spec"]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": pod["metadata"], "spec": spec})
}

fn pod_security(mode: &str) -> Value {
    json!({"name": "pss", "module": "builtin:pod-security", "mode": mode})
}

/// Runs a command on one object with a config.
fn run_on(command: &[&str], config: &Value, object: &Value) -> Output {
    let folder = Folder::of(&[("config.yaml", &config.to_string()), ("in.json", &object.to_string())]);
    folder.run(&[command, &["--config", "config.yaml", "-f", "in.json"]].concat())
}
