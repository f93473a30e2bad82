//! wasmgate's own health.

use serde_json::json;

use super::stand_in::authority;
use super::{ADMISSION, about, assert_says, command_of, doctor, faults, findings, report_when};
use crate::support::{ControlPlane, Run, Server, repo, wait_until, wasmgate};

const POLICIES: &str = "/apis/wasmgate.dev/v1/wasmpolicies";

pub fn a_dead_webhook_and_a_bad_policy_are_named(cluster: &ControlPlane) {
    let server = Server::builder("serve").register(cluster).start();
    let bad =
        json!({"metadata": {"name": "a"}, "data": {"cni.conf": r#"{"ipam": {"subnet": "${POD_CIDR}"}}"#}});
    wait_until("the webhook is called", || {
        cluster.send("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", &bad).0 != 201
    });
    assert_eq!(doctor(cluster, &[]).success().stdout, "no faults found\n");

    let policy = json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicy", "metadata": {"name": "typo"},
        "spec": {"module": "builtin:nonesuch", "failurePolicy": "Ignore"}});
    wait_until("WasmPolicy is defined", || cluster.get(POLICIES).is_some());
    cluster.create(POLICIES, &policy);
    let report = report_when(cluster, |report| report.to_string().contains("nonesuch"));
    assert_eq!(faults(&report), ["wasm-policy typo"]);
    cluster.send("DELETE", POLICIES, &json!({}));
    drop(server);
    the_registration_is_dead(cluster);
    unregister(cluster);
}

/// A DNS policy is called only for a few ConfigMaps, so the probe must be one of them.
pub fn a_dead_webhook_is_named_before_any_write(cluster: &ControlPlane, policy: &str) {
    let config = json!({"policies": [{"name": policy, "module": format!("builtin:{policy}")}]});
    let server = Server::builder("serve").config(config).register(cluster).start();
    report_when(cluster, |report| findings(report).is_empty());

    drop(server);
    the_registration_is_dead(cluster);

    // No probe deletes, so now nothing tells a live server from a dead one.
    let deletes = json!([{"op": "add", "path": "/webhooks/0/rules", "value":
        [{"operations": ["DELETE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}]}]);
    let patch = ["patch", "mutatingwebhookconfiguration/wasmgate", "--type=json", "-p", &deletes.to_string()];
    cluster.kubectl(&patch).run().success();
    assert_says(&doctor(cluster, &["-o", "json"]).exits(2).json(), &["whether wasmgate answers"]);
    unregister(cluster);
}

/// The built-ins fail open, so no write shows this.
fn the_registration_is_dead(cluster: &ControlPlane) {
    let report = report_when(cluster, |report| !faults(report).is_empty());
    let mut faults = faults(&report);
    faults.dedup();
    assert_eq!(faults, ["webhook-failing wasmgate"]);
    let finding = about(&report, "wasmgate");
    assert_says(finding, &["wasmgate is unhealthy", "writes pass unchecked"]);
    assert_eq!(command_of(finding, 1), "wasmgate unregister");
}

pub fn unregister(cluster: &ControlPlane) {
    wasmgate(&["unregister"]).env("KUBECONFIG", cluster.kubeconfig("admin")).run().success();
}

pub fn an_install_that_does_not_run_is_named(cluster: &ControlPlane) {
    let chart = repo("deploy/chart");
    let install =
        ["install", "wasmgate", chart.to_str().unwrap(), "-n", "guard", "--create-namespace", "--skip-crds"];
    cluster.helm("helm", &install).args(["--set", "bridge.enabled=true"]).run().success();
    let patch = |path: &str, patch| assert_eq!(cluster.send("PATCH", path, &patch).0, 200);
    let certificate = json!({"data": {"tls.crt": authority((2001, 2002)).1}});
    patch("/api/v1/namespaces/guard/secrets/wasmgate-certificates", certificate);
    let one_ready = json!({"status": {"replicas": 2, "readyReplicas": 1}});
    patch("/apis/apps/v1/namespaces/guard/deployments/wasmgate-bridge/status", one_ready);
    for phase in ["mutating", "validating"] {
        cluster.send("DELETE", &format!("{ADMISSION}/{phase}webhookconfigurations/wasmgate"), &json!({}));
    }
    let report = doctor(cluster, &["-o", "json"]).exits(1).json();
    let expected = [
        "api-service-unavailable v1beta1.extensions",
        "api-service-unavailable v1beta1.networking.k8s.io",
        "wasm-policy-crd wasmpolicies.wasmgate.dev",
        "wasmgate-certificate wasmgate-certificates",
        "wasmgate-replicas wasmgate",
        "wasmgate-unregistered wasmgate",
    ];
    assert_eq!(faults(&report), expected);
    assert_says(
        about(&report, "v1beta1.extensions"),
        &["no namespace finishes deleting", "wasmgate's bridge"],
    );
    assert_says(about(&report, "wasmgate-bridge"), &["\"note\"", "1 of 2 replicas"]);
}
