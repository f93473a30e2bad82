//! wasmgate's own registration, and others that the tests write in its form with a stand-in behind them.

use serde_json::{Map, Value, json};

use super::installation::unregister;
use super::stand_in::StandIn;
use super::{ADMISSION, about, assert_says, command_of, doctor, faults, findings, paste, report_when};
use crate::support::guests::{self, echo_policy};
use crate::support::{ControlPlane, Kubernetes, Run, Server, repo, scenarios, wait_until};

const CRD: &str = "wasmpolicies.wasmgate.dev";
const POLICIES: &str = "/apis/wasmgate.dev/v1/wasmpolicies";

fn rule(operation: &str, group: &str, resource: &str) -> Value {
    json!({"operations": [operation], "apiGroups": [group], "apiVersions": ["*"], "resources": [resource]})
}

fn condition(expression: &str) -> Value {
    json!({"matchConditions": [{"name": "only", "expression": expression}]})
}

fn not_in(selector: &str, key: &str, values: &[&str]) -> Value {
    json!({selector: {"matchExpressions": [{"key": key, "operator": "NotIn", "values": values}]}})
}

/// A fail-closed webhook for the creation of Pods, but for `changes`.
fn webhook(server: &StandIn, name: &str, changes: &Value) -> Value {
    let mut webhook = json!({"name": format!("{name}.wasmgate.dev"), "clientConfig": server.at("/allow"),
        "sideEffects": "None", "admissionReviewVersions": ["v1"], "rules": [rule("CREATE", "", "pods")]});
    json_patch::merge(&mut webhook, changes);
    webhook
}

fn register(cluster: &ControlPlane, annotations: Value, webhooks: Vec<Value>) {
    let collection = format!("{ADMISSION}/validatingwebhookconfigurations");
    cluster.send("DELETE", &collection, &json!({}));
    let metadata = json!({"name": "wasmgate", "annotations": annotations});
    cluster.create(&collection, &json!({"metadata": metadata, "webhooks": webhooks}));
}

fn annotations(policies: &Value, exempt: &str) -> Value {
    json!({"wasmgate.dev/fail-closed-policies": policies.to_string(), "wasmgate.dev/exempt-namespaces": exempt})
}

/// The notes, each with its message's words from the culprit to the last write.
fn lockouts(cluster: &ControlPlane) -> Vec<(String, Value)> {
    let report = doctor(cluster, &["-o", "json"]).json();
    let summary = |finding: &Value| {
        assert_eq!(finding["level"], "note");
        let (_, rest) = finding["message"].as_str().unwrap().split_once("fail-closed ").unwrap();
        (rest.split_once(". That could").unwrap().0.to_owned(), finding.clone())
    };
    findings(&report).iter().filter(|it| it["cause"] == "wasmgate-lockout").map(summary).collect()
}

fn summaries(cluster: &ControlPlane) -> Vec<String> {
    lockouts(cluster).into_iter().map(|(summary, _)| summary).collect()
}

#[test]
fn a_policy_that_could_lock_wasmgate_out_is_named() {
    let (cluster, server) = (&ControlPlane::start(Kubernetes::V1_34), &StandIn::start());
    scenarios![
        the_policies_of_a_running_server_are_named(cluster),
        each_policy_is_judged_by_its_own_matching(cluster, server),
        policies_that_share_a_webhook_are_told_apart(cluster, server),
        without_annotations_the_webhook_is_named(cluster, server),
        a_cni_is_found_in_its_own_namespace(cluster, server),
    ];
}

fn the_policies_of_a_running_server_are_named(cluster: &ControlPlane) {
    let policy = |name, resource, mut extra: Value| {
        extra["rules"] = json!([rule("CREATE", "", resource)]);
        echo_policy(name, json!({}), extra)
    };
    let policies = json!([
        policy("nodes", "nodes", json!({})),
        policy("open", "pods", json!({"failurePolicy": "Ignore"})),
        policy("pods", "pods", json!({})),
        policy(
            "spares",
            "pods",
            not_in("namespaceSelector", "kubernetes.io/metadata.name", &["kube-system"])
        ),
    ]);
    let all = ["policy nodes blocks CREATE of nodes", "policy pods blocks CREATE of pods in kube-system"];
    for (excluded, expected) in [(json!([]), &all[..]), (json!(["kube-system"]), &all[..1])] {
        let config = json!({"excludeNamespaces": excluded, "policies": policies});
        let server = Server::builder("serve")
            .config(config)
            .file("echo.wasm", guests::echo())
            .register(cluster)
            .start();
        report_when(cluster, |report| report.to_string().contains("wasmgate-lockout"));
        let mut found = summaries(cluster);
        found.sort();
        assert_eq!(found, expected);
        drop(server);
        unregister(cluster);
    }
}

fn each_policy_is_judged_by_its_own_matching(cluster: &ControlPlane, server: &StandIn) {
    let rules = |operation, group, resource| json!({"rules": [rule(operation, group, resource)]});
    let pods = "blocks CREATE of pods in kube-system";
    let maybe = "may block CREATE of pods in kube-system, if its matchConditions hold";
    let cases = [
        ("pods", json!({}), pods),
        ("open", json!({"failurePolicy": "Ignore"}), ""),
        ("elsewhere", not_in("namespaceSelector", "kubernetes.io/metadata.name", &["kube-system"]), ""),
        ("tenants", json!({"namespaceSelector": {"matchLabels": {"tenant": "yes"}}}), ""),
        ("opt-in", json!({"objectSelector": {"matchLabels": {"inject": "yes"}}}), ""),
        ("opt-out", not_in("objectSelector", "inject", &["no"]), pods),
        ("by-image", condition("object.spec.containers.exists(c, c.image == 'a')"), maybe),
        ("by-name", condition("has(request.name)"), maybe),
        ("false", condition("request.namespace != 'kube-system' && has(object.spec.nodeName)"), ""),
        ("true", condition("request.operation == 'CREATE' && !has(request.subResource)"), pods),
        ("bindings", rules("CREATE", "", "*/binding"), "blocks CREATE of pods/binding in kube-system"),
        (
            "tokens",
            rules("*", "", "serviceaccounts/*"),
            "blocks CREATE of serviceaccounts/token in kube-system",
        ),
        ("nodes", rules("UPDATE", "", "nodes/*"), "blocks UPDATE of nodes, UPDATE of nodes/status"),
        ("signing", rules("*", "certificates.k8s.io", "*"), "blocks CREATE of certificatesigningrequests"),
        ("apps", rules("*", "apps", "*"), "blocks UPDATE of daemonsets in kube-system"),
        ("config", rules("*", "", "configmaps"), ""),
        ("exec", rules("CONNECT", "", "pods/exec"), ""),
    ];
    let webhooks: Vec<_> = cases.iter().map(|(name, changes, _)| webhook(server, name, changes)).collect();
    let entry = |((name, ..), webhook): (&(&str, Value, &str), &Value)| {
        (format!("{name}.wasmgate.dev"), json!({*name: {"rules": webhook["rules"]}}))
    };
    let policies: Map<_, _> = cases.iter().zip(&webhooks).map(entry).collect();
    register(cluster, annotations(&policies.into(), "wasmgate-system"), webhooks);
    let named = cases.iter().filter(|(.., says)| !says.is_empty());
    let expected: Vec<_> = named.map(|(name, _, says)| format!("policy {name} {says}")).collect();
    let (found, notes): (Vec<_>, Vec<_>) = lockouts(cluster).into_iter().unzip();
    assert_eq!(found, expected);
    assert_eq!(notes[0]["webhook"], "pods.wasmgate.dev");
    assert_says(&notes[0]["cure"], &["Leave kube-system out", "excludeNamespaces", "failurePolicy: Ignore"]);
    let nodes = notes.iter().find(|it| it["webhook"] == "nodes.wasmgate.dev").unwrap();
    assert_says(nodes, &["a node cannot join", "Take nodes, nodes/status out", "excludeRules"]);
}

fn policies_that_share_a_webhook_are_told_apart(cluster: &ControlPlane, server: &StandIn) {
    let mut cluster_wide = rule("CREATE", "*", "*");
    cluster_wide["scope"] = json!("Cluster");
    let policies = json!({"policies.wasmgate.dev": {
        "careful": {"rules": [rule("*", "", "*")], "excludeRules": [rule("*", "*", "pods/*"), rule("*", "*", "nodes/*")]},
        "cluster-wide": {"rules": [cluster_wide], "excludeRules": []},
        "pods": {"rules": [rule("*", "*", "pods")]},
        "services": {"rules": [rule("*", "*", "services")]},
    }});
    let rules = ["pods", "nodes", "services"].map(|resource| rule("CREATE", "", resource));
    let shared = webhook(server, "policies", &json!({"rules": rules}));
    register(cluster, annotations(&policies, "wasmgate-system"), vec![shared.clone()]);
    let nodes = "policy cluster-wide blocks CREATE of nodes";
    assert_eq!(summaries(cluster), [nodes, "policy pods blocks CREATE of pods in kube-system"]);
    register(cluster, annotations(&policies, "wasmgate-system,kube-system"), vec![shared]);
    assert_eq!(summaries(cluster), [nodes]);
}

fn without_annotations_the_webhook_is_named(cluster: &ControlPlane, server: &StandIn) {
    let expected = ["webhook fail.wasmgate.dev blocks CREATE of pods in kube-system"];
    register(cluster, json!({}), vec![webhook(server, "fail", &json!({}))]);
    assert_eq!(summaries(cluster), expected);
    register(cluster, annotations(&json!("no map"), ""), vec![webhook(server, "fail", &json!({}))]);
    assert_eq!(summaries(cluster), expected);
    assert_says(&doctor(cluster, &["-o", "json"]).json(), &["the annotation wasmgate.dev/fail-closed"]);
}

fn a_cni_is_found_in_its_own_namespace(cluster: &ControlPlane, server: &StandIn) {
    for (name, folder) in [("flannel", "/etc/cni/net.d"), ("logs", "/var/log")] {
        cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        let pod = json!({"containers": [{"name": "a", "image": "a"}],
            "volumes": [{"name": "a", "hostPath": {"path": folder}}]});
        let spec = json!({"selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod}});
        let daemon_set = json!({"metadata": {"name": name}, "spec": spec});
        cluster.create(&format!("/apis/apps/v1/namespaces/{name}/daemonsets"), &daemon_set);
    }
    let any = json!({"rules": [rule("*", "*", "*/*")]});
    let policies = json!({"all.wasmgate.dev": {"all": any}, "spares.wasmgate.dev": {"spares": any}});
    let spares = webhook(server, "spares", &not_in("objectSelector", "app", &["flannel"]));
    register(
        cluster,
        annotations(&policies, "kube-system"),
        vec![webhook(server, "all", &json!({})), spares],
    );
    assert_eq!(summaries(cluster), ["policy all blocks CREATE of pods in flannel"]);
}

#[test]
fn a_missing_crd_is_a_fault_and_a_rollout_is_not() {
    let (cluster, server) = (ControlPlane::start(Kubernetes::V1_34), StandIn::start());
    let config_maps = json!({"rules": [rule("CREATE", "", "configmaps")]});
    register(&cluster, json!({}), vec![webhook(&server, "policies", &config_maps)]);
    let report = report_when(&cluster, |report| findings(report).len() == 1);
    assert_eq!(faults(&report), [format!("wasm-policy-crd {CRD}")]);
    let in_source = format!("cd '{}' && {}", repo("").display(), command_of(about(&report, CRD), 0));
    paste(&cluster, &in_source).success();
    wait_until("WasmPolicy is served", || cluster.get(POLICIES).is_some());
    report_when(&cluster, |report| findings(report).is_empty());

    let policy = json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicy", "metadata": {"name": "new"},
        "spec": {"module": "builtin:coredns-loop"}});
    cluster.create(POLICIES, &policy);
    for (reason, level, code) in [("Progressing", "note", 0), ("InvalidSettings", "fault", 1)] {
        let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "1 of 2 replicas",
            "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({"status": {"conditions": [ready]}}).to_string();
        let patch = ["patch", "wasmpolicy/new", "--subresource=status", "--type=merge", "-p", &status];
        cluster.forget_discovery();
        cluster.kubectl(&patch).run().success();
        let report = doctor(&cluster, &["-o", "json"]).exits(code).json();
        assert_eq!(about(&report, "new")["level"], level);
        assert_says(&about(&report, "new")["message"], &["1 of 2 replicas"]);
    }
}
