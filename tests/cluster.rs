//! The DNS and placeholder policies behind a real kube-apiserver 1.34, driven by real kubectl.

use serde_json::{Value, json};

use crate::support::{ControlPlane, Kubernetes, Output, Run, Server, cases, plural, wait_until, wasmgate};

const DRY_RUN: &[&str] = &["--dry-run=server"];
const COREFILE: &str = "/data/Corefile";
const KUBELET: &str = "/data/kubelet";
const SYSTEMD_FILE: &str = "resolvConf: /run/systemd/resolve/resolv.conf\n";
const CONFIGURATIONS: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations";

/// Starts wasmgate with these settings for the DNS policies, and waits until the API server calls it.
fn register(cluster: &ControlPlane, coredns: Value, kubelet: Value) -> Server {
    let builtin = |name: &str, settings| {
        // Failing closed, a webhook that is not reached cannot pass for one that changed nothing.
        json!({"name": name, "module": format!("builtin:{name}"), "settings": settings, "failurePolicy": "Fail"})
    };
    let policies = [
        builtin("coredns-loop", coredns),
        builtin("kubelet-resolv-conf", kubelet),
        builtin("cidr-placeholders", json!({})),
    ];
    let server = Server::builder("serve").config(json!({"policies": policies})).register(cluster).start();
    wait_until("the API server calls the webhook", || {
        cluster.apply(cni("probe", "${POD_CIDR}"), DRY_RUN).stderr.contains("denied the request")
    });
    server
}

fn config_map(name: &str, key: &str, text: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "kube-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: text}})
}

fn corefile(targets: &str) -> String {
    format!(".:53 {{\n    kubernetes cluster.local\n    forward . {targets} # outside\n    loop\n}}\n")
}

fn coredns(targets: &str) -> Value {
    config_map("coredns", "Corefile", &corefile(targets))
}

fn kubelet_yaml(resolv_conf_line: &str) -> String {
    format!(
        "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n{resolv_conf_line}maxPods: 77\n"
    )
}

fn kubelet(resolv_conf_line: &str) -> Value {
    config_map("kubelet-config", "kubelet", &kubelet_yaml(resolv_conf_line))
}

fn cni(name: &str, subnet: &str) -> Value {
    let conf = json!({"type": "bridge", "ipam": {"type": "host-local", "subnet": subnet}});
    config_map(name, "10-bridge.conf", &conf.to_string())
}

fn add_node(cluster: &ControlPlane, name: &str, os_image: &str) {
    let status = json!({"nodeInfo": {"osImage": os_image, "operatingSystem": "linux"}});
    cluster.create("/api/v1/nodes", &json!({"metadata": {"name": name}, "status": status}));
}

/// Serves the object's kind, with any fields.
fn define_kind(cluster: &ControlPlane, object: &Value) {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let plural = plural(object["kind"].as_str().unwrap());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "metadata": {
            "name": format!("{plural}.{group}"),
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": group,
            "scope": if object["metadata"]["namespace"].is_null() { "Cluster" } else { "Namespaced" },
            "names": {"kind": object["kind"], "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    });
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
    wait_until("kubectl knows the new kind", || {
        cluster.forget_discovery();
        cluster.kubectl(&["get", &format!("{plural}.{group}")]).run().code == 0
    });
}

fn stored(cluster: &ControlPlane, object: &Value) -> Option<Value> {
    let mut get = cluster.kubectl(&["get", "-f", "-", "-o", "json", "--ignore-not-found"]);
    let found = get.run_with_stdin(object.to_string()).success();
    (!found.stdout.is_empty()).then(|| found.json()["items"][0].take()).filter(Value::is_object)
}

/// Applies the object as a dry run and then for real. Both must warn of `policy`'s change and agree
/// at `pointer`, and only the second may store it. Returns what is stored there.
#[track_caller]
fn repaired(cluster: &ControlPlane, object: &Value, policy: &str, pointer: &str) -> Value {
    let warning = format!("Warning: {policy}: changed");
    let before = stored(cluster, object);
    let preview = cluster.apply(object, DRY_RUN).success().says(&[&warning]).json();
    assert_eq!(stored(cluster, object), before, "a dry run stores nothing");
    cluster.apply(object, &[]).success().says(&[&warning]);
    let after = stored(cluster, object).unwrap();
    assert_eq!(after.pointer(pointer), preview.pointer(pointer), "the dry run is a true preview");
    after.pointer(pointer).unwrap().clone()
}

#[track_caller]
fn assert_refused(cluster: &ControlPlane, object: &Value, texts: &[&str]) {
    let before = stored(cluster, object);
    for flags in [DRY_RUN, &[]] {
        cluster.apply(object, flags).exits(1).says(&["denied the request"]).says(texts);
    }
    assert_eq!(stored(cluster, object), before);
}

/// Waits for a fact to reach the policies through the watch.
#[track_caller]
fn wait_for_preview(cluster: &ControlPlane, object: &Value, pointer: &str, shows: impl Fn(&str) -> bool) {
    wait_until("the dry run's result changes", || {
        shows(cluster.apply(object, DRY_RUN).success().json().pointer(pointer).unwrap().as_str().unwrap())
    });
}

#[track_caller]
fn assert_untouched(applied: Output, object: &Value) {
    assert_eq!(applied.stderr, "");
    assert_eq!(applied.success().json()["data"], object["data"]);
}

#[test]
fn a_looping_corefile_gets_the_upstreams_and_facts_arrive_by_watch() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let _server = register(
        &cluster,
        json!({"upstreams": ["192.0.2.53", "192.0.2.54"], "trustOsImage": true}),
        json!({}),
    );
    let fixed = corefile("192.0.2.53 192.0.2.54");

    // The first is a CREATE, and the rest are UPDATEs.
    assert_eq!(repaired(&cluster, &coredns("127.0.0.53"), "coredns-loop", COREFILE), fixed);
    assert_eq!(
        repaired(&cluster, &coredns("127.0.0.1 192.0.2.9"), "coredns-loop", COREFILE),
        corefile("192.0.2.9")
    );

    let own_service = coredns("10.96.7.53");
    assert_untouched(cluster.apply(&own_service, DRY_RUN), &own_service);
    let service = json!({"metadata": {"name": "kube-dns"}, "spec": {"clusterIP": "10.96.7.53", "ports": [{"port": 53}]}});
    cluster.create("/api/v1/namespaces/kube-system/services", &service);
    wait_for_preview(&cluster, &own_service, COREFILE, |text| text == fixed);
    assert_eq!(repaired(&cluster, &own_service, "coredns-loop", COREFILE), fixed);

    let stock = coredns("/etc/resolv.conf");
    assert_untouched(cluster.apply(&stock, DRY_RUN), &stock);
    add_node(&cluster, "old", "Ubuntu 16.04.7 LTS");
    wait_for_preview(&cluster, &stock, COREFILE, |text| text == fixed);
    assert_eq!(repaired(&cluster, &stock, "coredns-loop", COREFILE), fixed);

    cluster.kubectl(&["delete", "node/old", "service/kube-dns", "-n", "kube-system"]).run().success();
    wait_for_preview(&cluster, &stock, COREFILE, |text| text != fixed);
    wait_for_preview(&cluster, &own_service, COREFILE, |text| text != fixed);
}

#[test]
fn settings_fix_the_coredns_pod_and_name_the_kubelets_file() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let coredns = json!({"upstreams": ["192.0.2.53"], "curePod": true});
    let _server = register(&cluster, coredns, json!({"path": "/etc/kubernetes/resolv.conf"}));

    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "coredns", "namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}},
        "spec": {"dnsPolicy": "Default", "containers": [{"name": "coredns", "image": "coredns"}]},
    });
    let spec = repaired(&cluster, &pod, "coredns-loop", "/spec");
    assert_eq!(spec["dnsPolicy"], "None");
    assert_eq!(spec["dnsConfig"], json!({"nameservers": ["192.0.2.53"]}));

    let text = repaired(&cluster, &kubelet(""), "kubelet-resolv-conf", KUBELET);
    assert_eq!(text, kubelet_yaml("resolvConf: /etc/kubernetes/resolv.conf\n"));

    let (name, value) = ("resolv-conf", "/etc/kubernetes/resolv.conf");
    for (case_name, spec, expected) in [
        ("cluster-api-args-as-map", "/spec/template/spec", json!({"max-pods": "77", name: value})),
        (
            "cluster-api-args-as-list",
            "/spec/kubeadmConfigSpec",
            json!([{"name": "max-pods", "value": "77"}, {"name": name, "value": value}]),
        ),
    ] {
        let case = cases("dns").into_iter().find(|case| case["name"] == case_name).unwrap();
        define_kind(&cluster, &case["object"]);
        let arguments = format!("{spec}/joinConfiguration/nodeRegistration/kubeletExtraArgs");
        assert_eq!(repaired(&cluster, &case["object"], "kubelet-resolv-conf", &arguments), expected);
    }
}

#[test]
fn the_kubelets_resolv_conf_follows_the_nodes() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    add_node(&cluster, "first", "Ubuntu 22.04.4 LTS");
    let _server = register(&cluster, json!({}), json!({"trustOsImage": true}));
    let repair =
        |resolv_conf_line| repaired(&cluster, &kubelet(resolv_conf_line), "kubelet-resolv-conf", KUBELET);

    assert_eq!(repair(""), kubelet_yaml(SYSTEMD_FILE));
    assert_eq!(repair("resolvConf: /run/systemd/resolve/stub-resolv.conf\n"), kubelet_yaml(SYSTEMD_FILE));

    add_node(&cluster, "second", "Red Hat Enterprise Linux 9.4 (Plow)");
    wait_for_preview(&cluster, &kubelet(SYSTEMD_FILE), KUBELET, |text| !text.contains("resolvConf"));
    assert_eq!(repair(SYSTEMD_FILE), kubelet_yaml(""));

    cluster
        .kubectl(&["annotate", "nodes", "--all", "wasmgate.dev/resolv-conf=/etc/upstream.conf"])
        .run()
        .success();
    wait_for_preview(&cluster, &kubelet(""), KUBELET, |text| text.contains("/etc/upstream.conf"));
    assert_eq!(repair(""), kubelet_yaml("resolvConf: /etc/upstream.conf\n"));
}

#[test]
fn every_placeholder_case_is_refused_or_admitted() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let _server = register(&cluster, json!({}), json!({}));
    let mut defined = Vec::new();
    for case in cases("placeholders") {
        let object = &case["object"];
        if case["api_server_alone"] == "needs-crd" && !defined.contains(&object["kind"]) {
            define_kind(&cluster, object);
            defined.push(object["kind"].clone());
        }
        if case["expect"] == "denied" {
            let texts =
                case["message_contains"].as_array().unwrap().iter().map(|text| text.as_str().unwrap());
            assert_refused(&cluster, object, &texts.chain(["cidr-placeholders"]).collect::<Vec<_>>());
        } else {
            let applied = cluster.apply(object, &[]).success();
            assert!(!applied.stderr.contains("cidr-placeholders"), "{applied}");
        }
    }
}

#[test]
fn an_update_is_refused_only_for_a_fault_that_it_brings_in() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let old_faults =
        [(cni("old", "${POD_CIDR}"), "cidr-placeholders"), (coredns("127.0.0.1"), "coredns-loop")];
    for (object, _) in &old_faults {
        cluster.apply(object, &[]).success();
    }
    let _server = register(&cluster, json!({}), json!({}));

    for (mut object, policy) in old_faults {
        object["metadata"]["labels"] = json!({"team": "network"});
        for flags in [DRY_RUN, &[]] {
            cluster.apply(&object, flags).success().says(&[&format!("Warning: {policy}")]);
        }
        let after = stored(&cluster, &object).unwrap();
        assert_eq!(after["metadata"]["labels"]["team"], "network");
        assert_eq!(after["data"], object["data"]);
    }

    assert_refused(&cluster, &cni("old", "${OTHER_CIDR}"), &["cidr-placeholders", "${OTHER_CIDR}"]);
    let expanded = cni("old", "10.244.0.0/16");
    assert_untouched(cluster.apply(&expanded, &[]), &expanded);
    assert_refused(&cluster, &cni("old", "${POD_CIDR}"), &["cidr-placeholders", "${POD_CIDR}"]);

    // With no upstreams there is no remedy to offer.
    assert_refused(&cluster, &coredns("127.0.0.53"), &["coredns-loop", "127.0.0.53", "upstreams"]);
    cluster.kubectl(&["delete", "configmap/coredns", "-n", "kube-system"]).run().success();
    assert_refused(&cluster, &coredns("127.0.0.1"), &["coredns-loop", "127.0.0.1", "upstreams"]);
}

#[test]
fn unregister_leaves_nothing() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let configurations = || cluster.kubectl(&["get", CONFIGURATIONS, "-o", "name"]).run().success().stdout;
    let unregister =
        || wasmgate(&["unregister"]).env("KUBECONFIG", cluster.kubeconfig("admin")).run().success();
    let server = register(&cluster, json!({}), json!({}));
    assert_eq!(configurations(), "mutatingwebhookconfiguration.admissionregistration.k8s.io/wasmgate\n");

    drop(server);
    let faulty = cni("pods", "${POD_CIDR}");
    cluster.apply(&faulty, &[]).exits(1).says(&["failed calling webhook"]);
    unregister();
    assert_eq!(configurations(), "");
    wait_until("writes work again", || cluster.apply(&faulty, &[]).code == 0);
    // With nothing to remove it still succeeds.
    unregister();
}
