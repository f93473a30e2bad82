//! `wasmgate doctor` at real API servers. The scenarios of a test share a control plane, and each leaves it healthy.

mod flags;
mod installation;
mod lockout;
mod node;
mod stand_in;
mod webhooks;
mod workloads;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Kubernetes, Output, Run, repo, scenarios, tool, wait_for, wasmgate};
use stand_in::StandIn;

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

#[test]
fn faults_of_webhooks_and_api_services_are_named() {
    let (cluster, server) = (&ControlPlane::start(Kubernetes::V1_34), &StandIn::start());
    scenarios![
        a_bare_cluster_has_no_faults(cluster),
        flags::a_cluster_is_chosen_as_in_kubectl(cluster),
        webhooks::healthy_ones_raise_no_alarm(cluster, server),
        a_missing_right_is_not_health(cluster),
        webhooks::broken_ones_are_named_and_fixed(cluster, server),
        an_unavailable_api_service_is_named(cluster),
    ];
}

#[test]
fn faults_of_dns_and_pods_are_named() {
    let (cluster, server) = (&ControlPlane::start(Kubernetes::V1_34), &StandIn::start());
    scenarios![
        workloads::dns_faults_are_named_and_fixed(cluster),
        workloads::not_every_warning_is_a_fault(cluster),
        workloads::stuck_pods_are_named(cluster, server),
    ];
}

#[test]
fn faults_of_wasmgate_itself_are_named() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    scenarios![
        installation::a_dead_webhook_is_named_before_any_write(cluster, "coredns-loop"),
        installation::a_dead_webhook_is_named_before_any_write(cluster, "kubelet-resolv-conf"),
        installation::a_dead_webhook_and_a_bad_policy_are_named(cluster),
        installation::an_install_that_does_not_run_is_named(cluster),
    ];
}

#[test]
fn an_old_cluster_is_examined_too() {
    // The only Service that is dialled here is an ExternalName for localhost.
    let cluster = &ControlPlane::start_with(Kubernetes::V1_21, &["--", "--enable-aggregator-routing=false"]);
    scenarios![
        a_bare_cluster_has_no_faults(cluster),
        webhooks::one_that_knows_only_the_old_ingress_is_fixed(cluster, &StandIn::start()),
        installation::a_dead_webhook_is_named_before_any_write(cluster, "cidr-placeholders"),
    ];
}

fn a_bare_cluster_has_no_faults(cluster: &ControlPlane) {
    assert_eq!(doctor(cluster, &[]).success().stdout, "no faults found\n");
}

/// While the healthy webhooks are registered.
fn a_missing_right_is_not_health(cluster: &ControlPlane) {
    let as_alice = || wasmgate(&["doctor"]).env("KUBECONFIG", cluster.kubeconfig("alice")).run();
    let text = as_alice().exits(2).stdout;
    for what in ["ValidatingWebhookConfigurations", "APIServices", "Corefiles", "stuck pods", "WasmPolicies"]
    {
        assert!(text.contains(&format!("not checked: {what}")), "{what}: {text}");
    }
    assert!(text.contains("User \"alice\" cannot list") && !text.contains("no faults"), "{text}");

    let manual = std::fs::read_to_string(repo("docs/reference/doctor.md")).unwrap();
    let role = manual.split("```").find_map(|block| block.strip_prefix("yaml\napiVersion")).unwrap();
    cluster.apply(format!("apiVersion{role}"), &[]).success();
    let kubectl = |line: &str| cluster.kubectl(&line.split(' ').collect::<Vec<_>>()).run().success();
    kubectl("create clusterrolebinding doctor --clusterrole wasmgate-doctor --user alice");
    let only_probes_are_left = |output: &Output| {
        output.stdout.contains("cannot create resource") && !output.stdout.contains("not checked: stuck")
    };
    let output = wait_for("the role applies", || Some(as_alice()).filter(only_probes_are_left)).exits(2);
    let reasons = output.stdout.lines().filter(|line| line.contains("forbidden"));
    assert!(reasons.into_iter().all(|line| line.contains("whether it answers")), "{output}");

    kubectl("create clusterrole probe --verb create,list,patch --resource *.*");
    kubectl("create clusterrolebinding probe --clusterrole probe --user alice");
    wait_for("the right to probe applies", || (as_alice().code == 0).then_some(()));
}

fn an_unavailable_api_service_is_named(cluster: &ControlPlane) {
    let spec = json!({"group": "metrics.k8s.io", "version": "v1beta1", "insecureSkipTLSVerify": true,
        "service": {"namespace": "kube-system", "name": "metrics-server"}, "groupPriorityMinimum": 100, "versionPriority": 1});
    let name = "v1beta1.metrics.k8s.io";
    cluster.create(
        "/apis/apiregistration.k8s.io/v1/apiservices",
        &json!({"metadata": {"name": name}, "spec": spec}),
    );
    let report = report_when(cluster, |report| report.to_string().contains("ServiceNotFound"));
    assert_eq!(faults(&report), [format!("api-service-unavailable {name}")]);
    paste(cluster, command_of(about(&report, name), 1)).success();
    doctor(cluster, &[]).success();
}

fn doctor(cluster: &ControlPlane, flags: &[&str]) -> Output {
    wasmgate(&["doctor"]).args(flags).env("KUBECONFIG", cluster.kubeconfig("admin")).run()
}

/// An API server starts to call a webhook a moment after it is stored. The exit status must fit the report.
fn report_when(cluster: &ControlPlane, is_settled: impl Fn(&Value) -> bool) -> Value {
    let mut tries = 0;
    wait_for("the report settles", || {
        let output = doctor(cluster, &["-o", "json"]);
        let report = output.json();
        tries += 1;
        if !is_settled(&report) {
            assert!(tries < 10, "the report does not settle: {output}");
            return None;
        }
        output.exits(if faults(&report).is_empty() { 0 } else { 1 });
        Some(report)
    })
}

fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

/// Each as `CAUSE NAME`, sorted.
fn faults(report: &Value) -> Vec<String> {
    let name =
        |it: &Value| it["object"]["name"].as_str().or(it["file"].as_str()).unwrap_or_default().to_owned();
    let faults = findings(report).iter().filter(|it| it["level"] == "fault");
    let mut faults: Vec<_> =
        faults.map(|it| format!("{} {}", it["cause"].as_str().unwrap(), name(it))).collect();
    faults.sort();
    faults
}

#[track_caller]
fn about<'a>(report: &'a Value, name: &str) -> &'a Value {
    let finding = findings(report).iter().find(|it| it["object"]["name"] == name || it["file"] == name);
    finding.unwrap_or_else(|| panic!("nothing about {name} in {report:#}"))
}

#[track_caller]
fn assert_says(value: &Value, texts: &[&str]) {
    let said = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for text in texts {
        assert!(said.contains(text), "no {text:?} in {value:#}");
    }
}

fn command_of(finding: &Value, step: usize) -> &str {
    finding["cure"][step]["command"].as_str().unwrap()
}

/// Runs a printed command in a shell, as its reader would.
fn paste(cluster: &ControlPlane, command: &str) -> Output {
    let mut shell = cluster.command_as("admin", Path::new("/bin/sh"), &["-c", command]);
    shell.env("PATH", tool("kubectl").parent().unwrap()).current_dir(cluster.folder()).run()
}
