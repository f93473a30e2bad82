//! DNS and CIDR faults. The tests write the statuses and events that a kubelet would.

use serde_json::{Value, json};

use super::stand_in::StandIn;
use super::{about, assert_says, command_of, doctor, faults, findings, node, paste};
use crate::support::ControlPlane;

const SYSTEM: &str = "/api/v1/namespaces/kube-system";
const KUBELET: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";

fn corefile(target: &str) -> Value {
    json!({"Corefile": format!("# it's $HOME\n.:53 {{\n    kubernetes cluster.local\n    forward . {target}\n    loop\n}}\n")})
}

fn store(cluster: &ControlPlane, name: &str, data: Value) {
    let path = format!("{SYSTEM}/configmaps");
    cluster.send("DELETE", &format!("{path}/{name}"), &json!({}));
    cluster.create(&path, &json!({"metadata": {"name": name}, "data": data}));
}

fn broken(cluster: &ControlPlane, flags: &[&str]) -> Value {
    doctor(cluster, &[&["-o", "json"], flags].concat()).exits(1).json()
}

pub fn dns_faults_are_named_and_fixed(cluster: &ControlPlane) {
    let kubelet = |path: &str| json!({"kubelet": format!("{KUBELET}resolvConf: \"{path}\"\n")});
    let dns = json!({"metadata": {"name": "kube-dns"}, "spec": {"clusterIP": "10.96.0.10", "ports": [{"port": 53}]}});
    cluster.create(&format!("{SYSTEM}/services"), &dns);
    store(cluster, "coredns", json!({"Corefile": ".:53 {\n    forward . 127.0.0.1\n"}));
    store(cluster, "kubelet-config", json!({"kubelet": format!("{KUBELET}resolvConf: [\n")}));
    let unread = doctor(cluster, &["-o", "json"]).exits(2).json();
    assert_eq!(unread["summary"], json!({"faults": 0, "notChecked": 2, "notes": 0}));

    store(cluster, "coredns", corefile("10.96.0.10"));
    store(cluster, "kubelet-config", kubelet(""));
    let both = ["coredns-loop coredns", "kubelet-resolv-conf kubelet-config"];
    let report = broken(cluster, &[]);
    assert_eq!(faults(&report), both);
    assert_says(about(&report, "coredns"), &["10.96.0.10", "upstreams"]);

    store(cluster, "kubelet-config", kubelet("/run/systemd/resolve/stub-resolv.conf"));
    let config = cluster.folder().join("doctor.yaml");
    let policy = json!({"name": "dns", "module": "builtin:coredns-loop", "mode": "monitor", "settings": {"upstreams": ["192.0.2.53"]}});
    std::fs::write(&config, json!({"policies": [policy]}).to_string()).unwrap();
    let report = broken(cluster, &["--config", config.to_str().unwrap()]);
    assert_eq!(faults(&report), both);
    for name in ["coredns", "kubelet-config"] {
        paste(cluster, command_of(about(&report, name), 0)).success();
    }
    assert_eq!(cluster.get(&format!("{SYSTEM}/configmaps/coredns")).unwrap()["data"], corefile("192.0.2.53"));
    store(cluster, "coredns", corefile("/etc/resolv.conf"));
    assert_eq!(doctor(cluster, &[]).success().stdout, "no faults found\n");

    // What `doctor --node` prints about a node makes the same two ConfigMaps faulty.
    cluster.create("/api/v1/nodes", &json!({"metadata": {"name": "worker-1"}}));
    let host = node::with_only_a_local_resolver().examine(1);
    paste(cluster, host["node"]["annotate"].as_str().unwrap()).success();
    assert_eq!(faults(&broken(cluster, &[])), both);
    cluster.send("DELETE", "/api/v1/nodes/worker-1", &json!({}));
}

/// It leaves the cluster's own two ConfigMaps healthy.
pub fn not_every_warning_is_a_fault(cluster: &ControlPlane) {
    let systemd = "/run/systemd/resolve/resolv.conf";
    let levels = |code, settings: Value| {
        let config = cluster.folder().join("doctor.yaml");
        let policy = |(name, settings)| json!({"name": name, "module": format!("builtin:{name}"), "settings": settings});
        let policies: Vec<_> = settings.as_object().unwrap().iter().map(policy).collect();
        std::fs::write(&config, json!({"policies": policies}).to_string()).unwrap();
        let report =
            doctor(cluster, &["-o", "json", "--config", config.to_str().unwrap()]).exits(code).json();
        findings(&report).iter().map(|it| it["level"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    store(cluster, "coredns", corefile(systemd));
    store(cluster, "kubelet-config", json!({"kubelet": KUBELET}));
    let settings =
        json!({"coredns-loop": {"upstreams": ["10.96.0.10"]}, "kubelet-resolv-conf": {"path": systemd}});
    assert_eq!(levels(0, settings), ["note"; 3]);

    store(cluster, "coredns", json!({"Corefile": format!(".:53 {{\n{}}}\n", "a\n".repeat(300_000))}));
    let settings = json!({"kubelet-resolv-conf": {"path": "/run/NetworkManager/no-stub-resolv.conf"}});
    assert_eq!(levels(1, settings), ["fault", "not-checked"]);
    store(cluster, "coredns", corefile("/etc/resolv.conf"));
}

pub fn stuck_pods_are_named(cluster: &ControlPlane, server: &StandIn) {
    let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": server.port}}});
    cluster.create("/api/v1/nodes", &json!({"metadata": {"name": "worker-2"}, "status": status}));
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "shop"}}));
    let pod = |namespace: &str, name: &str, command: &[&str], status: Value| {
        let pods = format!("/api/v1/namespaces/{namespace}/pods");
        let labels = json!({"k8s-app": name});
        let volumes = json!([{"name": "config", "configMap": {"name": "cni"}}]);
        let spec = json!({"nodeName": "worker-2", "volumes": volumes, "containers": [{"name": "main", "image": "none", "command": command}]});
        cluster.create(&pods, &json!({"metadata": {"name": name, "labels": labels}, "spec": spec}));
        let (code, pod) = cluster.send("PATCH", &format!("{pods}/{name}/status"), &json!({"status": status}));
        assert_eq!(code, 200, "{pod}");
        pod
    };
    let event = |pod: &Value, cause: &str| {
        let own = &pod["metadata"];
        let event = json!({"metadata": {"generateName": "event-"}, "type": "Warning", "reason": "FailedCreatePodSandBox",
            "involvedObject": {"kind": "Pod", "namespace": own["namespace"], "name": own["name"], "uid": own["uid"]},
            "message": format!("Failed to create pod sandbox: {cause}")});
        cluster.create(&format!("/api/v1/namespaces/{}/events", own["namespace"].as_str().unwrap()), &event);
    };
    let invalid = "plugin type=\"bridge\" failed (add): invalid CIDR address: ${POD_CIDR}";
    let crashing = |message: &str| {
        json!({"phase": "Running", "podIP": "192.0.2.9", "containerStatuses": [{"name": "main", "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1, "message": message}}}]})
    };

    let running = json!({"phase": "Running", "podIP": "192.0.2.8", "conditions": [{"type": "Ready", "status": "True"}]});
    event(&pod("default", "recovered", &[], running), invalid);
    event(&pod("default", "unscheduled", &[], json!({})), "no space left on device");
    event(
        &json!({"metadata": {"namespace": "default", "name": "unscheduled", "uid": "an-earlier-pod"}}),
        invalid,
    );
    pod("default", "buggy", &[], crashing("segmentation fault"));
    store(
        cluster,
        "cni",
        json!({"10-bridge.conf": r#"{"cniVersion": "0.4.0", "ipam": {"subnet": "${POD_CIDR}"}}"#}),
    );
    assert!(doctor(cluster, &[]).success().stdout.ends_with("no faults found, 1 note\n"));

    event(&pod("shop", "web-1", &[], json!({})), invalid);
    event(&pod("shop", "web-2", &[], json!({})), invalid);
    event(
        &pod("default", "sandbox", &[], json!({})),
        "open /run/systemd/resolve/resolv.conf: no such file or directory",
    );
    pod(
        "default",
        "flannel",
        &[],
        crashing("starting\nerror parsing subnet: invalid CIDR address: 10.244.0.0"),
    );
    pod("default", "proxy", &["kube-proxy", "--cluster-cidr=${CLUSTER_CIDR}"], crashing(""));
    pod("kube-system", "kube-dns", &[], crashing(""));
    let mut restarted = crashing("[FATAL] plugin/loop: Loop detected");
    restarted["containerStatuses"][0]["state"] = json!({"running": {}});
    pod("default", "dns", &[], restarted);
    pod("default", "netip", &[], crashing("netip.ParsePrefix(\"10.1.0.0\"): no '/'"));
    event(&pod("default", "sandbox-2", &[], json!({})), "open /etc/pod-dns: no such file or directory");
    pod("kube-system", "installer", &[], crashing(""));
    let report = broken(cluster, &[]);
    let expected = [
        "coredns-loop dns",
        "coredns-loop kube-dns",
        "invalid-cidr flannel",
        "invalid-cidr installer",
        "invalid-cidr netip",
        "invalid-cidr proxy",
        "invalid-cidr web-1",
        "kubelet-resolv-conf sandbox",
    ];
    assert_eq!(faults(&report), expected);
    assert_says(
        about(&report, "web-1"),
        &["${POD_CIDR}", "shop/web-2", "worker-2", "ConfigMap kube-system/cni", "doctor --node"],
    );
    assert_says(about(&report, "kube-dns"), &["Loop (127.0.0.1:40000 -> :53)"]);
    assert_eq!(faults(&broken(cluster, &["-n", "shop"])), [1, 3, 6].map(|index| expected[index]));
    assert_says(about(&report, "installer"), &["${POD_CIDR}", "edit configmap/cni"]);
    assert_says(about(&report, "sandbox"), &["default/sandbox-2"]);
    assert_eq!(faults(&broken(cluster, &["-n", "shop", "-A"])), expected);
    for namespace in ["shop", "default", "kube-system"] {
        cluster.send(
            "DELETE",
            &format!("/api/v1/namespaces/{namespace}/pods"),
            &json!({"gracePeriodSeconds": 0}),
        );
    }
    cluster.send("DELETE", &format!("{SYSTEM}/configmaps/cni"), &json!({}));
    assert!(doctor(cluster, &["-n", "typo"]).exits(2).stdout.contains("there is no namespace typo"));
}
