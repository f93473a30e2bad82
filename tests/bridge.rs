//! The bridge behind a real API server. Most tests share one control plane, each in its own namespace.

mod availability;
mod clients;
mod identity;
mod lifecycle;
mod verbs;
mod workloads;

use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Value, json};

use crate::support::{ControlPlane, Kubernetes, Run, Server, repo, wait_until};

const OLD: &str = "extensions/v1beta1";
const NEW: &str = "networking.k8s.io/v1";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// With aggregator routing an API server does not follow an ExternalName, which here is 127.0.0.1.
const BY_URL: [&str; 3] =
    ["--", "--enable-aggregator-routing=false", "--requestheader-uid-headers=X-Remote-Uid"];

struct Bridged {
    bridge: Server,
    cluster: ControlPlane,
}

/// Tests that overlap in time share a cluster and its bridge, which stop when the last of them ends.
fn bridged() -> Arc<Bridged> {
    static RUNNING: Mutex<Weak<Bridged>> = Mutex::new(Weak::new());
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    running.upgrade().unwrap_or_else(|| {
        let cluster = ControlPlane::start_with(Kubernetes::V1_34, &BY_URL);
        let started = Arc::new(Bridged { bridge: start_with_documented_rights(&cluster), cluster });
        *running = Arc::downgrade(&started);
        started
    })
}

/// Runs the bridge as the ServiceAccount of `docs/reference/bridge.md`.
fn start_with_documented_rights(cluster: &ControlPlane) -> Server {
    let manual = std::fs::read_to_string(repo("docs/reference/bridge.md")).unwrap();
    let rights = manual.split("```").find_map(|block| block.strip_prefix("yaml\napiVersion")).unwrap();
    namespace(cluster, "wasmgate-system");
    cluster.apply(format!("apiVersion{rights}"), &[]).success();
    let for_url = [
        json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "create"]}),
        json!({"apiGroups": [""], "resources": ["services"], "verbs": ["get", "create", "patch"]}),
    ];
    grant(cluster, "wasmgate-system", "system:serviceaccount:wasmgate-system:wasmgate-bridge", &for_url);
    let accounts = "/api/v1/namespaces/wasmgate-system/serviceaccounts";
    cluster.create(accounts, &json!({"metadata": {"name": "wasmgate-bridge"}}));
    let token = cluster.create(&format!("{accounts}/wasmgate-bridge/token"), &json!({"spec": {}}));
    let read = |name| std::fs::read_to_string(cluster.folder().join(name)).unwrap();
    let kubeconfig = read("admin.kubeconfig")
        .replace(read("admin.token").trim(), token["status"]["token"].as_str().unwrap());
    let bridge = Server::builder("bridge").file("kubeconfig", kubeconfig).env("KUBECONFIG", "kubeconfig");
    let bridge = bridge.args(["--register", "--enable", "all"]).start();
    wait_until_served(cluster, 8);
    bridge
}

fn wait_until_served(cluster: &ControlPlane, versions: usize) {
    wait_until("every APIService is available", || {
        let services = registered(cluster);
        services.len() == versions
            && services.iter().all(|it| it["status"]["conditions"][0]["status"] == "True")
    });
    wait_until("discovery lists the old Ingress", || {
        cluster.forget_discovery();
        let listing = cluster.kubectl(&["api-resources", "-o", "name"]).run();
        listing.code == 0 && listing.stdout.contains("ingresses.extensions")
    });
}

fn registered(cluster: &ControlPlane) -> Vec<Value> {
    let services =
        cluster.get("/apis/apiregistration.k8s.io/v1/apiservices?labelSelector=wasmgate.dev/made-by");
    services.unwrap()["items"].as_array().unwrap().clone()
}

fn namespace(cluster: &ControlPlane, name: &str) {
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
}

fn grant(cluster: &ControlPlane, namespace: &str, user: &str, rules: &[Value]) {
    let rbac = |plural| path("rbac.authorization.k8s.io/v1", namespace, plural);
    let role =
        cluster.create(&rbac("roles"), &json!({"metadata": {"generateName": "test-"}, "rules": rules}));
    let name = &role["metadata"]["name"];
    let binding = json!({
        "metadata": {"name": name}, "roleRef": {"kind": "Role", "name": name},
        "subjects": [{"kind": "User", "name": user}],
    });
    cluster.create(&rbac("rolebindings"), &binding);
}

fn path(version: &str, namespace: &str, rest: &str) -> String {
    format!("/apis/{version}/namespaces/{namespace}/{rest}")
}

fn ingress(name: &str) -> Value {
    let backend = json!({"serviceName": "shop", "servicePort": 80});
    json!({
        "apiVersion": OLD, "kind": "Ingress", "metadata": {"name": name, "labels": {"name": name}},
        "spec": {"backend": backend, "rules": [{"host": "shop.example", "http": {"paths": [{"path": "/", "backend": backend}]}}]},
    })
}

fn deployment(name: &str) -> Value {
    let containers = json!([
        {"name": "a", "image": "a:1", "ports": [{"containerPort": 80}], "env": [{"name": "X", "value": "1"}, {"name": "Y", "value": "2"}]},
        {"name": "b", "image": "b:1"},
        {"name": "c", "image": "c:1"},
    ]);
    let pod = json!({"containers": containers, "volumes": [{"name": "data", "emptyDir": {}}]});
    json!({
        "apiVersion": OLD, "kind": "Deployment", "metadata": {"name": name},
        "spec": {"template": {"metadata": {"labels": {"app": "shop"}}, "spec": pod}},
    })
}

/// As admin. `kind` is `json`, `merge`, `strategic-merge` or `apply`.
fn patch(cluster: &ControlPlane, path: &str, kind: &str, body: &Value) -> (u16, Value) {
    let media_type = format!("application/{kind}-patch+{}", if kind == "apply" { "yaml" } else { "json" });
    let request = cluster.request_as("admin", "PATCH", path).header("content-type", media_type);
    let response = request.body(body.to_string()).send().unwrap();
    (response.status().as_u16(), response.json().unwrap())
}

#[track_caller]
fn accepted((status, answer): (u16, Value)) -> Value {
    assert!(matches!(status, 200 | 201), "{status}: {answer}");
    answer
}
