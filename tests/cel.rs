//! CEL beside the real API server's: both get the same expressions and the same requests.

mod expressions;
mod limits;
mod mutations;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};
use wasmgate_core::{ClusterFacts, Facts, Policy, from_value};
use wasmgate_loader::{Loader, Source};

use crate::support::{ControlPlane, Kubernetes, scenarios};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io";
const NAMESPACE: &str = "cel";

#[test]
fn expressions_and_mutations_give_the_api_servers_result() {
    let flags = [
        "--",
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ];
    let cluster = ControlPlane::start_with(Kubernetes::V1_34, &flags);
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": NAMESPACE}}));
    cluster.create("/api/v1/namespaces/cel/serviceaccounts", &json!({"metadata": {"name": "default"}}));
    scenarios!(
        mutations::merge_keys_are_those_of_the_schemas(&cluster),
        expressions::agree(&cluster),
        mutations::agree(&cluster)
    );
}

/// `WASMGATE_SEED` tries other inputs.
pub fn generator() -> TestRng {
    let seed: u128 = std::env::var("WASMGATE_SEED").map_or(1, |seed| seed.parse().unwrap());
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(2))
}

pub fn one_of<'a, T>(choices: &'a [T], generator: &mut TestRng) -> &'a T {
    &choices[generator.next_u32() as usize % choices.len()]
}

fn pod_rules() -> Value {
    json!([{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}])
}

fn entry(name: &str, settings: Value) -> Value {
    let selector = json!({"matchLabels": {"engine": "wasmgate", "batch": name}});
    json!({"name": name, "module": "builtin:cel", "rules": pod_rules(), "objectSelector": selector, "settings": settings})
}

fn load(loader: &Loader, entry: &Value) -> Result<Policy, String> {
    let module = loader.module(&Source::Builtin("cel")).unwrap();
    Policy::new(&from_value(entry).unwrap(), &module, &Facts::new(ClusterFacts::default()))
        .map_err(|it| it.to_string())
}

/// An admission policy of Kubernetes' that takes the same requests as [`entry`], but for the label `engine`.
fn admission_policy(name: &str, mut spec: Value) -> Value {
    let selector = json!({"matchLabels": {"engine": "server", "batch": name}});
    spec["matchConstraints"] = json!({"resourceRules": pod_rules(), "objectSelector": selector});
    json!({"metadata": {"name": name}, "spec": spec})
}

fn dry_run(cluster: &ControlPlane, pod: &Value, engine: &str, batch: &str) -> (u16, Value) {
    let mut pod = pod.clone();
    pod["metadata"]["labels"]["engine"] = json!(engine);
    pod["metadata"]["labels"]["batch"] = json!(batch);
    cluster.send("POST", "/api/v1/namespaces/cel/pods?dryRun=All", &pod)
}
