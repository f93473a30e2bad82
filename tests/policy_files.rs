//! `--policies` and `policy import` on the manifests of wasmgate, Kubernetes, Kyverno and Gatekeeper.

use serde_json::{Value, json};

use crate::files::Folder;
use crate::support::guests::{self, pod};
use crate::support::lab::{Lab, says};
use crate::support::{Output, Run, wasmgate};

const ADMISSION_POLICY: &str = include_str!("fixtures/cel/admission-policy.yaml");
const KYVERNO: &str = include_str!("fixtures/cel/kyverno.yaml");

fn workload(kind: &str, namespace: &str, name: &str, replicas: u32) -> Value {
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "quay.io/a"}]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"a": "b"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

fn run(command: &[&str], policies: &str, input: &Value) -> Output {
    let folder = Folder::of(&[
        ("policies/all.yaml", policies),
        ("policies/values.yaml", "a: b"),
        ("in.json", &input.to_string()),
    ]);
    folder.run(&[command, &["--policies", "policies", "-f", "in.json"]].concat())
}

/// The level and the policy of each finding.
fn findings(policies: &str, input: &Value) -> Vec<String> {
    let report = run(&["check", "-o", "json"], policies, input).json();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["level"], it["policy"]).replace('"', ""))
        .collect()
}

fn import(policies: &str) -> String {
    wasmgate(&["policy", "import", "-"]).run_with_stdin(policies).success().stdout
}

#[test]
fn each_binding_runs_with_its_own_params_matching_and_action() {
    let imported =
        format!("{}---{}", import(ADMISSION_POLICY), ADMISSION_POLICY.splitn(5, "---").last().unwrap());
    for policies in [ADMISSION_POLICY, &imported] {
        let of =
            |kind, namespace, name, replicas| findings(policies, &workload(kind, namespace, name, replicas));
        assert_eq!(of("Deployment", "default", "web", 11), ["refused replicas.everywhere"]);
        assert_eq!(of("Deployment", "shop", "web", 3), ["warning replicas.by-team"]);
        for allowed in [
            of("Deployment", "shop", "web", 2),
            of("Deployment", "shop", "big", 11),
            of("StatefulSet", "default", "db", 11),
        ] {
            assert_eq!(allowed, [""; 0]);
        }
    }
}

#[test]
fn params_that_are_not_among_the_files_leave_an_object_unchecked() {
    let without = ADMISSION_POLICY.replace("{name: limit, namespace: platform}", "{name: other}");
    let report = run(&["check"], &without, &workload("Deployment", "default", "web", 1)).exits(2).stdout;
    assert!(report.contains("its params, a ConfigMap \"limit\", are not among the files"), "{report}");
}

#[test]
fn kyvernos_policies_look_up_mutate_and_reach_workloads() {
    assert_eq!(findings(KYVERNO, &workload("Deployment", "default", "web", 1)), ["refused known-team"]);
    let without_autogen = KYVERNO.replace(
        "  validationActions",
        "  autogen: {podControllers: {controllers: []}}\n  validationActions",
    );
    assert_eq!(findings(&without_autogen, &workload("Deployment", "default", "web", 1)), [""; 0]);
    assert_eq!(
        run(&["fix"], KYVERNO, &pod("web", "default")).success().json()["metadata"]["labels"]["team"],
        "hub"
    );
}

#[test]
fn a_wasm_policy_runs_with_the_module_in_its_config_map() {
    let folder = Folder::of(&[]);
    let rules = json!({"abi": 1, "name": "never", "rules": guests::rules("", "pods")});
    let module = format!(
        r#"(module (@custom "wasmgate.policy" {:?}) (memory (export "memory") 1) (func (export "wasmgate_evaluate") unreachable))"#,
        rules.to_string()
    );
    std::fs::write(folder.0.path().join("m.wasm"), wat::parse_str(module).unwrap()).unwrap();
    let manifests = folder.run(&["policy", "manifest", "m.wasm"]).success().stdout;
    assert_eq!(findings(&manifests, &pod("web", "default")), ["refused never"]);
    let alone = manifests.rsplit("---\n").next().unwrap();
    run(&["check"], alone, &pod("web", "default"))
        .exits(2)
        .says(&["its ConfigMap \"never\" is not among the files"]);
}

#[test]
fn what_would_not_run_as_written_is_an_error_that_names_it() {
    let documents: Vec<_> = ADMISSION_POLICY.split("---").collect();
    for (policies, cause) in [
        (
            "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: a}}",
            "Rewrite each rule as a ValidatingPolicy",
        ),
        (
            "{apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy, metadata: {name: a}}",
            "GeneratingPolicy a: of Kyverno's kinds",
        ),
        (documents[0], "ValidatingAdmissionPolicy replicas has no binding"),
        (documents[1], "its policy \"replicas\" is not among the files"),
        (&ADMISSION_POLICY.replace("validations:", "validation:"), "unknown field `validation`"),
        (&KYVERNO.replace("resource.Get", "http.Get"), "no CEL function `http.Get`"),
        (&KYVERNO.replace("'configmaps'", "'widgets'"), "the kind of v1 widgets is not known"),
    ] {
        run(&["check"], policies, &pod("web", "default")).exits(2).says(&[cause]);
    }
}

#[test]
fn policy_test_takes_a_policy_without_its_binding() {
    let case = |replicas, expect| json!({"settings": {"params": {"data": {"most": "2"}}}, "object": workload("Deployment", "a", "web", replicas), "expect": expect});
    let cases = format!("{}\n---\n{}", case(2, "allowed"), case(3, "denied"));
    let folder =
        Folder::of(&[("policy.yaml", ADMISSION_POLICY.split("---").next().unwrap()), ("cases.yaml", &cases)]);
    assert!(
        folder
            .run(&["policy", "test", "--policies", "policy.yaml", "cases.yaml"])
            .success()
            .stdout
            .contains("2 passed")
    );
}

#[test]
fn a_template_with_cel_is_imported_without_opa() {
    let source = json!({"validations": [{"expression": "variables.anyObject.metadata.name != variables.params.name"}]});
    let target = json!({"target": "admission.k8s.gatekeeper.sh", "code": [{"engine": "K8sNativeValidation", "source": source}]});
    let spec = json!({"crd": {"spec": {"names": {"kind": "Name"}}}, "targets": [target]});
    let template =
        json!({"apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "spec": spec});
    let spec = json!({"parameters": {"name": "web"}});
    let constraint = json!({"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Name", "metadata": {"name": "a"}, "spec": spec});
    let imported = import(&format!("{template}\n---\n{constraint}"));
    assert_eq!(findings(&imported, &pod("web", "default")), ["refused name.a"]);
    assert_eq!(findings(&imported, &pod("db", "default")), [""; 0]);
}

#[test]
fn imported_policies_run_in_a_cluster_and_audit_previews_the_originals() {
    let lab = Lab::start();
    let deployments = "/apis/apps/v1/namespaces/default/deployments";
    lab.add_namespace("platform", json!({}));
    lab.create(deployments, &workload("Deployment", "default", "stored", 11));
    let mut audit = wasmgate(&["audit", "--policies", "-"]);
    let report =
        audit.env("KUBECONFIG", lab.kubeconfig("admin")).run_with_stdin(ADMISSION_POLICY).exits(1).stdout;
    assert!(report.contains("at most 10"), "{report}");

    let _server = lab.replica(&[]).start();
    lab.apply(KYVERNO.rsplit("---").next().unwrap(), &[]).success();
    lab.apply(import(KYVERNO), &[]).success();
    lab.wait_for_reason("known-team", "Loaded");
    let attempt = || lab.dry_run(deployments, &workload("Deployment", "default", "web", 1)).1;
    crate::support::wait_until("the imported policy acts", || says(&attempt(), "name a known team"));
}
