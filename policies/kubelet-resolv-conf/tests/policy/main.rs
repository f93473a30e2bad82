mod cluster_api;
mod facts;
#[path = "../../../coredns-loop/tests/policy/samples.rs"]
mod samples;
mod text;

use wasmgate_sdk::testing::{Case, Verdict};
use wasmgate_sdk::{Value, json};

const KIND: &str = "kind: KubeletConfiguration\n";
const STUB: &str = "/run/systemd/resolve/stub-resolv.conf";

fn evaluate(case: Case) -> Verdict {
    case.run_with_settings(kubelet_resolv_conf::evaluate)
}

fn config_map(text: &str) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"name": "kubelet-config", "namespace": "kube-system"}, "data": {"kubelet": text}})
}

fn text(verdict: &Verdict) -> &str {
    verdict.object["data"]["kubelet"].as_str().expect("a kubelet key")
}

/// A case with trusted nodes of these systems.
fn on(os_images: &[&str], case: Case) -> Case {
    let nodes: Vec<_> = os_images.iter().map(|image| json!({"osImage": image})).collect();
    case.cluster(json!({"nodes": nodes})).settings(json!({"trustOsImage": true}))
}

#[test]
fn sample_cases_pass() {
    let cases = include_str!("../../../../tests/cases/dns.json");
    assert!(samples::check(cases, "kubelet-resolv-conf", evaluate) >= 10);
}
