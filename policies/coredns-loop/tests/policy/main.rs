mod agents;
mod forms;
mod objects;
mod placeholders;
mod properties;
mod samples;
mod settings;

use wasmgate_sdk::testing::{Case, Verdict};
use wasmgate_sdk::{Value, json};

const UPSTREAMS: &str = "192.0.2.53 192.0.2.54";
const STOCK: &str = ".:53 {\n    kubernetes cluster.local\n    forward . /etc/resolv.conf\n    loop\n}\n";

fn evaluate(case: Case) -> Verdict {
    case.run_with_settings(coredns_loop::evaluate)
}

fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "coredns", "namespace": "kube-system"}, "data": data})
}

fn with_upstreams(case: Case) -> Case {
    case.settings(json!({"upstreams": ["192.0.2.53", "192.0.2.54"]}))
        .cluster(json!({"clusterDNS": "10.96.0.10"}))
}

fn create(corefile: &str) -> Case {
    with_upstreams(Case::create(config_map(json!({"Corefile": corefile}))))
}

fn corefile(verdict: &Verdict) -> &str {
    verdict.object["data"]["Corefile"].as_str().expect("a Corefile")
}

#[test]
fn sample_cases_pass() {
    assert!(samples::check(include_str!("../../../../tests/cases/dns.json"), "coredns-loop", evaluate) >= 16);
}
