//! Lookups by real modules, in an inventory that the test changes between two requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use wasmgate_core::{
    Chain, ClusterFacts, Facts, Lookup, Module, ObjectName, Policy, PolicySpec, RequestBuilder, from_value,
};
use wasmgate_loader::{Loader, unpack};

use crate::files::Folder;
use crate::foreign_rego::bundle;
use crate::support::guests::{self, rules};

const MANY: usize = 20_000;

/// One policy for ConfigMaps, with the default limits.
struct Reader(Chain);

impl Reader {
    fn new(module: &Module, lookups: Value) -> Self {
        let spec =
            json!({"name": "p", "module": "p.wasm", "rules": rules("", "configmaps"), "lookups": lookups});
        let (spec, facts): (PolicySpec, _) =
            (from_value(&spec).unwrap(), Facts::new(ClusterFacts::default()));
        let policy = Arc::new(Policy::new(&spec, module, &facts).unwrap());
        let chain = Chain::new(vec![policy], ClusterFacts::default(), Arc::default());
        chain.lookups().iter().for_each(|lookup| chain.inventory().replace(lookup, BTreeMap::new()));
        Self(chain)
    }

    fn lookup(&self, kind: &str) -> &Lookup {
        self.0.lookups().iter().find(|lookup| lookup.kind == kind).unwrap()
    }

    fn list(&self, objects: impl Iterator<Item = Value>) {
        let lookup = self.lookup("ConfigMap");
        self.0
            .inventory()
            .replace(lookup, objects.map(|it| (ObjectName::of(&it), lookup.keep(&it))).collect());
    }

    fn store(&self, object: &Value, exists: bool) {
        let lookup = self.lookup(object["kind"].as_str().unwrap());
        self.0.inventory().update(lookup, ObjectName::of(object), exists.then(|| lookup.keep(object)));
    }

    fn messages(&self, value: &str) -> Vec<String> {
        let review = RequestBuilder::create(&object("ConfigMap", "new", "new", value)).build().unwrap();
        self.0.admit(&review).findings.into_iter().map(|finding| finding.message).collect()
    }
}

fn compile(bytes: &[u8]) -> Module {
    Loader::new().unwrap().compile(&unpack(bytes).unwrap()).unwrap()
}

fn of_kinds(kinds: &[&str]) -> Value {
    kinds.iter().map(|kind| json!({"apiVersion": "v1", "kind": kind})).collect()
}

fn object(kind: &str, namespace: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, "data": {"value": value}})
}

/// Together they are larger than a policy's memory, once they are parsed.
fn many() -> impl Iterator<Item = Value> {
    (0..MANY).map(|number| {
        let mut object =
            object("ConfigMap", &format!("n{}", number % 100), &format!("c{number}"), &format!("v{number}"));
        object["filler"] = Vec::from_iter(0..60).into();
        object
    })
}

#[test]
fn rego_sees_each_change_at_once() {
    let kinds = ["ConfigMap", "Secret", "Node"];
    let reader = Reader::new(&compile(&bundle("paths/violation", "wasm")), of_kinds(&kinds));
    let stored = std::cell::RefCell::new(BTreeMap::new());
    let writes = proptest::collection::vec(
        (0..3_usize, "[ab]", "[xy]", proptest::option::weighted(0.35, "[1-9]")),
        1..6,
    );
    let config = Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&writes, |writes| {
        let mut stored = stored.borrow_mut();
        for (kind, namespace, name, value) in writes {
            let (kind, namespace) = (kinds[kind], if kind == 2 { "" } else { &namespace });
            reader.store(
                &object(kind, namespace, &name, value.as_deref().unwrap_or_default()),
                value.is_some(),
            );
            let scope =
                if namespace.is_empty() { "cluster".to_owned() } else { format!("namespace/{namespace}") };
            stored.insert(format!("{scope}/v1/{kind}/{name}"), value);
        }
        let mut expected: BTreeSet<_> =
            stored.iter().filter_map(|(path, value)| Some(format!("{path}/{}", value.as_ref()?))).collect();
        expected.extend((!expected.is_empty()).then(|| "inventory".to_owned()));
        prop_assert_eq!(reader.messages(""), Vec::from_iter(expected));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn rego_reads_a_large_kind_at_the_default_limits() {
    let reader = Reader::new(&compile(&bundle("unique/violation", "wasm")), of_kinds(&["ConfigMap"]));
    assert!(reader.messages("v7").is_empty());
    // More changes than are remembered, so the request waits for a new snapshot.
    reader.list(many());
    assert_eq!(reader.messages("v7"), ["c7"]);
    reader.store(&object("ConfigMap", "n7", "c7", ""), false);
    reader.store(&object("ConfigMap", "other", "late", "v8"), true);
    assert!(reader.messages("v7").is_empty());
    assert_eq!(reader.messages("v8"), ["c8", "late"]);
    let reader = Reader(Chain::new(reader.0.policies().to_vec(), ClusterFacts::default(), Arc::default()));
    assert!(reader.messages("v8")[0].contains("v1 ConfigMap has not been read"));
}

/// Runs `query` a thousand times. It then denies with the JSON of the node that `pick` makes of the result.
fn showing(query: Value, pick: &str) -> Module {
    let query = query.to_string();
    let body = format!(
        "(local $node i32) (local $count i32)
         (loop $again
           (local.set $node (call $lookup (i32.const 0) (i32.const {})))
           (local.set $count (i32.add (local.get $count) (i32.const 1)))
           (br_if $again (i32.lt_u (local.get $count) (i32.const 1000))))
         {pick}
         (call $report (i32.const 0) (local.get $node) (i32.const 0) (i32.const 0) (i32.const 500)
           (call $read (i32.const 2) (local.get $node) (i32.const 500) (i32.const 60000)))",
        query.len()
    );
    compile(&guests::module(&query, &body))
}

#[test]
fn a_module_goes_through_a_large_list_at_the_default_limits() {
    let last = "(local.set $node (call $first (local.get $node)))
        (loop $on (if (call $next (local.get $node)) (then (local.set $node (call $next (local.get $node))) (br $on))))";
    let module = showing(json!({"apiVersion": "v1", "kind": "ConfigMap"}), last);
    let reader = Reader::new(&module, of_kinds(&["ConfigMap"]));
    assert_eq!(reader.messages(""), ["null"]);
    reader.list(many());
    assert_eq!(reader.messages(""), [many().nth(9999).unwrap().to_string()]);
}

#[test]
fn a_module_finds_objects_by_a_declared_key() {
    let lookups =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "fields": ["data"], "keys": ["data.value"]}]);
    let found = |extra: Value| {
        let mut query = json!({"apiVersion": "v1", "kind": "ConfigMap"});
        json_patch::merge(&mut query, &extra);
        let reader = Reader::new(&showing(query, ""), lookups.clone());
        reader.list(many().take(5).chain([object("ConfigMap", "other", "twin", "v3")]));
        reader.messages("").join("")
    };
    let (third, twin) = (object("ConfigMap", "n3", "c3", "v3"), object("ConfigMap", "other", "twin", "v3"));
    assert_eq!(found(json!({"key": "data.value", "value": "v3"})), json!([third, twin]).to_string());
    assert_eq!(
        found(json!({"key": "data.value", "value": "v3", "namespace": "other"})),
        json!([twin]).to_string()
    );
    assert_eq!(found(json!({"key": "data.value", "value": 3})), "[]");
    assert_eq!(found(json!({"namespace": "n3", "name": "c3"})), third.to_string());
    assert!(
        found(json!({"key": "data", "value": 3})).contains(r#"by "data", which is not among their `keys`"#)
    );
    assert!(found(json!({"value": "v3"})).contains("a name, or a key and a value"));
}

#[test]
fn cel_finds_objects_by_the_key_that_it_names() {
    let config = |key: &str| {
        let expression = format!(
            "resource.Find('v1', 'configmaps', '', {key}, object.data.value).items.all(it, it.metadata.name == object.metadata.name)"
        );
        let settings =
            json!({"dialect": "kyverno", "validations": [{"expression": expression, "message": "taken"}]});
        let lookups = json!([{"apiVersion": "v1", "kind": "ConfigMap", "fields": ["metadata.labels"]}]);
        let policy = json!({"name": "p", "module": "builtin:cel", "rules": rules("", "configmaps"), "settings": settings, "lookups": lookups});
        json!({"policies": [policy]}).to_string()
    };
    let objects = [("a", "1"), ("b", "2"), ("c", "1")]
        .map(|(name, value)| object("ConfigMap", name, name, value).to_string());
    let check = |key: &str| {
        let folder = Folder::of(&[("config.yaml", &config(key)), ("objects.json", &objects.join("\n"))]);
        folder.run(&["check", "--config", "config.yaml", "-f", "objects.json", "-o", "json"])
    };
    let report = check("'data.value'").exits(1).json();
    assert_eq!(Vec::from_iter(report["findings"].as_array().unwrap().iter().map(|it| &it["line"])), [1, 3]);
    check("object.kind").exits(2).says(&["the key in resource.Find() must be a string literal"]);
    check("'data[0]'").exits(2).says(&[r#""data[0]" is not a field"#]);
}

/// The lines of the objects that `check` refuses. Each object has a line of its own.
fn refused_lines(policies: Value, objects: &[Value]) -> Vec<u64> {
    let objects = Vec::from_iter(objects.iter().map(Value::to_string)).join("\n");
    let folder = Folder::of(&[
        ("config.yaml", &json!({"policies": policies}).to_string()),
        ("objects.json", &objects),
    ]);
    let report =
        folder.run(&["check", "--config", "config.yaml", "-f", "objects.json", "-o", "json"]).exits(1).json();
    let refusals = report["findings"].as_array().unwrap().iter().filter(|it| it["level"] == "refused");
    refusals.map(|it| it["line"].as_u64().unwrap()).collect()
}

#[test]
fn check_finds_an_object_in_the_version_that_it_is_converted_to() {
    let ingress = |version: &str, name: &str| {
        let (metadata, spec) =
            (json!({"name": name, "namespace": name}), json!({"rules": [{"host": "a.example"}]}));
        json!({"apiVersion": version, "kind": "Ingress", "metadata": metadata, "spec": spec})
    };
    let policies = ["legacy-apis", "unique-ingress-hosts"]
        .map(|it| json!({"name": it, "module": format!("builtin:{it}")}));
    for second in ["networking.k8s.io/v1", "networking.k8s.io/v1beta1"] {
        assert_eq!(
            refused_lines(json!(policies), &[ingress("extensions/v1beta1", "a"), ingress(second, "b")]),
            [1, 2]
        );
    }
}

#[test]
fn params_have_their_defaults_and_are_selected_by_labels_that_fields_leave_out() {
    let selector = json!({"matchLabels": {"use": "yes"}});
    let settings = json!({
        "paramRef": {"apiVersion": "v1", "kind": "Service", "selector": selector, "parameterNotFoundAction": "Allow"},
        "validations": [{"expression": "params.spec.?type.orValue('') != object.data.value"}],
    });
    let lookups = json!([{"apiVersion": "v1", "kind": "Service", "fields": ["spec.type"]}]);
    let policy = json!({"name": "p", "module": "builtin:cel", "rules": rules("", "configmaps"), "settings": settings, "lookups": lookups});
    let metadata = json!({"name": "s", "labels": {"use": "yes"}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}});
    let [same, other] =
        ["ClusterIP", "NodePort"].map(|value| object("ConfigMap", "default", &value.to_lowercase(), value));
    assert_eq!(refused_lines(json!([policy]), &[same, other, service]), [1]);
}
