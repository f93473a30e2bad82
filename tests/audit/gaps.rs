//! What could not be checked is never called healthy.

use serde_json::json;

use super::{
    LOOPING, assert_lines, audit, audit_as, config, create_config_map, create_namespace, dns_policy, repairs,
};
use crate::support::guests::{denial, echo_policy};
use crate::support::{ControlPlane, Run, wait_until};

pub fn missing_rights_are_not_health(cluster: &ControlPlane) {
    let report = audit_as(cluster, "alice", &["-o", "json"]).run().exits(2).json();
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["level"] == "not-checked"), "{report}");
    for what in ["the cluster fact \"nodes\"", "configmaps", "deployments.apps", "Helm releases in secrets"] {
        let start = format!("{what}: the API server answered 403");
        assert!(
            findings.iter().any(|it| it["message"].as_str().unwrap().starts_with(&start)),
            "{what} in {report}"
        );
    }

    // She may list one resource in one namespace, and write nothing.
    create_namespace(cluster, "hers");
    create_config_map(cluster, "hers", "coredns", json!({"Corefile": LOOPING}));
    for line in ["role r --verb=list --resource=configmaps", "rolebinding r --role=r --user=alice"] {
        cluster.kubectl(&["create", "-n", "hers"]).args(line.split(' ')).run().success();
    }
    let may_list =
        || cluster.request_as("alice", "GET", "/api/v1/namespaces/hers/configmaps").send().unwrap();
    wait_until("the role counts", || may_list().status() == 200);
    let reads_nodes =
        echo_policy("reader", denial("no"), json!({"lookups": [{"apiVersion": "v1", "kind": "Node"}]}));
    let config = config(cluster, json!([dns_policy("enforce"), reads_nodes]));
    let flags = ["-o", "json", "-n", "hers", "--skip=helm,last-applied", "--fix", config];
    let output = audit_as(cluster, "alice", &flags).run().exits(1);
    assert_lines(
        &output,
        &[
            "not-checked*clusterDNS",
            "not-checked*nodes",
            "not-checked reader*reads v1 Node*403",
            "changed ConfigMap coredns",
        ],
    );
    assert_eq!(repairs(&output), ["coredns failed"]);
    cluster.send("DELETE", "/api/v1/namespaces/hers/configmaps/coredns", &json!({}));
}

pub fn a_failing_policy_is_not_health(cluster: &ControlPlane) {
    create_namespace(cluster, "slow");
    for name in ["a", "b", "c", "d"] {
        create_config_map(cluster, "slow", name, json!({}));
    }
    for failure_policy in ["Ignore", "Fail"] {
        let policy = json!({"name": "spin", "module": "looping.wasm", "failurePolicy": failure_policy, "limits": {"timeMs": 20}});
        let output = audit(cluster, "slow", &[config(cluster, json!([policy]))]).exits(2);
        let failed = "not-checked ConfigMap*spin*ran out of time";
        assert_lines(&output, &[failed, failed, failed, "not-checked spin*not run on the other configmaps"]);
    }
}

pub fn a_failing_api_group_is_not_health(cluster: &ControlPlane) {
    let spec = json!({"group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "missing"}});
    let service = json!({"metadata": {"name": "v1.metrics.example.com"}, "spec": spec});
    cluster.create("/apis/apiregistration.k8s.io/v1/apiservices", &service);
    wait_until("the group is announced", || {
        cluster.get("/apis").unwrap().to_string().contains("metrics.example.com")
    });
    assert_lines(
        &audit(cluster, "default", &[]).exits(2),
        &["not-checked the API metrics.example.com/v1*503"],
    );
    // No rule of this policy reaches that group.
    audit(cluster, "default", &[config(cluster, json!([dns_policy("enforce")]))]).success();
}
