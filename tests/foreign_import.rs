//! `policy import`: Gatekeeper's objects as policies.

use serde_json::{Value, json};

use crate::files::Folder;
use crate::support::guests::pod;
use crate::support::{ControlPlane, Kubernetes, Output, Server, tool, wait_for, wait_until};

const TEMPLATE: &str = include_str!("guests/rego/template.yaml");

fn constraint(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "RefuseAll", "metadata": {"name": name}, "spec": spec})
}

fn import(template: &str, constraints: &[Value], flags: &[&str]) -> (Output, Folder) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": constraints});
    let folder = Folder::of(&[("template.yaml", template), ("constraints.json", &list.to_string())]);
    let opa = tool("opa");
    let args = ["policy", "import", "template.yaml", "constraints.json", "--opa", opa.to_str().unwrap()];
    (folder.run(&[&args, flags].concat()), folder)
}

#[test]
fn policies_can_be_imported_in_monitor_mode() {
    let (output, _folder) =
        import(TEMPLATE, &["a", "b"].map(|name| constraint(name, json!({}))), &["--monitor"]);
    let objects = wasmgate_manifest::read_values(&output.success().stdout).unwrap();
    let policies = objects.iter().filter(|it| it["kind"] == "WasmPolicy");
    assert_eq!(Vec::from_iter(policies.map(|it| &it["spec"]["mode"])), ["monitor"; 2]);
}

#[test]
fn every_part_of_a_match_carries_over() {
    let objects = "
        {apiVersion: v1, kind: Pod, metadata: {name: web-1, namespace: kube-system, labels: {tier: web}}}
        {apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}}
        {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}}}
        {apiVersion: v1, kind: Node, metadata: {name: node}}
        {apiVersion: example.com/v1, kind: Mouse, metadata: {generateName: web-, namespace: lab}}";
    let matches = [
        (json!({}), "01234"),
        (json!({"kinds": [{"apiGroups": [""], "kinds": ["Pod", "Node"]}]}), "03"),
        (json!({"kinds": [{"apiGroups": ["*"], "kinds": ["Mouse", "Service"]}]}), "14"),
        (json!({"kinds": [{"apiGroups": ["example.com"], "kinds": ["Cat"]}]}), ""),
        (json!({"scope": "Cluster"}), "23"),
        (json!({"namespaces": ["shop"]}), "123"),
        (json!({"namespaces": ["kube-*", "lab"]}), "034"),
        (json!({"excludedNamespaces": ["shop"], "scope": "Namespaced"}), "04"),
        (json!({"excludedNamespaces": ["*-system", "*ho*"]}), "34"),
        (json!({"name": "web-*"}), "04"),
        (json!({"name": "db"}), "1"),
        (json!({"labelSelector": {"matchLabels": {"tier": "web"}}}), "0"),
        (json!({"namespaceSelector": {"matchLabels": {"team": "a"}}}), "123"),
    ];
    let constraints: Vec<_> = matches
        .iter()
        .enumerate()
        .map(|(at, (it, _))| constraint(&format!("c{at}"), json!({"match": it})))
        .collect();
    let (output, folder) = import(TEMPLATE, &constraints, &["--out", "."]);
    output.success();
    let documents: String = objects.trim().lines().map(|line| format!("---\n{}\n", line.trim())).collect();
    std::fs::write(folder.0.path().join("objects.yaml"), documents).unwrap();
    let report = folder
        .run(&["check", "--config", "wasmgate.yaml", "-f", "objects.yaml", "-o", "json"])
        .exits(1)
        .json();
    let (findings, undecided): (Vec<_>, Vec<_>) = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .partition(|it| it["message"].as_str().unwrap().contains("refused beside []"));
    // The files lack the Namespaces of two objects.
    assert_eq!(Vec::from_iter(undecided.iter().map(|it| &it["policy"])), ["refuseall.c12"; 2], "{report}");
    for (at, (matching, expected)) in matches.iter().enumerate() {
        let own = findings.iter().filter(|finding| finding["policy"] == format!("refuseall.c{at}"));
        let refused: String =
            own.map(|finding| (finding["line"].as_u64().unwrap() / 2 - 1).to_string()).collect();
        assert_eq!(refused, *expected, "{matching}");
    }
}

#[test]
fn imported_objects_work_in_a_cluster() {
    let matching = json!({"kinds": [{"apiGroups": ["*"], "kinds": ["ConfigMap"]}], "excludedNamespaces": ["kube-*"], "name": "web-*"});
    let constraints = [
        constraint("hard", json!({"match": matching, "parameters": {"word": "stopped"}})),
        constraint("soft", json!({"match": {"name": "soft"}, "enforcementAction": "warn"})),
    ];
    let objects = import(TEMPLATE, &constraints, &[]).0.success().stdout;
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "wasmgate-system"}}));
    let backend = json!({"defaultBackend": {"service": {"name": "a", "port": {"number": 80}}}});
    cluster.create(
        "/apis/networking.k8s.io/v1/namespaces/default/ingresses",
        &json!({"metadata": {"name": "door"}, "spec": backend}),
    );
    let _server = Server::builder("serve").config("policies: []").register(&cluster).start();
    wait_until("the objects are applied", || cluster.apply(&objects, &[]).code == 0);
    let create = |name: &str, namespace: &str| {
        let object =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": pod(name, namespace)["metadata"]});
        cluster.apply(object, &["--dry-run=server"])
    };
    let says =
        |name, text| wait_for(text, || Some(create(name, "default")).filter(|it| it.stderr.contains(text)));
    says("web-1", r#"stopped beside ["door"]"#).exits(1);
    says("soft", "refuseall.soft: in monitor mode; would have denied: refused beside").success();
    create("web-1", "kube-public").success();
    create("other", "default").success();
}

#[test]
fn what_does_not_carry_over_is_an_error() {
    let refuses = |template: &str, spec: Value, cause| {
        let output = import(template, &[constraint("a", spec)], &[]).0.exits(2).says(&[cause]);
        assert_eq!(output.stdout, "");
    };
    let audit_only = json!([{"action": "deny", "enforcementPoints": [{"name": "audit.gatekeeper.sh"}]}]);
    for (spec, cause) in [
        (json!({"match": {"source": "Generated"}}), "RefuseAll a: spec.match.source"),
        (json!({"match": {"namespace": ["a"]}}), "unknown field `namespace`"),
        (json!({"match": {"name": "a*b"}}), "only at its start or end"),
        (json!({"match": {"kinds": [{"apiGroups": [""], "kinds": ["Event"]}]}}), "ever asked about Event"),
        (json!({"enforcementAction": "block"}), "is not deny, warn or dryrun"),
        (
            json!({"enforcementAction": "scoped", "scopedEnforcementActions": audit_only}),
            "none is for validation",
        ),
    ] {
        refuses(TEMPLATE, spec, cause);
    }
    for (old, new, cause) in [
        ("requires-sync-data", "other", "--lookup"),
        ("rego: |", "cel: |", "it has no Rego"),
        ("input.parameters.word", "input.review.namespaceObject", "namespaceObject"),
        ("words.say", "words.shout", "undefined function"),
        ("kind: RefuseAll", "kind: Other", "its ConstraintTemplate is not among the files"),
    ] {
        refuses(&TEMPLATE.replace(old, new), json!({}), cause);
    }
}
