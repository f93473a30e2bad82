//! `check` and `fix` against real API servers and the OpenAPI documents that they publish.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::files::{Folder, GOOD, NEW, OLD, REFUSED};
use crate::support::{ControlPlane, Kubernetes, Output, Run, wait_until, wasmgate};

const POD: &str = include_str!("fixtures/files/new-pod.yaml");
const CRD: &str = include_str!("fixtures/files/widgets.yaml");
const WIDGET: &str = "\
apiVersion: example.com/v1
kind: Widget
metadata: {name: a, labels: {any: key}}
spec:
  port: 50%
  free: {deep: [{x: 1}]}
  parts: {wheel: {size: 1}}
  embedded: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {any: thing}}
";
const REVISION: &str = "apiVersion: apps/v1\nkind: ControllerRevision\nmetadata: {name: a}\nrevision: 1\ndata: {any: {thing: 1}}\n";
const CHECK: [&str; 5] = ["check", "-f", "-", "-o", "json"];
const DROP: [&str; 4] = ["fix", "-f", "-", "--drop-unknown"];

fn against(cluster: &ControlPlane, user: &str, args: &[&str], text: &str) -> Output {
    let mut command = cluster.command_as(user, Path::new(env!("CARGO_BIN_EXE_wasmgate")), args);
    command.arg("--against-cluster").run_with_stdin(text)
}

fn with_saved(path: &Path, args: &[&str], text: &str) -> Output {
    wasmgate(args).arg("--openapi").arg(path).run_with_stdin(text)
}

fn save(cluster: &ControlPlane, url: &str, file: &Path) {
    std::fs::write(file, cluster.kubectl(&["get", "--raw", url]).run().success().stdout).unwrap();
}

/// One member of each finding of that level.
fn each(output: &Output, level: &str, key: &str) -> Vec<Value> {
    let report = output.json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["level"] == level).map(|finding| finding[key].clone()).collect()
}

#[track_caller]
fn tells(output: Output, code: i32, text: &str) {
    assert!(output.exits(code).stdout.contains(text), "no {text:?}");
}

#[test]
fn a_pod_of_1_34_is_reported_against_1_21_and_applies_after_the_drop() {
    let cluster = ControlPlane::start(Kubernetes::V1_21);
    let admin = |args: &[&str], text: &str| against(&cluster, "admin", args, text);
    cluster.kubectl(&["create", "serviceaccount", "shop"]).run().success();
    cluster.apply(POD, &[]).exits(1).says(&["unknown field"]);

    let newer: Vec<_> =
        (1..).zip(POD.lines()).filter(|(_, line)| line.ends_with("# newer")).map(|it| it.0).collect();
    let report = admin(&CHECK, POD).exits(1);
    assert_eq!(each(&report, "refused", "line"), newer);
    assert_eq!(
        each(&report, "refused", "message")[0],
        "unknown-field: spec.os: Kubernetes 1.21 has no such field"
    );
    assert_eq!(admin(&DROP[..3], POD).exits(1).stdout, POD);

    let fixed =
        admin(&DROP, POD).success().says(&["spec.os: dropped", "no longer a sidecar", "gone too"]).stdout;
    for kept in ["# Every line", "    runAsUser: 1000   # stays\n", "      image: 'shop:1'\n"] {
        assert!(fixed.contains(kept), "{fixed}");
    }
    let stored = cluster.apply(&fixed, &[]).success().json();
    assert_eq!(stored["spec"]["containers"][0]["readinessProbe"]["httpGet"]["port"], "http");
    admin(&CHECK, &fixed).success();

    let slip = POD.replace("runAsUser", "runasUser");
    assert_eq!(admin(&DROP, &slip).exits(1).says(&["not dropped", "did you mean runAsUser?"]).stdout, slip);
}

#[test]
fn keywords_of_a_crd_that_1_21_lacks_are_reported() {
    let cluster = ControlPlane::start(Kubernetes::V1_21);
    let admin = |args: &[&str], text: &str| against(&cluster, "admin", args, text);
    // The API server loses these without a word, and kubectl does not look for them.
    let ruled = CRD.replace(
        "{size: {type: integer}}",
        "{size: {type: array, items: {type: integer, x-kubernetes-validations: []}}}",
    );
    let paths = each(&admin(&CHECK, &ruled).exits(1), "refused", "path");
    assert!(
        paths.len() == 1 && paths[0].to_string().contains("additionalProperties.properties.size.items"),
        "{paths:?}"
    );
    assert!(!admin(&DROP, &ruled).success().stdout.contains("validations"));
}

#[test]
fn a_saved_v2_document_gives_the_clusters_answers() {
    let cluster = ControlPlane::start(Kubernetes::V1_21);
    let admin = |args: &[&str], text: &str| against(&cluster, "admin", args, text);
    // A saved document gives the same answers, and its version too: 1.21 has no autoscaling/v2.
    let folder = Folder::of(&[]);
    let saved = folder.0.path().join("v2.json");
    save(&cluster, "/openapi/v2", &saved);
    assert_eq!(with_saved(&saved, &CHECK, POD).exits(1).stdout, admin(&CHECK, POD).exits(1).stdout);
    let scaler = "apiVersion: autoscaling/v2beta2\nkind: HorizontalPodAutoscaler\nmetadata: {name: a}\n";
    let clean = [scaler, REVISION, CRD, WIDGET].join("---\n");
    with_saved(&saved, &CHECK, &clean).success();
    admin(&CHECK, &clean).success();
    let stated = admin(&[&CHECK[..], &["--kube-version", "1.30"]].concat(), scaler);
    tells(stated, 1, "does not serve autoscaling/v2 HorizontalPodAutoscaler; it is served in autoscaling/v1");
    tells(
        with_saved(&saved, &CHECK, WIDGET),
        2,
        "no OpenAPI document or CRD describes example.com/v1 Widget",
    );
}

#[test]
fn a_dead_aggregated_api_hides_only_its_own_kinds() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    let spec = json!({
        "group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"namespace": "default", "name": "absent"},
    });
    let service = json!({"metadata": {"name": "v1.dead.example.com"}, "spec": spec});
    cluster.create("/apis/apiregistration.k8s.io/v1/apiservices", &service);
    let both = format!("{GOOD}---\n{}", GOOD.replace("v1", "dead.example.com/v1"));
    let check = || against(cluster, "admin", &CHECK, &both);
    wait_until("the group is announced", || check().code == 2);
    let report = check();
    assert_eq!(report.json()["summary"]["notChecked"], 1);
    tells(report, 2, "answered 503");
}

#[test]
fn unknown_fields_agree_with_strict_validation() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    let check = |user, text: &str| against(cluster, user, &CHECK, text);
    tells(check("admin", WIDGET), 1, "Kubernetes 1.34 does not serve example.com/v1 Widget");
    let review = "apiVersion: authentication.k8s.io/v1\nkind: TokenReview\nspec: {token: a}\n";
    let kustomization = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n";
    check("admin", &[WIDGET, POD, REVISION, CRD, review, kustomization].join("---\n")).success();

    let bad =
        WIDGET.replace("size", "sise").replace("name: a", "name: a, nick: b") + "  color: red\nextra: 1\n";
    let paths = |output: Output| -> BTreeSet<_> {
        each(&output.exits(1), "refused", "path")
            .iter()
            .map(|path| path.as_str().unwrap().to_owned())
            .collect()
    };
    let before_it_is_applied = paths(check("alice", &format!("{bad}---\n{CRD}")));
    cluster.apply(CRD, &[]).success();
    wait_until("the CRD is published", || check("alice", WIDGET).code == 0);
    let refusal = cluster.apply(&bad, &["--dry-run=server"]).exits(1).stderr;
    let theirs =
        refusal.split("unknown field \"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    let theirs: BTreeSet<_> = theirs.collect();
    assert_eq!(theirs.len(), 5, "{refusal}");
    assert_eq!(before_it_is_applied, theirs);
    // Only admin may read the CRD itself.
    assert_eq!(paths(check("admin", &bad)), theirs);
    assert_eq!(paths(check("alice", &bad)), theirs);
}

#[test]
fn the_repaired_object_is_what_is_compared() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    assert_eq!(against(cluster, "admin", &DROP, OLD).success().stdout, NEW);
    let old = "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: a}\nspec:\n  backend:\n    \
               serviceName: a\n    weight: 5\n    servicePort: 80\n";
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": wasmgate_manifest::read_values(old).unwrap()});
    let report = against(cluster, "admin", &CHECK, old).exits(1);
    assert_eq!(each(&report, "refused", "path"), ["spec.defaultBackend.weight"]);
    assert_eq!(each(&report, "refused", "line"), [7]);
    let fixed = against(cluster, "admin", &DROP, &list.to_string()).success().stdout;
    cluster.apply(fixed, &["--dry-run=server"]).success();
}

#[test]
fn saved_v3_documents_are_read() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    let folder = Folder::of(&[("crds/widgets.yaml", CRD)]);
    let root = folder.0.path();
    for (url, name) in [("", "index.json"), ("/api/v1", "core.json"), ("/apis/apps/v1", "apps.json")] {
        save(cluster, &format!("/openapi/v3{url}"), &root.join(name));
    }
    with_saved(root, &CHECK, &[POD, REVISION, WIDGET].join("---\n")).success();
    tells(with_saved(root, &CHECK, &POD.replace("hostUsers", "hostUser")), 1, "did you mean hostUsers?");
    let scaler = "apiVersion: autoscaling/v1\nkind: HorizontalPodAutoscaler\nmetadata: {name: a}\n";
    tells(with_saved(root, &CHECK, scaler), 2, "not-checked");
    with_saved(&root.join("index.json"), &CHECK, POD).exits(2).says(&["only the index"]);
}

#[test]
fn the_clusters_facts_are_used_and_what_may_not_be_read_is_named() {
    let cluster = &ControlPlane::start(Kubernetes::V1_34);
    let annotations = json!({"wasmgate.dev/resolv-conf": "/etc/good.conf"});
    cluster.create("/api/v1/nodes", &json!({"metadata": {"name": "a", "annotations": annotations}}));
    let kubelet = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
    tells(against(cluster, "admin", &DROP, kubelet), 0, "resolvConf: /etc/good.conf");
    tells(against(cluster, "alice", &CHECK, kubelet), 2, "cannot list resource");

    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "live", "labels": {"tier": "prod"}}}));
    let config = "policies:\n- {name: cidr, module: 'builtin:cidr-placeholders', failurePolicy: Fail, \
                  namespaceSelector: {matchLabels: {tier: prod}}}\n";
    let folder = Folder::of(&[("config.yaml", config)]);
    let config = folder.0.path().join("config.yaml");
    let check = [&CHECK[..], &["--config", config.to_str().unwrap()]].concat();
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec:\n  loadBalancerSourceRanges: ['${POD_CIDR}']\n";
    against(cluster, "admin", &check, service).success();
    cluster.kubectl(&["config", "set-context", "--current", "--namespace=live"]).run().success();
    against(cluster, "admin", &check, service).exits(1);
    against(cluster, "admin", &[&check[..], &["-n", "default"]].concat(), service).success();
    tells(against(cluster, "alice", &check, service), 2, "cidr needs v1 Namespace");
}

#[test]
fn a_cluster_that_cannot_be_read_is_never_fine() {
    let kubeconfig = "{clusters: [{name: a, cluster: {server: 'http://127.0.0.1:0'}}], \
                      contexts: [{name: a, context: {cluster: a}}], current-context: a}";
    let twice = format!("{GOOD}---\n{GOOD}");
    let folder = Folder::of(&[
        ("kubeconfig", kubeconfig),
        ("good.yaml", &twice),
        ("bad.yaml", REFUSED),
        ("old.yaml", OLD),
    ]);
    let run =
        |args: &[&str]| folder.run(&[args, &["--against-cluster", "--kubeconfig", "kubeconfig"]].concat());
    let text = run(&["check", "-f", "good.yaml"]).exits(2).stdout;
    assert_eq!(text.matches("not checked: cannot reach the API server").count(), 1, "{text}");
    assert!(text.ends_with("0 to repair, 2 not checked\n"), "{text}");
    run(&["check", "-f", "bad.yaml"]).exits(1);
    run(&["fix", "-f", "old.yaml", "--write"]).exits(2).says(&["nothing was repaired"]);
    assert_eq!(folder.read("old.yaml"), OLD);
    tells(folder.run(&["check", "-f", "good.yaml", "--against-cluster"]), 2, "found no cluster");
}

#[test]
fn a_field_that_one_of_two_crds_has_is_kept() {
    let experimental = CRD.replace("colour:", "retry:");
    let widget = format!("{WIDGET}  retry: always\n");
    let folder = Folder::of(&[
        ("crds/experimental.yaml", &experimental),
        ("crds/standard.yaml", CRD),
        ("widget.yaml", &widget),
    ]);
    let check = |flags: &[&str]| folder.run(&[&["check", "-o", "json", "-f", "widget.yaml"], flags].concat());
    // As inputs, the CRDs themselves are not checked.
    for (flags, code) in [(&["--openapi", "crds"][..], 0), (&["crds", "--openapi", "crds/standard.yaml"], 2)]
    {
        assert_eq!(each(&check(flags).exits(code), "warning", "path"), ["spec.retry"]);
    }
    check(&["--openapi", "crds", "crds/standard.yaml"]).exits(1);
    assert_eq!(
        with_saved(&folder.0.path().join("crds"), &DROP, &format!("{widget}  none: 1\n")).success().stdout,
        widget
    );
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let folder =
        Folder::of(&[("good.yaml", GOOD), ("cut.json", "{\"swagger\": \"2.0\", \"definitions\": {")]);
    for (flags, cause) in [
        (&["--drop-unknown"][..], "--against-cluster"),
        (&["--context", "a"], "need --against-cluster"),
        (&["--against-cluster", "--openapi", "cut.json"], "cannot be used with"),
        (&["--openapi", "cut.json"], "--openapi cut.json: line 1"),
        (&["--openapi", "absent.json"], "cannot be read"),
        (&["--openapi", "good.yaml"], "kubectl get --raw /openapi/v2"),
    ] {
        folder.run(&[&["fix", "-f", "good.yaml"], flags].concat()).exits(2).says(&[cause]);
    }
}
