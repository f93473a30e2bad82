//! Where Corefiles live, and the CoreDNS Pod.

use wasmgate_sdk::testing::Case;
use wasmgate_sdk::{Value, json};

use crate::samples::outcome;
use crate::{STOCK, UPSTREAMS, config_map, corefile, evaluate, with_upstreams};

const LOOPING: &str = ".:53 {\n forward . 127.0.0.1\n}\n";

fn data_after(object: Value) -> Value {
    evaluate(with_upstreams(Case::create(object))).object["data"].take()
}

fn named(name: &str, data: Value) -> Value {
    let mut object = config_map(data);
    object["metadata"]["name"] = json!(name);
    object
}

#[test]
fn an_imported_key_is_repaired_where_it_stands() {
    for (main, key, text) in [
        (". {\n import /etc/coredns/out.conf\n}", "out.conf", "forward . 127.0.0.1"),
        (". {\n import custom/*.override\n}", "a.override", "forward . 127.0.0.1\n"),
        ("import *", "main.server", LOOPING),
        ("import lib\n. {\n import out\n}", "lib", "(out) {\n forward . 127.0.0.1\n}"),
    ] {
        let repaired = json!({"Corefile": main, key: text.replace("127.0.0.1", UPSTREAMS)});
        assert_eq!(data_after(config_map(json!({"Corefile": main, key: text}))), repaired);
    }
}

#[test]
fn keys_that_nothing_imports_are_left_alone() {
    let data =
        json!({"Corefile": "import /other/*\n. {\n log\n}", "Corefile-backup": LOOPING, "a.server": LOOPING});
    assert_eq!(data_after(config_map(data.clone())), data);
    assert_eq!(data_after(named("nginx", json!({"a.server": LOOPING}))), json!({"a.server": LOOPING}));
}

#[test]
fn coredns_custom_is_read_as_the_main_corefile_imports_it() {
    let custom = |data| evaluate(with_upstreams(Case::create(named("coredns-custom", data))));
    let verdict = custom(json!({"out.override": "forward . 10.96.0.10\n", "log.override": "log"}));
    assert_eq!(verdict.object["data"]["out.override"], format!("forward . {UPSTREAMS}\n"));
    let verdict = custom(json!({"corp.server": "corp.test:53 {\n forward . 127.0.0.1\n}"}));
    assert_eq!(verdict.denials[0].path, r#"data["corp.server"]"#);
    assert!(custom(json!({"a.server": "corp.test:54 {\n forward . 127.0.0.1\n}"})).is_silent());
    let across = json!({"a.override": "forward . 127.0.0.1:54", "b.server": ".:54 {\n forward . ::1\n}"});
    assert_eq!(custom(across).object["data"]["b.server"], format!(".:54 {{\n forward . {UPSTREAMS}\n}}"));
}

#[test]
fn the_cluster_dns_address_is_self_only_behind_that_service() {
    let helm = json!({"k8s-app": "coredns", "kubernetes.io/cluster-service": "true"});
    for (metadata, expected) in [
        (json!({"name": "coredns"}), "mutated"),
        (json!({"name": "dns-default", "namespace": "openshift-dns"}), "mutated"),
        (json!({"name": "dns", "namespace": "infra", "labels": {"k8s-app": "kube-dns"}}), "mutated"),
        (json!({"name": "my-coredns", "namespace": "kube-system", "labels": helm}), "mutated"),
        (json!({"name": "my-coredns", "namespace": "apps", "labels": helm}), "unchanged"),
        (json!({"name": "coredns", "namespace": "default"}), "unchanged"),
        (json!({"name": "edge", "namespace": "kube-system"}), "unchanged"),
    ] {
        let mut object = config_map(json!({"Corefile": ". {\n forward . 10.96.0.10\n}"}));
        object["metadata"] = metadata.clone();
        assert_eq!(outcome(&evaluate(with_upstreams(Case::create(object)))), expected, "{metadata}");
    }
}

#[test]
fn node_files_are_repaired_only_if_they_are_corefiles() {
    let file =
        |name: &str, text| json!({"kind": "NodeFile", "metadata": {"name": name}, "data": {name: text}});
    for name in ["Corefile", "dns.conf"] {
        assert_eq!(data_after(file(name, LOOPING))[name], LOOPING.replace("127.0.0.1", UPSTREAMS));
    }
    let cni = file("10-net.conf", "{\n \"type\": \"bridge\"\n}");
    assert!(evaluate(with_upstreams(Case::create(cni))).is_silent());
}

#[test]
fn an_immutable_config_map_is_edited_only_where_the_api_server_accepts_it() {
    let mut manifest = config_map(json!({"Corefile": LOOPING}));
    manifest["immutable"] = json!(true);
    let update = |stored: &Value| evaluate(with_upstreams(Case::update(stored.clone(), manifest.clone())));
    assert_eq!(outcome(&update(&manifest)), "warned");
    let stored = evaluate(with_upstreams(Case::create(manifest.clone()))).object;
    assert_ne!(stored, manifest);
    assert_eq!(update(&stored).object, stored);
}

#[test]
fn a_node_path_in_the_pod_gets_a_warning() {
    let verdict = evaluate(crate::create(". {\n forward . /run/systemd/resolve/resolv.conf\n}"));
    assert_eq!(outcome(&verdict), "warned");
}

fn pod(spec: Value) -> Value {
    json!({"kind": "Pod", "metadata": {"namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}}, "spec": spec})
}

fn curing(case: Case) -> Case {
    let upstreams =
        ["tls://192.0.2.1", "192.0.2.2:54", "192.0.2.3:53", "2001:db8::4", "192.0.2.5", "192.0.2.6"];
    case.settings(json!({"curePod": true, "nodeResolvConfLoops": true, "upstreams": upstreams}))
}

#[test]
fn the_pod_gets_three_plain_servers_and_the_stock_corefile_stays() {
    let verdict = evaluate(curing(Case::create(pod(json!({"dnsPolicy": "Default"})))));
    let servers = ["192.0.2.3", "2001:db8::4", "192.0.2.5"];
    assert_eq!(verdict.object["spec"], json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": servers}}));
    assert!(evaluate(curing(Case::create(verdict.object))).is_silent());
    assert_eq!(corefile(&evaluate(curing(crate::create(STOCK)))), STOCK);
}

#[test]
fn the_pods_own_dns_config_is_kept() {
    let config = |servers: &[&str]| json!({"nameservers": servers, "searches": ["corp.test"]});
    let spec = json!({"hostNetwork": true, "dnsConfig": config(&["127.0.0.53", "192.0.2.9", "192.0.2.3"])});
    let verdict = evaluate(curing(Case::create(pod(spec))));
    assert_eq!(verdict.object["spec"]["dnsConfig"], config(&["192.0.2.9", "192.0.2.3", "2001:db8::4"]));
}

#[test]
fn other_pods_and_updates_are_left_alone() {
    let coredns = pod(json!({"dnsPolicy": "Default"}));
    assert!(evaluate(with_upstreams(Case::create(coredns.clone()))).is_silent());
    assert!(evaluate(curing(Case::update(coredns.clone(), coredns.clone()))).is_silent());
    for (part, key, value) in [
        ("metadata", "namespace", json!("apps")),
        ("metadata", "labels", json!({"k8s-app": "node-local-dns"})),
        ("metadata", "annotations", json!({"kubernetes.io/config.mirror": "1"})),
        ("spec", "dnsPolicy", json!("ClusterFirst")),
    ] {
        let mut other = coredns.clone();
        other[part][key] = value;
        assert!(evaluate(curing(Case::create(other))).is_silent(), "{key}");
    }
}
