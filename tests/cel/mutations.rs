//! Mutations beside a MutatingAdmissionPolicy.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wasmgate_core::merge_keys::{ListType, is_atomic_map, list_type};

use super::{ADMISSION, admission_policy, dry_run, entry, generator, one_of};
use crate::support::{ControlPlane, Server, wait_until};

const CONFIGURATIONS: [&str; 14] = [
    "metadata: Object.metadata{labels: {'team': 'a', 'app': string(object.metadata.name)}}",
    "metadata: Object.metadata{finalizers: ['example.com/c', 'example.com/a']}",
    "metadata: Object.metadata{annotations: {'count': string(variables.count)}}",
    "metadata: Object.spec{labels: {'team': 'a'}}",
    "spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, workingDir: '/w'})}",
    "spec: Object.spec{containers: [Object.spec.containers{name: 'b', env: [Object.spec.containers.env{name: 'N', value: 'n'}]}]}",
    "spec: Object.spec{containers: [Object.spec.containers{name: 'a', ports: [Object.spec.containers.ports{containerPort: 80, name: 'web'}]}]}",
    "spec: Object.spec{containers: [Object.spec.containers{name: 'a', args: ['x']}]}",
    "spec: Object.spec{containers: [Object.spec.containers{image: 'x'}, Object.spec.containers{image: 'y'}]}",
    "spec: Object.spec{initContainers: []}",
    "spec: Object.spec{nodeSelector: {'a': 'b'}}",
    "spec: Object.spec{securityContext: Object.spec.securityContext{runAsUser: 1000, ?fsGroup: object.spec.?missing}}",
    "spec: Object.spec{hostname: null, subdomain: 's'}",
    "spec: Object.spec{hostname: object.spec.missing}",
];
const OPERATIONS: [&str; 17] = [
    "op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('example.com/a'), value: 'b'",
    "op: 'add', path: '/metadata/annotations', value: {'count': string(variables.count)}",
    "op: 'add', path: '/metadata/annotations/a', value: 'b'",
    "op: 'add', path: '/metadata/finalizers/-', value: 'example.com/z'",
    "op: 'add', path: '/metadata/finalizers/-1', value: 'example.com/y'",
    "op: 'add', path: '/spec/containers/0/env/1', value: Object.spec.containers.env{name: 'P', value: 'p'}",
    "op: 'add', path: '/spec/containers/5/tty', value: true",
    "op: 'add', path: '/spec/activeDeadlineSeconds', value: 60.0",
    "op: 'replace', path: '/spec/subdomain', value: 'r'",
    "op: 'replace', path: '/spec/containers/1/image', value: 'other'",
    "op: 'remove', path: '/spec/hostname'",
    "op: 'remove', path: '/spec/containers/-1'",
    "op: 'copy', from: '/spec/hostname', path: '/metadata/labels/host'",
    "op: 'move', from: '/metadata/labels/app', path: '/metadata/labels/was'",
    "op: 'test', path: '/spec/hostname', value: 'h'",
    "op: 'test', path: '/spec/subdomain', value: 's'",
    "op: 'test', path: '/spec/missing/a', value: 's'",
];

fn mutations() -> Vec<Vec<Value>> {
    let apply = |it: &str| json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": format!("Object{{{it}}}")}});
    let patch = |operations: &[&str]| {
        let operations: Vec<_> = operations.iter().map(|it| format!("JSONPatch{{{it}}}")).collect();
        json!({"patchType": "JSONPatch", "jsonPatch": {"expression": format!("[{}]", operations.join(", "))}})
    };
    let mut all: Vec<_> = CONFIGURATIONS
        .map(apply)
        .into_iter()
        .chain(OPERATIONS.map(|it| patch(&[it])))
        .map(|it| vec![it])
        .collect();
    let mut generator = generator();
    for _ in 0..40 {
        let operations = [0, 1].map(|_| *one_of(&OPERATIONS, &mut generator));
        all.push(vec![patch(&operations), apply(one_of::<&str>(&CONFIGURATIONS, &mut generator))]);
        // The order of a merged list depends on how the two lists interleave.
        let mut names: Vec<_> =
            (0..3).map(|_| *one_of(&["A", "B", "C", "D", "X", "Y"], &mut generator)).collect();
        names.dedup();
        let variables =
            format!("{}.map(it, Object.spec.containers.env{{name: it, value: 'new'}})", json!(names));
        all.push(vec![apply(&format!(
            "spec: Object.spec{{containers: [Object.spec.containers{{name: 'a', env: {variables}}}]}}"
        ))]);
    }
    all
}

pub fn agree(cluster: &ControlPlane) {
    let (all, mut entries) = (mutations(), Vec::new());
    for (index, mutations) in all.iter().enumerate() {
        let name = format!("m{index}");
        let mut spec = json!({"variables": [{"name": "count", "expression": "size(object.spec.containers)"}], "mutations": mutations});
        entries.push(entry(&name, spec.clone()));
        spec["reinvocationPolicy"] = json!("Never");
        cluster.create(
            &format!("{ADMISSION}/v1beta1/mutatingadmissionpolicies"),
            &admission_policy(&name, spec),
        );
        let binding = json!({"metadata": {"name": name}, "spec": {"policyName": name}});
        cluster.create(&format!("{ADMISSION}/v1beta1/mutatingadmissionpolicybindings"), &binding);
    }
    let _server = Server::builder("serve").config(json!({"policies": entries})).register(cluster).start();
    let variables = ["A", "B", "C", "D"].map(|name| json!({"name": name, "value": "old"}));
    let pod = json!({
        "metadata": {"name": "p", "labels": {"app": "web"}, "finalizers": ["example.com/a", "example.com/b"]},
        "spec": {"hostname": "h", "automountServiceAccountToken": false, "containers": [
            {"name": "a", "image": "a", "env": variables, "ports": [{"containerPort": 80}]}, {"name": "b", "image": "b"},
        ]},
    });
    let result = |engine, index: usize| {
        let (status, mut stored) = dry_run(cluster, &pod, engine, &format!("m{index}"));
        if status != 201 {
            return Err(stored["message"].take());
        }
        stored["metadata"]["labels"]["engine"].take();
        let metadata = ["labels", "annotations", "finalizers"].map(|key| stored["metadata"][key].take());
        Ok(json!([metadata, stored["spec"]]))
    };
    let acts = |engine, index| result(engine, index).map_or(true, |it| it.to_string().contains("\"new\""));
    wait_until("both engines act", || {
        result("server", 0).is_ok() && acts("server", all.len() - 1) && acts("wasmgate", all.len() - 1)
    });
    let mut differences = Vec::new();
    for (index, mutations) in all.iter().enumerate() {
        let [own, theirs] = ["wasmgate", "server"].map(|engine| result(engine, index));
        if own.as_ref().ok() != theirs.as_ref().ok() {
            let [own, theirs] = [own, theirs].map(|it| it.unwrap_or_else(|message| message));
            let change = json_patch::diff(&theirs, &own);
            differences.push(format!(
                "{}\n  there: {:.200}\n  here: {change}",
                json!(mutations),
                theirs.to_string()
            ));
        }
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}

pub fn merge_keys_are_those_of_the_schemas(cluster: &ControlPlane) {
    let document = cluster.get("/openapi/v2").unwrap();
    let mut walk = Walk { definitions: &document["definitions"], lists: 0, differences: BTreeSet::new() };
    for schema in
        walk.definitions.as_object().unwrap().values().filter(|it| it["properties"]["metadata"].is_object())
    {
        // Neither a list nor a review is ever stored, and the versions of an autoscaler differ.
        let is_stored =
            |kind: &&str| !["List", "Review", "Status", "Autoscaler"].iter().any(|it| kind.ends_with(it));
        if let Some(kind) = schema["x-kubernetes-group-version-kind"][0]["kind"].as_str().filter(is_stored) {
            walk.visit(schema, &[kind], false);
        }
    }
    assert!(
        walk.differences.is_empty() && walk.lists > 300,
        "of {} lists: {:#?}",
        walk.lists,
        walk.differences
    );
}

struct Walk<'a> {
    definitions: &'a Value,
    lists: usize,
    differences: BTreeSet<String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, field: &'a Value, path: &[&str], is_item: bool) {
        let schema =
            field["$ref"].as_str().map_or(field, |name| &self.definitions[name.rsplit('/').next().unwrap()]);
        let extension = |name: &str| field.get(name).unwrap_or(&schema[name]);
        let (is_right, is_merged) =
            match (schema["type"].as_str(), extension("x-kubernetes-list-type").as_str()) {
                (Some("array"), stated) => {
                    self.lists += 1;
                    match list_type(path) {
                        ListType::Atomic => (stated.is_none_or(|it| it == "atomic"), false),
                        ListType::Set => (stated == Some("set"), false),
                        ListType::Keyed(keys) => {
                            (*extension("x-kubernetes-list-map-keys") == json!(keys), true)
                        }
                    }
                }
                (Some("object"), _) => {
                    let is_atomic = extension("x-kubernetes-map-type") == "atomic";
                    (is_atomic_map(path, is_item) == is_atomic, !is_atomic)
                }
                _ => (true, false),
            };
        if !is_right {
            self.differences.insert(path.join("."));
        }
        if let Some(items) = schema.get("items").filter(|_| is_merged) {
            self.visit(items, path, true);
        }
        for (name, field) in schema["properties"].as_object().filter(|_| is_merged).into_iter().flatten() {
            if name != "status" {
                self.visit(field, &[path, &[name]].concat(), false);
            }
        }
    }
}
