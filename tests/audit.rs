//! `wasmgate audit` against real API servers. Each scenario has a namespace of its own.

mod fixing;
mod gaps;
mod judging;
mod leftovers;
mod paging;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Kubernetes, Output, Run, guests, scenarios, wasmgate};

const LOOPING: &str = ".:53 {\n    forward . 127.0.0.53\n}\n";

#[test]
fn stored_objects_are_judged() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    scenarios![
        judging::a_bare_cluster_is_fine(cluster),
        judging::faults_are_reported_and_nothing_is_written(cluster),
        judging::what_the_server_set_is_no_fault(cluster),
        judging::secrets_stay_secret(cluster),
        judging::policies_look_up_stored_objects(cluster),
        judging::wasm_policies_run_with_namespace_labels(cluster),
    ];
}

#[test]
fn stored_objects_are_repaired() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    scenarios![
        fixing::repairs_are_shown_and_then_applied(cluster),
        fixing::a_terminal_is_asked_and_a_conflict_overwrites_nothing(cluster),
        fixing::what_must_not_be_patched_is_not(cluster),
    ];
}

#[test]
fn nothing_is_left_out_silently() {
    // History is dropped each second, so that a continue token expires.
    let flags = ["--", "--etcd-compaction-interval=1s", "--watch-cache=false"];
    let cluster = &ControlPlane::start_with(Kubernetes::V1_34, &flags);
    scenarios![
        gaps::missing_rights_are_not_health(cluster),
        paging::each_object_is_seen_once_though_the_token_expires(cluster),
        paging::large_objects_shrink_the_page(cluster),
        gaps::a_failing_policy_is_not_health(cluster),
        gaps::a_failing_api_group_is_not_health(cluster),
    ];
}

#[test]
fn helm_releases_with_removed_apis_are_found_and_repaired() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    scenarios![
        leftovers::a_stuck_release_upgrades_after_the_fix(cluster, "helm", "secret"),
        leftovers::a_stuck_release_upgrades_after_the_fix(cluster, "helm3", "configmap"),
        leftovers::a_release_with_what_is_not_served_is_freed(cluster, "helm"),
        leftovers::a_release_with_what_is_not_served_is_freed(cluster, "helm3"),
        leftovers::bad_records_do_not_hide_the_others(cluster),
    ];
}

#[test]
fn on_an_old_cluster_only_what_was_written_in_an_old_version_is_a_finding() {
    let cluster = &ControlPlane::start(Kubernetes::V1_21);
    scenarios![
        judging::a_bare_cluster_is_fine(cluster),
        leftovers::a_last_applied_annotation_is_fixed_by_its_remedy(cluster),
        leftovers::an_upgrade_is_blocked_only_by_a_kind_that_has_no_successor(cluster),
        leftovers::a_release_that_still_works_is_left_to_helm(cluster),
    ];
}

#[test]
fn an_unreachable_cluster_is_not_checked() {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:0"}}]});
    std::fs::write(folder.path().join("config"), kubeconfig.to_string()).unwrap();
    let mut audit = wasmgate(&["audit", "-o", "json", "--kubeconfig", "config"]);
    let output = audit.current_dir(folder.path()).run().exits(2);
    assert_lines(&output, &["not-checked the cluster: cannot reach the API server"]);
    let table = wasmgate(&["audit"]).run().exits(2).stdout;
    assert!(table.contains("not checked") && table.contains("found no cluster"), "{table}");
    wasmgate(&["audit", "-n", "a/b"]).run().exits(2).says(&["lower-case letters"]);
}

fn audit_as(cluster: &ControlPlane, user: &str, args: &[&str]) -> Command {
    let mut command = cluster.command_as(user, env!("CARGO_BIN_EXE_wasmgate").as_ref(), &["audit"]);
    command.args(args).current_dir(cluster.folder());
    command
}

/// A JSON report on one namespace.
fn audit(cluster: &ControlPlane, namespace: &str, flags: &[&str]) -> Output {
    audit_as(cluster, "admin", &["-o", "json", "-n", namespace]).args(flags).run()
}

/// Writes a config, whose policies may use `echo.wasm` and `looping.wasm`, and returns the flag for it.
fn config(cluster: &ControlPlane, policies: Value) -> &'static str {
    let write = |name: &str, bytes: Vec<u8>| std::fs::write(cluster.folder().join(name), bytes).unwrap();
    write("echo.wasm", guests::echo());
    write("looping.wasm", guests::looping());
    write("audit.yaml", json!({"policies": policies}).to_string().into());
    "--config=audit.yaml"
}

fn dns_policy(mode: &str) -> Value {
    json!({"name": "dns", "module": "builtin:coredns-loop", "mode": mode, "settings": {"upstreams": ["192.0.2.53"]}})
}

fn create_namespace(cluster: &ControlPlane, name: &str) {
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": {"purpose": name}}}));
}

fn create_config_map(cluster: &ControlPlane, namespace: &str, name: &str, data: Value) -> Value {
    let collection = format!("/api/v1/namespaces/{namespace}/configmaps");
    cluster.create(&collection, &json!({"metadata": {"name": name}, "data": data}))
}

/// Asserts the findings in order. Each reads `LEVEL KIND NAME POLICY MESSAGE REMEDY`, and must hold the
/// parts of its pattern, between which `*` stands.
#[track_caller]
fn assert_lines(output: &Output, patterns: &[&str]) {
    let report = output.json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), patterns.len(), "{output}");
    for (finding, pattern) in findings.iter().zip(patterns) {
        let fields = ["/level", "/object/kind", "/object/name", "/policy", "/message", "/cure"];
        let line =
            fields.iter().filter_map(|field| finding.pointer(field)?.as_str()).collect::<Vec<_>>().join(" ");
        let rest = pattern.split('*').try_fold(line.as_str(), |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some(), "{line:?} does not match {pattern:?} in {output}");
    }
}

/// Each as `NAME RESULT`.
fn repairs(output: &Output) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |repair: &Value| text(&repair["object"]["name"]) + " " + &text(&repair["result"]);
    output.json()["repairs"].as_array().unwrap().iter().map(line).collect()
}
