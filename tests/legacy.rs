//! The legacy-apis module's results, judged by a current API server.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Kubernetes, Run, Server, cases, create_review, wait_for, wasmgate};

pub fn config() -> Value {
    json!({"policies": [{"name": "legacy", "module": "builtin:legacy-apis", "failurePolicy": "Fail"}]})
}

pub fn collection(object: &Value) -> String {
    let request = &create_review(object)["request"];
    let scope = request["namespace"].as_str().map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    let resource = request["resource"]["resource"].as_str().unwrap();
    format!("/apis/{}/{scope}{resource}", object["apiVersion"].as_str().unwrap())
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if it was refused.
    pub object: Option<Value>,
    /// Whether there is a warning besides the report of the change.
    pub warns: bool,
}

/// `serve` asks no policy about the kinds that could lock a cluster, so those go through `fix`.
pub fn run_policy(server: &Server, object: &Value) -> Outcome {
    let withheld =
        ["admissionregistration.", "authentication.", "authorization.", "coordination.", "events."];
    if withheld.iter().any(|group| object["apiVersion"].as_str().unwrap().starts_with(group)) {
        let output = wasmgate(&["fix", "-f", "-"]).run_with_stdin(object.to_string());
        assert!(output.code == 0 || output.stderr.contains("legacy-apis"), "{output}");
        return Outcome {
            object: (output.code == 0).then(|| output.json()),
            warns: output.stderr.contains("warning:"),
        };
    }
    let verdict = server.create(object);
    assert!(!verdict.message.contains("the policy failed"), "{verdict:?}");
    let warns = verdict.warnings.iter().any(|text| !text.starts_with("legacy: changed"));
    Outcome { object: verdict.allowed.then_some(verdict.object), warns }
}

/// Drops what differs between two writes of one object.
pub fn comparable(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("status");
    let metadata = object["metadata"].as_object_mut().unwrap();
    for key in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
        metadata.remove(key);
    }
    object
}

#[track_caller]
pub fn dry_run(cluster: &ControlPlane, object: &Value) -> Value {
    comparable(cluster.create(&format!("{}?dryRun=All&fieldValidation=Strict", collection(object)), object))
}

/// Returns the converted object as the API server would store it, and whether there was a warning.
fn convert(cluster: &ControlPlane, server: &Server, object: &Value) -> (Value, bool) {
    let Outcome { object: result, warns } = run_policy(server, object);
    let result = result.unwrap_or_else(|| panic!("refused: {object}"));
    let again = run_policy(server, &result);
    assert!(again.object.as_ref() == Some(&result) && !again.warns, "{again:?}");
    (dry_run(cluster, &result), warns)
}

#[test]
fn results_are_accepted_by_a_current_api_server() {
    let (cluster, server) = (ControlPlane::start(Kubernetes::V1_34), Server::with_config(config()));
    let convert = |object: &Value| convert(&cluster, &server, object);
    for case in &cases("legacy") {
        let (name, object) = (&case["name"], &case["object"]);
        match case["expect"].as_str().unwrap() {
            "converted" => {
                assert_eq!(convert(object), (dry_run(&cluster, &case["expected"]), false), "{name}")
            }
            "repaired" => assert!(convert(object).1, "{name} was repaired without a warning"),
            _ => assert_eq!(run_policy(&server, object).object, None, "{name}"),
        }
    }
}

#[test]
fn a_sample_of_every_kind_is_accepted_by_a_current_api_server() {
    let (cluster, server) = (ControlPlane::start(Kubernetes::V1_34), Server::with_config(config()));
    let samples: Vec<_> =
        cases("legacy-kinds").iter().map(|sample| convert(&cluster, &server, sample).0).collect();
    let crates = samples.iter().find(|sample| sample["metadata"]["name"] == "crates.example.com").unwrap();
    a_repaired_definition_keeps_unknown_fields(&cluster, crates);
}

fn a_repaired_definition_keeps_unknown_fields(cluster: &ControlPlane, definition: &Value) {
    cluster.create(&collection(definition), definition);
    let deep = json!({"a": {"b": 1}});
    let mut resource = json!({
        "apiVersion": "example.com/v1", "kind": "Crate", "metadata": {"name": "one", "namespace": "default"},
        "extra": deep,
        "spec": {"size": 1, "port": "web", "extra": deep, "tags": [deep], "parts": [deep], "rooms": deep, "free": deep},
    });
    let path = format!("{}?dryRun=All", collection(&resource));
    wait_for("the definition is served", || cluster.get(&collection(&resource)));
    let stored = cluster.create(&path, &resource);
    assert_eq!((&stored["spec"], &stored["extra"]), (&resource["spec"], &resource["extra"]));

    resource["spec"]["size"] = "large".into();
    assert_eq!(cluster.send("POST", &path, &resource).0, 422);
}

#[test]
fn the_deepest_and_widest_schemas_fit_in_the_guest() {
    let server = Server::with_config(config());
    let deep = (0..118).fold(json!({"type": "object"}), |inner, _| json!({"type": "array", "items": inner}));
    let field = json!({"type": "object", "description": "x".repeat(150)});
    let wide: Value = (0..6000).map(|number| (format!("field{number}"), field.clone())).collect();
    for properties in [json!({"spec": deep}), wide] {
        let verdict = server.create(&json!({
            "apiVersion": "apiextensions.k8s.io/v1beta1", "kind": "CustomResourceDefinition",
            "spec": {"version": "v1", "validation": {"openAPIV3Schema": {"properties": properties}}},
        }));
        assert!(verdict.allowed, "{}", verdict.message);
        assert_eq!(verdict.object["apiVersion"], "apiextensions.k8s.io/v1");
    }
}

/// Each apiVersion and kind that the cluster serves.
fn served(version: Kubernetes) -> BTreeSet<(String, String)> {
    let cluster = ControlPlane::start(version);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let groups = cluster.get("/apis").unwrap()["groups"].take();
    let versions = groups.as_array().unwrap().iter().flat_map(|group| group["versions"].as_array().unwrap());
    let paths =
        versions.map(|it| format!("/apis/{}", text(&it["groupVersion"]))).chain(["/api/v1".to_owned()]);
    let mut served = BTreeSet::new();
    for list in paths.map(|path| cluster.get(&path).unwrap()) {
        let resources =
            list["resources"].as_array().unwrap().iter().filter(|it| !text(&it["name"]).contains('/'));
        served.extend(resources.map(|it| (text(&list["groupVersion"]), text(&it["kind"]))));
    }
    served
}

#[test]
fn every_kind_in_every_version_is_served_or_gets_a_finding() {
    let releases = [("1.21", served(Kubernetes::V1_21)), ("1.34", served(Kubernetes::V1_34))];
    let (versions, kinds): (BTreeSet<_>, BTreeSet<_>) =
        releases.iter().flat_map(|(_, it)| it.clone()).unzip();
    let pairs: Vec<_> =
        versions.iter().flat_map(|it| kinds.iter().map(|kind| (it.clone(), kind.clone()))).collect();
    let manifest =
        |(version, kind): &(String, String)| json!({"apiVersion": version, "kind": kind}).to_string() + "\n";
    let manifests: String = pairs.iter().map(manifest).collect();
    for (release, served) in &releases {
        let report = wasmgate(&["check", "-f", "-", "-o", "json", "--kube-version", release])
            .run_with_stdin(&manifests)
            .json();
        let mut codes = vec![Vec::new(); pairs.len()];
        for finding in report["findings"].as_array().unwrap() {
            codes[finding["line"].as_u64().unwrap() as usize - 1].push(finding["code"].as_str().unwrap());
        }
        let is_wrong = |(pair, codes): &(&(String, String), Vec<&str>)| match served.contains(*pair) {
            true => codes.iter().any(|code| ["unserved-version", "opt-in-version"].contains(code)),
            false => codes.is_empty(),
        };
        let wrong: Vec<_> = pairs.iter().zip(codes).filter(is_wrong).collect();
        assert!(wrong.is_empty(), "on {release}: {wrong:?}");
    }
}
