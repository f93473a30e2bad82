use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{
    LOOPING, assert_lines, audit, audit_as, config, create_config_map, create_namespace, dns_policy,
};
use crate::support::guests::{self, addition, denial, echo_policy, rules};
use crate::support::{ControlPlane, Run, repo, wait_until};

pub fn a_bare_cluster_is_fine(cluster: &ControlPlane) {
    let output = audit_as(cluster, "admin", &["-A", "-o", "json"]).run().success();
    assert_lines(&output, &[]);
    assert!(output.json()["summary"]["objects"].as_u64().unwrap() > 50, "{output}");
}

pub fn faults_are_reported_and_nothing_is_written(cluster: &ControlPlane) {
    create_namespace(cluster, "faults");
    let cni = json!({"10-bridge.conf": r#"{"type": "bridge", "ipam": {"subnet": "${POD_CIDR}"}}"#});
    create_config_map(cluster, "faults", "cni", cni);
    let stored = create_config_map(cluster, "faults", "coredns", json!({"Corefile": LOOPING}));
    create_config_map(cluster, "faults", "fine", json!({"a": "1"}));
    let placeholders = json!({"name": "cidr", "module": "builtin:cidr-placeholders"});
    let config = config(cluster, json!([dns_policy("enforce"), placeholders]));

    let output = audit(cluster, "faults", &[config]).exits(1);
    assert_lines(
        &output,
        &[
            "refused ConfigMap cni cidr*${POD_CIDR}",
            "changed ConfigMap coredns dns would change data.Corefile*--fix",
        ],
    );
    let summary = json!({"objects": 3, "helmReleases": 0, "refused": 1, "changed": 1, "warnings": 0, "notChecked": 0, "repaired": 0});
    assert_eq!(output.json()["summary"], summary);
    assert_eq!(cluster.get("/api/v1/namespaces/faults/configmaps/coredns"), Some(stored));

    let table = audit_as(cluster, "admin", &[]).run().exits(1).stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(4).collect()).collect();
    assert_eq!(rows[0], ["LEVEL", "NAMESPACE", "OBJECT", "POLICY"], "{table}");
    assert_eq!(rows[1], ["refused", "faults", "ConfigMap/cni", "cidr-placeholders"], "{table}");
    assert_eq!(rows[2], ["refused", "faults", "ConfigMap/coredns", "coredns-loop"], "{table}");

    audit(cluster, "faults", &["--own-namespace=faults"]).success().says(&["no policy acts there"]);
    assert_lines(&audit(cluster, "fautls", &[]).exits(2), &["not-checked*no such namespace"]);

    // The loop goes through the cluster's own DNS address, which only the cluster can tell.
    let service = json!({"metadata": {"name": "kube-dns"}, "spec": {"clusterIP": "10.96.0.10", "ports": [{"port": 53}]}});
    cluster.create("/api/v1/namespaces/kube-system/services", &service);
    let coredns = std::fs::read_to_string(repo("demo/coredns.yaml")).unwrap();
    cluster.apply(coredns.replace("127.0.0.53", "10.96.0.10"), &[]).success();
    assert_lines(&audit(cluster, "kube-system", &[]).exits(1), &["refused ConfigMap coredns*10.96.0.10"]);
}

pub fn what_the_server_set_is_no_fault(cluster: &ControlPlane) {
    create_namespace(cluster, "scheduled");
    let pods = "/api/v1/namespaces/scheduled/pods";
    cluster.create(pods, &guests::pod("bound", "scheduled"));
    cluster.create(
        &format!("{pods}/bound/binding"),
        &json!({"metadata": {"name": "bound"}, "target": {"name": "n"}}),
    );
    let mut pinned = guests::pod("pinned", "scheduled");
    pinned["spec"]["nodeName"] = json!("n");
    cluster.create(pods, &pinned);
    let expression =
        "has(object.spec.nodeName) || has(object.status.phase) || has(object.metadata.resourceVersion)";
    let matching =
        json!({"rules": rules("", "pods"), "matchConditions": [{"name": "set", "expression": expression}]});
    let config = config(cluster, json!([echo_policy("unset", denial("do not set that"), matching)]));
    assert_lines(&audit(cluster, "scheduled", &[config]).exits(1), &["refused Pod pinned"]);
}

pub fn secrets_stay_secret(cluster: &ControlPlane) {
    create_namespace(cluster, "secrets");
    let secret = json!({"metadata": {"name": "login"}, "stringData": {"password": "hunter2-hunter2"}});
    cluster.create("/api/v1/namespaces/secrets/secrets", &secret);
    let on_secrets = json!({"rules": rules("", "secrets")});
    let warnings = ["hunter2-hunter2 is weak", "rotate it"]
        .map(|text| json!({"path": "/data/password", "message": text}));
    let policies = json!([
        echo_policy("tell", json!({"warnings": warnings}), on_secrets.clone()),
        echo_policy("set", addition("/data/password", STANDARD.encode("swordfish").into()), on_secrets),
    ]);
    let output = audit(cluster, "secrets", &[config(cluster, policies), "--fix", "--dry-run"]).exits(1);
    assert_lines(
        &output,
        &["tell data.password: (the message is hidden", "tell*rotate it", "changed Secret login"],
    );
    for value in ["hunter2-hunt", "swordfish"] {
        let all = output.to_string();
        assert!(!all.contains(value) && !all.contains(&STANDARD.encode(value)), "{all}");
    }
}

pub fn policies_look_up_stored_objects(cluster: &ControlPlane) {
    for (namespace, host) in [("shop", "a.example"), ("copy", "a.example"), ("blog", "b.example")] {
        create_namespace(cluster, namespace);
        let ingress = json!({"metadata": {"name": "web"}, "spec": {"rules": [{"host": host}]}});
        cluster.create(&format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses"), &ingress);
    }
    let config = config(cluster, json!([{"name": "unique", "module": "builtin:unique-ingress-hosts"}]));
    assert_lines(&audit(cluster, "shop", &[config]).exits(1), &["refused Ingress web unique*copy/web"]);
    assert_lines(&audit(cluster, "blog", &[config]).success(), &[]);
}

pub fn wasm_policies_run_with_namespace_labels(cluster: &ControlPlane) {
    for namespace in ["chosen", "other", "wasmgate-system"] {
        create_namespace(cluster, namespace);
        create_config_map(cluster, namespace, "settings", json!({}));
    }
    let module =
        json!({"metadata": {"name": "echo"}, "binaryData": {"policy.wasm": STANDARD.encode(guests::echo())}});
    cluster.create("/api/v1/namespaces/wasmgate-system/configmaps", &module);
    cluster
        .apply(std::fs::read_to_string(repo("deploy/chart/crds/wasmpolicies.yaml")).unwrap(), &[])
        .success();
    let policies = "/apis/wasmgate.dev/v1/wasmpolicies";
    wait_until("WasmPolicy is served", || cluster.get("/apis/wasmgate.dev/v1").is_some());
    for (name, module) in [("broken", "missing"), ("picky", "echo")] {
        let spec = json!({"module": format!("configmap://wasmgate-system/{module}"), "settings": denial("no"),
            "namespaceSelector": {"matchExpressions": [{"key": "purpose", "operator": "In", "values": ["chosen", "wasmgate-system"]}]}});
        let policy = json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicy", "metadata": {"name": name}, "spec": spec});
        cluster.create(policies, &policy);
    }
    let expected = ["not-checked broken*no such ConfigMap", "refused ConfigMap settings picky"];
    let everywhere = audit_as(cluster, "admin", &["-o", "json", config(cluster, json!([]))]).run().exits(1);
    assert_lines(&everywhere, &expected);
    assert_eq!(everywhere.json()["findings"][1]["object"]["namespace"], "chosen");
    assert_lines(&audit(cluster, "chosen", &[]).exits(1), &expected);
    audit(cluster, "chosen", &["--skip=wasm-policies"]).success();
    assert_eq!(cluster.send("DELETE", policies, &json!({})).0, 200);
}
