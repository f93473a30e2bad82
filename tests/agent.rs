//! The node agent, with the rights that the chart gives it. `make test-node` runs it in a pod.

use serde_json::{Value, json};

use crate::chart::{NAMESPACE, install};
use crate::files::Folder;
use crate::support::{ControlPlane, Kubernetes, Output, Process, Run, scenarios, wait_until};

const STUB: &str = "nameserver 127.0.0.53\n";
const SYSTEMD: &str = "host/run/systemd/resolve/resolv.conf";
const COREFILE: &str = "/api/v1/namespaces/kube-system/configmaps/coredns";

#[test]
fn agents_publish_only_their_own_nodes_facts_and_the_policies_use_what_all_agree_on() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    install(cluster, "helm", &["--set", "agent.enabled=true"]);
    ["a", "b"].into_iter().for_each(|node| add_node(cluster, node));
    scenarios![
        an_agent_can_write_nothing_else(cluster),
        audit_repairs_the_loop_once_the_nodes_agree(cluster)
    ];
}

/// The kubeconfig of that name then has the token of an agent's pod there.
fn add_node(cluster: &ControlPlane, node: &str) {
    cluster.create("/api/v1/nodes", &json!({"metadata": {"name": node, "annotations": {"other": "kept"}}}));
    let spec = json!({"nodeName": node, "serviceAccountName": "wasmgate-agent", "containers": [{"name": "a", "image": "a"}]});
    cluster.create(
        &format!("/api/v1/namespaces/{NAMESPACE}/pods"),
        &json!({"metadata": {"name": node}, "spec": spec}),
    );
    let request = [
        "-n",
        NAMESPACE,
        "create",
        "token",
        "wasmgate-agent",
        "--bound-object-kind=Pod",
        "--bound-object-name",
        node,
    ];
    let token = cluster.kubectl(&request).run().success().stdout;
    std::fs::copy(cluster.kubeconfig("admin"), cluster.kubeconfig(node)).unwrap();
    cluster
        .kubectl_as(node, &["config", "set-credentials", "admin", "--token", token.trim()])
        .run()
        .success();
}

fn patch_as_a(cluster: &ControlPlane, node: &str, patch: &Value) -> Output {
    let flags = ["--server-side", "--dry-run=server", "--force-conflicts", "-f", "-"];
    let mut object = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}});
    json_patch::merge(&mut object, patch);
    cluster.kubectl_as("a", &["apply", "--field-manager=test"]).args(flags).run_with_stdin(object.to_string())
}

fn an_agent_can_write_nothing_else(cluster: &ControlPlane) {
    let annotate = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let fact = annotate("wasmgate.dev/agent-upstreams", "192.0.2.66");
    wait_until("the policy is in force", || {
        patch_as_a(cluster, "b", &fact).stderr.contains("only the Node that it runs on")
    });
    patch_as_a(cluster, "a", &fact).success();
    for patch in [
        annotate("wasmgate.dev/resolv-conf", "none"),
        annotate("other", "changed"),
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"spec": {"unschedulable": true}}),
    ] {
        patch_as_a(cluster, "a", &patch).exits(1).says(&["only its own annotations"]);
    }
}

fn audit_repairs_the_loop_once_the_nodes_agree(cluster: &ControlPlane) {
    let corefile = json!({"Corefile": ".:53 {\n    forward . /etc/resolv.conf\n}\n"});
    cluster.create(
        COREFILE.trim_end_matches("/coredns"),
        &json!({"metadata": {"name": "coredns"}, "data": corefile}),
    );
    cluster.apply(include_str!("node/coredns.yaml").split("---").next().unwrap(), &[]).success();
    let audit = || {
        let args = ["audit", "-n", "kube-system", "--fix", "--yes"];
        cluster.command_as("admin", env!("CARGO_BIN_EXE_wasmgate").as_ref(), &args).run().stdout
    };
    let publishes = |node: &str, upstreams: &str| {
        let annotations =
            || cluster.get(&format!("/api/v1/nodes/{node}")).unwrap()["metadata"]["annotations"].take();
        wait_until("the agent has published", || annotations()["wasmgate.dev/agent-upstreams"] == upstreams);
    };
    let start = |node: &str, real: &str| {
        let host = Folder::of(&[
            ("host/etc/resolv.conf", STUB),
            ("pod", STUB),
            (SYSTEMD, &format!("nameserver {real}\n")),
        ]);
        let args = ["agent", "--node-name", node, "--root=host", "--pod-resolv-conf=pod"];
        let agent = Process::spawn(
            cluster.command_as(node, env!("CARGO_BIN_EXE_wasmgate").as_ref(), &args).current_dir(&host.0),
        );
        publishes(node, real);
        (agent, host)
    };

    let _a = start("a", "192.0.2.53");
    assert!(audit().contains("some nodes' agents have not reported"));
    let (_b, host) = start("b", "192.0.2.66");
    assert!(audit().contains("no DNS server in common"));
    assert_eq!(cluster.get(COREFILE).unwrap()["data"], corefile);

    std::fs::write(host.0.path().join(SYSTEMD), "nameserver 192.0.2.66\nnameserver 192.0.2.53\n").unwrap();
    publishes("b", "192.0.2.66,192.0.2.53");
    let report = audit();
    assert!(report.contains("-n kube-system rollout restart deployment/coredns"), "{report}");
    assert_eq!(cluster.get(COREFILE).unwrap()["data"]["Corefile"], ".:53 {\n    forward . 192.0.2.53\n}\n");
}
