//! Seeded objects go through `check` and through a real API server with `serve`. A policy must see the same in both.

use proptest::test_runner::TestRng;
use serde_json::{Map, Value, json};

use super::{privileged_pod, run_on};
use crate::cel::{generator, one_of};
use crate::files::Folder;
use crate::support::lab::Lab;
use crate::support::{Run, wait_until, wasmgate};

const OBJECTS: usize = 150;
/// The operation and the object as text, without what admission plugins add.
const SEEN: &str = "'%s'.format([[request.operation, object.metadata.namespace, object.?data.orValue({}), object.?type.orValue(''), \
    object.?spec.orValue({}).transformMap(k, v, !(k in ['tolerations', 'priority', 'preemptionPolicy', \
    'serviceAccount', 'serviceAccountName']), v)]])";

fn manifest(index: usize, round: usize, parts: &Value, generator: &mut TestRng) -> Value {
    let mut vary = |mut value: Value, choices: &Value| {
        (0..2).for_each(|_| json_patch::merge(&mut value, one_of(choices.as_array().unwrap(), generator)));
        value
    };
    let (kind, of_kind) = parts["kinds"].as_object().unwrap().iter().cycle().nth(index).unwrap();
    let container = vary(json!({"name": "app", "image": "a:1"}), &parts["container"]);
    let pod_spec = vary(json!({"containers": [container]}), &parts["pod"]);
    let mut object = vary(of_kind["base"].clone(), &of_kind["changes"]);
    if let Some(spec) = of_kind["podSpec"].as_str().and_then(|pointer| object.pointer_mut(pointer)) {
        json_patch::merge(spec, &pod_spec);
    }
    (object["kind"], object["metadata"]) =
        (json!(kind), json!({"name": format!("o{index}"), "labels": {"round": round.to_string()}}));
    object
}

#[test]
fn a_policy_sees_the_same_object_and_gives_the_same_verdict() {
    let parts = wasmgate_loader::read_one_document(include_bytes!("../fixtures/defaults.yaml")).unwrap();
    let (lab, mut generator) = (Lab::start(), generator());
    lab.create("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": {"name": "default"}}));
    lab.apply(&parts["crd"], &[]).success();
    let resources = [
        "pods",
        "services",
        "secrets",
        "deployments",
        "daemonsets",
        "replicasets",
        "statefulsets",
        "jobs",
        "cronjobs",
        "widgets",
    ];
    let rules = json!([{"operations": ["CREATE", "UPDATE"], "apiGroups": ["", "apps", "batch", "example.com"], "resources": resources}]);
    let record = json!({"applyConfiguration": {"expression": format!("Object{{metadata: Object.metadata{{annotations: {{'seen': {SEEN}}}}}}}")}});
    let recorder = json!({"name": "record", "module": "builtin:cel", "rules": rules, "settings": {"mutations": [record]}});
    let requests = json!({"name": "requests", "module": "builtin:pod-requirements", "mode": "monitor", "settings": {"requests": ["cpu"]}});
    let _server = lab.replica(&[recorder, requests]).start();
    wait_until("both policies act", || {
        lab.apply(privileged_pod("probe", &["a"]), &["--dry-run=server"]).stderr.contains("requests:")
    });

    let mut manifests: Vec<Value> = Vec::new();
    for round in 0..2 {
        let next = |index| match manifests
            .get(index)
            .filter(|it: &&Value| parts["kinds"][it["kind"].as_str().unwrap()]["isImmutable"] == true)
        {
            Some(earlier) => earlier.to_string().replace(r#""round":"0""#, r#""round":"1""#).parse().unwrap(),
            None => manifest(index, round, &parts, &mut generator),
        };
        manifests = (0..OBJECTS).map(next).collect();
        let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
        let list_of = |items: Vec<&Value>| json!({"apiVersion": "v1", "kind": "List", "items": items});
        // Some mixtures are invalid, and kubectl prints no object if it fails on one.
        let errors = lab.apply(list_of(manifests.iter().collect()), &["--dry-run=server"]).stderr;
        let list =
            list_of(manifests.iter().filter(|it| !errors.contains(&format!("\"{}\"", name(it)))).collect());
        let applied = lab.apply(&list, &["--dry-run=server"]);
        let items = applied.json()["items"].take();
        let seen = items
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| Some((name(it), it["metadata"]["annotations"].get("seen")?.clone())));
        let seen: Map<_, _> =
            seen.filter(|(_, text)| text.as_str().unwrap().contains(["CREATE", "UPDATE"][round])).collect();
        assert!(seen.len() > OBJECTS * 4 / 5, "{}", applied.stderr);

        let [own, theirs] = ["object.metadata.annotations.seen", "params[object.metadata.name]"];
        let only_in =
            |one: &str, other: &str| format!("{one}.split(', ').filter(it, !(it in {other}.split(', ')))");
        let difference = format!(
            "'only here: %s; only there: %s'.format([{}, {}])",
            only_in(own, theirs),
            only_in(theirs, own)
        );
        let same = json!({"expression": format!("!(object.metadata.name in params) || {own} == {theirs}"), "messageExpression": difference});
        let spec = json!({"module": "builtin:cel", "rules": rules, "settings": {"params": seen, "validations": [same]}});
        let policy = json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicy", "metadata": {"name": "same"}, "spec": spec});
        let folder = Folder::of(&[("same.json", &policy.to_string()), ("all.json", &list.to_string())]);
        let mut check =
            wasmgate(&["check", "--in-force", "--policies", "same.json", "-f", "all.json", "-o", "json"]);
        let findings =
            check.current_dir(&folder.0).env("KUBECONFIG", lab.kubeconfig("admin")).run().json()["findings"]
                .take();
        let of = |policy: &'static str| {
            findings.as_array().unwrap().iter().filter(move |it| it["policy"] == policy)
        };
        let differences: Vec<_> = of("same")
            .map(|it| format!("{} {}: {}", it["object"]["kind"], it["object"]["name"], it["message"]))
            .collect();
        assert!(
            differences.is_empty() && of("record").count() >= seen.len(),
            "round {round}:\n{}",
            differences.join("\n")
        );

        // kubectl shows each warning once, so the verdicts are compared one object at a time.
        for manifest in manifests.iter().filter(|it| seen.contains_key(&name(it))).take(30) {
            let is_warned = lab.apply(manifest, &["--dry-run=server"]).stderr.contains("requests:");
            assert_eq!(
                of("requests").any(|it| it["object"]["name"] == name(manifest)),
                is_warned,
                "{manifest}"
            );
        }
        lab.apply(&list, &[]);
    }
}

#[test]
fn fix_writes_a_policys_edit_and_no_default() {
    let labels = json!({"name": "limits", "module": "builtin:pod-defaults", "settings": {"limits": {"memory": "1Gi"}}});
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"hostNetwork": false, "containers": [
        {"name": "a", "image": "a", "resources": {"limits": {"cpu": 0.5}}}, {"name": "b", "image": "b", "args": []},
    ]}});
    let fixed = run_on(&["fix"], &json!({"policies": [labels]}), &pod).success().json();
    (0..2).for_each(|at| pod["spec"]["containers"][at]["resources"]["limits"]["memory"] = json!("1Gi"));
    assert_eq!(fixed, pod);
}
