//! A control plane with what tests of registration and of WasmPolicies need.

use std::ops::Deref;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::guests::{self, config_map};
use super::server::ServerBuilder;
use super::{ControlPlane, Kubernetes, Server, wait_for};

pub const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/wasmgate";
pub const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/wasmgate";
pub const POLICIES: &str = "/apis/wasmgate.dev/v1/wasmpolicies";
pub const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const MODULES: &str = "/api/v1/namespaces/wasmgate-system/configmaps";

pub struct Lab(ControlPlane);

impl Deref for Lab {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.0
    }
}

impl Lab {
    pub fn start() -> Self {
        Self::of_version(Kubernetes::V1_34)
    }

    pub fn of_version(version: Kubernetes) -> Self {
        let lab = Self(ControlPlane::start(version));
        lab.add_namespace("wasmgate-system", json!({}));
        lab
    }

    pub fn add_namespace(&self, name: &str, labels: Value) {
        self.create("/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": labels}}));
    }

    /// A replica that registers these policies, for which `echo.wasm` is there.
    pub fn replica(&self, policies: &[Value]) -> ServerBuilder {
        Server::builder("serve")
            .file("echo.wasm", guests::echo())
            .config(json!({"policies": policies}))
            .register(self)
    }

    /// Puts a module into the ConfigMap that [`stored`] names.
    pub fn store(&self, name: &str, wasm: &[u8]) {
        let object =
            json!({"metadata": {"name": name}, "binaryData": {"policy.wasm": BASE64_STANDARD.encode(wasm)}});
        if self.send("PUT", &format!("{MODULES}/{name}"), &object).0 != 200 {
            self.create(MODULES, &object);
        }
    }

    /// Creates or patches a WasmPolicy.
    pub fn put_policy(&self, name: &str, spec: Value) {
        let object = json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicy", "metadata": {"name": name}, "spec": spec});
        if self.send("PATCH", &format!("{POLICIES}/{name}"), &object).0 != 200 {
            self.create(POLICIES, &object);
        }
    }

    /// The same, and returns its Ready condition once that is final.
    pub fn define(&self, name: &str, spec: Value) -> Value {
        self.put_policy(name, spec);
        wait_for("a status for this generation", || self.condition(name))
    }

    pub fn condition(&self, name: &str) -> Option<Value> {
        let policy = self.get(&format!("{POLICIES}/{name}"))?;
        (policy["status"]["observedGeneration"] == policy["metadata"]["generation"])
            .then(|| policy["status"]["conditions"][0].clone())
    }

    /// Waits for a Ready condition with this reason.
    #[track_caller]
    pub fn wait_for_reason(&self, name: &str, reason: &str) -> Value {
        let condition = || Some(self.get(&format!("{POLICIES}/{name}"))?["status"]["conditions"][0].clone());
        wait_for(&format!("{name} is {reason}"), || condition().filter(|it| it["reason"] == reason))
    }

    pub fn dry_run(&self, collection: &str, object: &Value) -> (u16, Value) {
        self.send("POST", &format!("{collection}?dryRun=All"), object)
    }

    /// The answer to a dry run of a plain ConfigMap.
    pub fn probe(&self) -> Value {
        self.dry_run(CONFIG_MAPS, &config_map("probe")).1
    }

    /// Gives `alice` these rights everywhere, in place of those that she had.
    pub fn grant(&self, rules: Value) {
        let (api_version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": "alice"}));
        self.apply(
            json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
            &[],
        )
        .success();
        let binding = json!({
            "apiVersion": api_version, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": "alice", "apiGroup": "rbac.authorization.k8s.io"},
            "subjects": [{"kind": "User", "name": "alice"}],
        });
        self.apply(binding, &[]).success();
    }
}

/// The `module` of a WasmPolicy for what [`Lab::store`] stored.
pub fn stored(name: &str) -> String {
    format!("configmap://wasmgate-system/{name}/policy.wasm")
}

/// Whether a Status or a condition has this in its message.
pub fn says(status: &Value, text: &str) -> bool {
    status["message"].as_str().is_some_and(|message| message.contains(text))
}
