use std::io::Write;

use serde_json::{Value, json};

use super::{
    LOOPING, assert_lines, audit, audit_as, config, create_config_map, create_namespace, dns_policy, repairs,
};
use crate::support::guests::{self, addition, echo_policy, rules};
use crate::support::{ControlPlane, Output, Process, Run, wait_until};

fn corefile(cluster: &ControlPlane, namespace: &str, name: &str) -> Value {
    cluster.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).unwrap()["data"]["Corefile"]
        .take()
}

pub fn repairs_are_shown_and_then_applied(cluster: &ControlPlane) {
    create_namespace(cluster, "fix");
    create_config_map(cluster, "fix", "coredns", json!({"Corefile": LOOPING}));

    let monitored =
        audit(cluster, "fix", &[config(cluster, json!([dns_policy("monitor")])), "--fix"]).success();
    assert_lines(&monitored, &["warning*in monitor mode; would have changed"]);
    let config = config(cluster, json!([dns_policy("enforce")]));
    let dry_run = audit(cluster, "fix", &[config, "--fix", "--dry-run"]).exits(1);
    assert_eq!(repairs(&dry_run), ["coredns would-repair"]);
    assert_eq!(corefile(cluster, "fix", "coredns"), LOOPING);

    let table = audit_as(cluster, "admin", &["-n", "fix", config, "--fix"]).run().success().stdout;
    let places = ["-     forward . 127.0.0.53", "+     forward . 192.0.2.53", "\nrepaired"]
        .map(|text| table.find(text));
    assert!(places[0].is_some() && places.is_sorted(), "{table}");
    assert_eq!(corefile(cluster, "fix", "coredns"), LOOPING.replace("127.0.0.53", "192.0.2.53"));
    assert_lines(&audit(cluster, "fix", &[config]).success(), &[]);
}

pub fn a_terminal_is_asked_and_a_conflict_overwrites_nothing(cluster: &ControlPlane) {
    create_namespace(cluster, "ask");
    for name in ["deleted", "emptied", "labelled", "untouched"] {
        create_config_map(cluster, "ask", name, json!({"Corefile": LOOPING}));
    }
    let config = config(cluster, json!([dns_policy("enforce")]));
    let declined = answer(cluster, config, "\n", || {});
    assert!(declined.stdout.contains("nothing was changed"), "{declined}");
    assert_eq!(corefile(cluster, "ask", "untouched"), LOOPING);

    let output = answer(cluster, config, "y\n", || {
        let path = |name| format!("/api/v1/namespaces/ask/configmaps/{name}");
        cluster.send("DELETE", &path("deleted"), &json!({}));
        cluster.send("PATCH", &path("emptied"), &json!({"data": null}));
        cluster.send("PATCH", &path("labelled"), &json!({"metadata": {"labels": {"a": "b"}}}));
    });
    assert_eq!(output.stdout.matches("it changed after it was read").count(), 3, "{output}");
    assert_eq!(corefile(cluster, "ask", "emptied"), Value::Null);
    assert_eq!(corefile(cluster, "ask", "labelled"), LOOPING);
    assert_ne!(corefile(cluster, "ask", "untouched"), LOOPING);
}

/// Runs `--fix` on a terminal, which util-linux's `script` provides.
fn answer(cluster: &ControlPlane, config: &str, keys: &str, meanwhile: impl Fn()) -> Output {
    let line = format!(r#""$WASMGATE" audit -n ask --fix {config}"#);
    let mut script = cluster.command_as("admin", "script".as_ref(), &["-qec", &line, "/dev/null"]);
    let (terminal, mut keyboard) = std::io::pipe().unwrap();
    script.env("WASMGATE", env!("CARGO_BIN_EXE_wasmgate")).env("SHELL", "/bin/sh");
    let mut process = Process::spawn(script.current_dir(cluster.folder()).stdin(terminal));
    wait_until("it asks", || {
        process.stdout().contains("Apply the 4 repairs shown above?") || !process.is_running()
    });
    meanwhile();
    keyboard.write_all(keys.as_bytes()).unwrap();
    process.wait().exits(1)
}

pub fn what_must_not_be_patched_is_not(cluster: &ControlPlane) {
    create_namespace(cluster, "frozen");
    let pod = guests::pod("alone", "frozen");
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod["spec"]});
    let workload = json!({"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template}});
    let deployment = cluster.create("/apis/apps/v1/namespaces/frozen/deployments", &workload);
    let mut owned = workload;
    owned["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web",
        "uid": deployment["metadata"]["uid"], "controller": true}]);
    let replica_set = cluster.create("/apis/apps/v1/namespaces/frozen/replicasets", &owned);
    let pod = cluster.create("/api/v1/namespaces/frozen/pods", &pod);
    let config_map = create_config_map(cluster, "frozen", "list", json!({}));

    let on = |group, resource| json!({"rules": rules(group, resource)});
    let append =
        json!({"patch": [{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/again"}]});
    let no_finalizers = json!({"rules": rules("", "configmaps"),
        "matchConditions": [{"name": "first", "expression": "!has(object.metadata.finalizers)"}]});
    let policies = json!([
        echo_policy("pods", addition("/spec/containers/0/image", json!("other")), on("", "pods")),
        echo_policy("templates", addition("/spec/template/spec/hostname", json!("h")), on("apps", "*")),
        echo_policy("start", addition("/metadata/finalizers", json!([])), no_finalizers),
        echo_policy("append", append, on("", "configmaps")),
    ]);
    let output = audit(cluster, "frozen", &[config(cluster, policies), "--fix"]).exits(1);
    assert_lines(
        &output,
        &[
            "changed ConfigMap list start",
            "changed ConfigMap list append*do not accept their own result",
            "changed Pod alone*create it again: a Pod's spec is fixed",
            "changed Deployment web",
            "warning ReplicaSet web*fix its owner, the Deployment web",
        ],
    );
    assert_eq!(repairs(&output), ["web repaired"]);
    assert_eq!(cluster.get("/api/v1/namespaces/frozen/configmaps/list"), Some(config_map));
    assert_eq!(cluster.get("/api/v1/namespaces/frozen/pods/alone"), Some(pod));
    assert_eq!(cluster.get("/apis/apps/v1/namespaces/frozen/replicasets/web"), Some(replica_set));
    let repaired = cluster.get("/apis/apps/v1/namespaces/frozen/deployments/web").unwrap();
    assert_eq!(repaired["spec"]["template"]["spec"]["hostname"], "h");
}
