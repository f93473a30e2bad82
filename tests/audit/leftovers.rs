//! Removed APIs in what Helm and kubectl leave in a cluster.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::{assert_lines, audit, audit_as, config, create_namespace, repairs};
use crate::support::{ControlPlane, Output, Run, tool};

const OLD: &str = include_str!("../fixtures/files/old-ingress.yaml");
const NEW: &str = include_str!("../fixtures/files/new-ingress.yaml");
const LOGIN: &str =
    "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2}\n";

/// `helm upgrade --install` of a chart with this Ingress.
fn deploy(cluster: &ControlPlane, helm: &str, driver: &str, namespace: &str, ingress: &str) -> Output {
    let chart = tempfile::tempdir().unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    let description = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
    for (name, text) in
        [("Chart.yaml", description), ("templates/ingress.yaml", ingress), ("templates/login.yaml", LOGIN)]
    {
        std::fs::write(chart.path().join(name), text).unwrap();
    }
    let mut command =
        cluster.helm(helm, &["upgrade", "--install", "--create-namespace", "-n", namespace, "shop"]);
    command.arg(chart.path()).env("HELM_DRIVER", driver).run()
}

fn pack(json: &[u8]) -> String {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(json).unwrap();
    STANDARD.encode(packer.finish().unwrap())
}

/// Leaves a record as it would be had the release been installed before the cluster's upgrade.
fn age(cluster: &ControlPlane, driver: &str, namespace: &str, revision: u32, old: &str) {
    let path = format!("/api/v1/namespaces/{namespace}/{driver}s/sh.helm.release.v1.shop.v{revision}");
    let mut packed =
        STANDARD.decode(cluster.get(&path).unwrap()["data"]["release"].as_str().unwrap()).unwrap();
    if driver == "secret" {
        packed = STANDARD.decode(packed).unwrap();
    }
    let mut text = String::new();
    GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    let mut release: Value = serde_json::from_str(&text).unwrap();
    release["manifest"] = release["manifest"].as_str().unwrap().replace(NEW.trim(), old.trim()).into();
    let field = if driver == "secret" { "stringData" } else { "data" };
    assert_eq!(
        cluster.send("PATCH", &path, &json!({field: {"release": pack(release.to_string().as_bytes())}})).0,
        200
    );
}

pub fn a_stuck_release_upgrades_after_the_fix(cluster: &ControlPlane, helm: &str, driver: &str) {
    let namespace = driver;
    let revisions = [1, 2];
    revisions.iter().for_each(|_| drop(deploy(cluster, helm, driver, namespace, NEW).success()));
    revisions.into_iter().for_each(|revision| age(cluster, driver, namespace, revision, OLD));
    let ingress =
        || cluster.get(&format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses/shop")).unwrap();
    let (uid, next) =
        (ingress()["metadata"]["uid"].take(), NEW.replace("shop.example.com", "new.example.com"));
    deploy(cluster, helm, driver, namespace, &next).exits(1).says(&["extensions/v1beta1"]);

    let watching = json!([{"name": "old", "module": "builtin:legacy-apis", "mode": "monitor"}]);
    let output = audit(cluster, namespace, &[config(cluster, watching), "--fix"]).exits(1);
    assert_lines(
        &output,
        &["changed Ingress shop legacy-apis*1.22 removed extensions/v1beta1*in enforce mode"],
    );
    assert_eq!(
        output.json()["findings"][0]["release"],
        json!({"namespace": namespace, "name": "shop", "revision": 2})
    );
    assert_eq!((repairs(&output).len(), &output.json()["summary"]["helmReleases"]), (0, &json!(1)));

    let elsewhere = json!({"matchLabels": {"kubernetes.io/metadata.name": "elsewhere"}});
    let selective = json!([{"name": "old", "module": "builtin:legacy-apis", "namespaceSelector": elsewhere}]);
    for flag in [config(cluster, selective), &format!("--own-namespace={namespace}")] {
        assert_eq!(repairs(&audit(cluster, namespace, &[flag, "--fix"]).exits(1)).len(), 0, "{flag}");
    }

    let output = audit(cluster, namespace, &["--fix"]).success();
    assert_eq!(repairs(&output), ["sh.helm.release.v1.shop.v2 repaired"]);
    assert!(!output.to_string().contains("hunter2"), "{output}");
    deploy(cluster, helm, driver, namespace, &next).success();
    let upgraded = ingress();
    assert_eq!(
        (&upgraded["metadata"]["uid"], &upgraded["spec"]["rules"][0]["host"]),
        (&uid, &json!("new.example.com"))
    );
    assert_lines(&audit(cluster, namespace, &[]).success(), &[]);
}

pub fn a_release_with_what_is_not_served_is_freed(cluster: &ControlPlane, helm: &str) {
    let namespace = &format!("unserved-{helm}");
    deploy(cluster, helm, "secret", namespace, NEW).success();
    let unserved = [
        "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: shop}\nspec: {}\n",
        "apiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata: {name: psp}\n",
        "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: example.com/v1alpha1, kind: Widget, metadata: {name: a}}\n",
    ];
    age(cluster, "secret", namespace, 1, &unserved.join("---\n"));
    let ingress =
        || cluster.get(&format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses/shop")).unwrap();
    let uid = ingress()["metadata"]["uid"].take();
    deploy(cluster, helm, "secret", namespace, NEW).exits(1).says(&["no matches for kind"]);

    let expected = [
        "refused Ingress shop*drops it",
        "refused PodSecurityPolicy*drops it",
        "refused Widget a*does not serve",
    ];
    assert_lines(&audit(cluster, namespace, &[]).exits(1), &expected);
    audit(cluster, namespace, &["--fix"]).success();
    deploy(cluster, helm, "secret", namespace, NEW).success();
    assert_eq!(ingress()["metadata"]["uid"], uid);
}

pub fn bad_records_do_not_hide_the_others(cluster: &ControlPlane) {
    create_namespace(cluster, "records");
    let release = |manifest: &str| pack(json!({"manifest": manifest}).to_string().as_bytes());
    let webhooks = "apiVersion: admissionregistration.k8s.io/v1beta1\nkind: MutatingWebhookConfiguration\nmetadata: {name: hooks}";
    let hook = json!({"hooks": [{"manifest": "apiVersion: policy/v1beta1\nkind: PodSecurityPolicy\nmetadata: {name: psp}"}]});
    for (name, revision, status, record) in [
        ("a-bomb", 1, "deployed", pack(&vec![b' '; 33 << 20])),
        ("b-corrupt", 1, "deployed", "H4sIAAAA".to_owned()),
        ("c-malformed", 1, "deployed", release(&format!("password: \"hunter2\n---\n{OLD}"))),
        ("d-busy", 9, "deployed", release(OLD)),
        ("d-busy", 10, "pending-upgrade", release(NEW)),
        ("e-hook", 1, "failed", pack(hook.to_string().as_bytes())),
        ("f-recovered", 9, "failed", release(OLD)),
        ("f-recovered", 10, "deployed", release(NEW)),
        ("g-gone", 1, "uninstalled", release(OLD)),
        ("h-webhooks", 1, "deployed", release(webhooks)),
    ] {
        let labels =
            json!({"owner": "helm", "name": name, "version": revision.to_string(), "status": status});
        let metadata = json!({"name": format!("sh.helm.release.v1.{name}.v{revision}"), "labels": labels});
        let secret =
            json!({"metadata": metadata, "type": "helm.sh/release.v1", "stringData": {"release": record}});
        cluster.create("/api/v1/namespaces/records/secrets", &secret);
    }
    let output = audit(cluster, "records", &["--fix", "--dry-run"]).exits(1);
    assert_lines(
        &output,
        &[
            "not-checked*a-bomb*more than 32 MiB",
            "not-checked*b-corrupt*damaged",
            "not-checked*c-malformed*not valid YAML",
            "changed Ingress shop*converts Helm's record",
            "changed Ingress shop*let Helm finish",
            "refused PodSecurityPolicy psp*drops it",
            "changed MutatingWebhookConfiguration hooks*converts Helm's record",
        ],
    );
    assert_eq!(
        repairs(&output),
        ["c-malformed", "e-hook", "h-webhooks"]
            .map(|name| format!("sh.helm.release.v1.{name}.v1 would-repair"))
    );
    assert!(!output.to_string().contains("hunter2"), "{output}");
}

pub fn a_last_applied_annotation_is_fixed_by_its_remedy(cluster: &ControlPlane) {
    create_namespace(cluster, "applied");
    cluster.apply(OLD, &["-n", "applied"]).success();
    cluster.apply(NEW.replace("'shop'", "modern"), &["-n", "applied"]).success();
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1beta1", "kind": "Role", "metadata": {"name": "bob's $role"}});
    cluster.apply(role, &["-n", "applied"]).success();

    let output =
        audit(cluster, "applied", &["--fix", "--kubeconfig", cluster.kubeconfig("admin").to_str().unwrap()])
            .exits(1);
    assert_lines(&output, &["changed Ingress shop*removed extensions/v1beta1", "changed Role bob's $role"]);
    // Each Ingress is served in three versions of two groups.
    assert_eq!((&output.json()["summary"]["objects"], repairs(&output).len()), (&json!(3), 0));

    for finding in output.json()["findings"].as_array().unwrap() {
        assert_eq!(finding["origin"], "last-applied");
        assert_eq!(finding["code"], "converted");
        let remedy = finding["cure"].as_str().unwrap().rsplit('`').nth(1).unwrap();
        let script = format!(r#"kubectl() {{ "$K" "$@"; }}; wasmgate() {{ "$W" "$@"; }}; {remedy}"#);
        // Her own kubeconfig gives no rights, so the remedy works only through the audit's.
        let mut shell = cluster.command_as("alice", "sh".as_ref(), &["-c", &script]);
        shell.env("K", tool("kubectl-1.21")).env("W", env!("CARGO_BIN_EXE_wasmgate")).run().success();
    }
    assert_lines(&audit(cluster, "applied", &[]).success(), &[]);
}

pub fn an_upgrade_is_blocked_only_by_a_kind_that_has_no_successor(cluster: &ControlPlane) {
    let any = json!({"rule": "RunAsAny"});
    let spec = json!({"seLinux": any, "runAsUser": any, "fsGroup": any, "supplementalGroups": any});
    cluster.create(
        "/apis/policy/v1beta1/podsecuritypolicies",
        &json!({"metadata": {"name": "psp"}, "spec": spec}),
    );
    // The API server's own FlowSchemas are served only as v1beta1, and it will serve them as v1.
    std::fs::write(cluster.folder().join("ahead.yaml"), "cluster: {kubeVersion: '1.32'}").unwrap();
    let output = audit_as(cluster, "admin", &["-o", "json", "--config=ahead.yaml"]).run().exits(1);
    assert_lines(&output, &["refused PodSecurityPolicy psp legacy-apis*1.25 removed this kind"]);

    let old = json!([{"operations": ["CREATE"], "apiGroups": ["extensions"], "resources": ["ingresses"]}]);
    let narrowed = config(cluster, json!([{"name": "old", "module": "builtin:legacy-apis", "rules": old}]));
    assert_lines(&audit(cluster, "applied", &[narrowed]).success(), &[]);
}

pub fn a_release_that_still_works_is_left_to_helm(cluster: &ControlPlane) {
    deploy(cluster, "helm3", "secret", "working", OLD).success();
    let output = audit(cluster, "working", &["--fix"]).exits(1);
    assert_lines(
        &output,
        &["changed Ingress shop*`helm upgrade`*while the cluster still serves extensions/v1beta1"],
    );
    assert_eq!(repairs(&output).len(), 0);
}
