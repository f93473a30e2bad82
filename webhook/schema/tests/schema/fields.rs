use serde_json::{Value, json};
use wasmgate_schema::Catalog;

use crate::{as_v3, catalog_of, crd, kind, list, object, paths, pod, swagger, to, unknown};

fn widget(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"labels": {"a": "b"}}, "spec": spec})
}

fn in_a_crd(schema: Value, spec: Value) -> Vec<String> {
    let mut catalog = catalog_of(swagger());
    assert_eq!(catalog.add_crds([&crd(object("", json!({"spec": schema})))]), 1);
    paths(&catalog, &widget(spec))
}

#[test]
fn v2_and_v3_name_the_same_fields() {
    let mut pod = pod(json!({
        "os": {"name": "linux"},
        "nodeSelector": {"any": "key"},
        "containers": [{"$patch": "delete"}, {"name": "b", "resizePolicy": [], "resources": {"limits": {"x/y": 1}}}],
        "volumes": [{"name": "a", "emptyDir": {"free": {"form": 1}}}],
    }));
    pod["metadata"]["colour"] = Value::Null;
    for document in [swagger(), as_v3(&swagger())] {
        let expected = ["metadata.colour", "spec.os", "spec.containers[1].resizePolicy"];
        assert_eq!(paths(&catalog_of(document), &pod), expected);
    }
}

#[test]
fn hints_name_a_spelling_or_a_place() {
    for (container, hint) in [
        (json!({"imagePulPolicy": "Never"}), Some("did you mean imagePullPolicy?")),
        (json!({"image_pull_policy": "Never"}), Some("did you mean imagePullPolicy?")),
        (json!({"Image": "a"}), Some("did you mean image?")),
        (json!({"iamge": "a"}), Some("did you mean image?")),
        (json!({"image": "a", "images": "a"}), None),
        (
            json!({"resources": null, "limits": {}}),
            Some("does it belong under spec.containers[0].resources?"),
        ),
        (json!({"nodeSelector": {}}), Some("does it belong under spec?")),
        (json!({"restartPolicy": "Never"}), Some("does it belong under spec?")),
        (json!({"resizePolicy": []}), None),
        (json!({"": 1}), None),
    ] {
        let found = unknown(&catalog_of(swagger()), &pod(json!({"containers": [container]})));
        assert_eq!(found[0].hint.as_ref().map(ToString::to_string).as_deref(), hint, "{container}");
    }
}

#[test]
fn a_crd_is_read_as_the_api_server_prunes() {
    let with = |mut schema: Value, key: &str| {
        schema[format!("x-kubernetes-{key}")] = true.into();
        schema
    };
    let closed = || object("a", json!({}));
    let keeps = |schema| with(schema, "preserve-unknown-fields");
    let embedded = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "b": 1}, "c": 1});
    let choice = json!({"type": "object", "properties": {"a": {}}, "oneOf": [{"required": ["a"]}]});
    let cases: [(Value, Value, &[&str]); 12] = [
        (closed(), json!({"a": 1, "b": 1}), &["spec.b"]),
        (json!({"type": "object"}), json!({"b": 1}), &["spec.b"]),
        (keeps(json!({"type": "object"})), json!({"b": {"c": [{"d": 1}]}}), &[]),
        (keeps(object("", json!({"in": closed()}))), json!({"b": 1, "in": {"b": 1}}), &["spec.in.b"]),
        (keeps(list(closed())), json!([{"b": 1}]), &[]),
        (json!({"type": "object", "additionalProperties": closed()}), json!({"k": {"b": 1}}), &["spec.k.b"]),
        (json!({"type": "object", "additionalProperties": true}), json!({"k": 1}), &[]),
        (with(closed(), "embedded-resource"), embedded.clone(), &["spec.metadata.b", "spec.c"]),
        (keeps(with(closed(), "embedded-resource")), embedded, &["spec.metadata.b"]),
        (
            with(json!({"anyOf": [{"type": "integer"}, {"type": "string"}]}), "int-or-string"),
            json!("5%"),
            &[],
        ),
        (choice, json!({"a": 1}), &[]),
        (json!({"type": "string"}), json!({"wrong": "type"}), &[]),
    ];
    for (schema, spec, expected) in cases {
        assert_eq!(in_a_crd(schema.clone(), spec), expected, "{schema}");
    }
}

#[test]
fn of_crds_with_one_name_none_wins() {
    let with_spec = |spec| crd(object("", json!({"spec": spec})));
    let stable = with_spec(object("port", json!({})));
    let experimental = with_spec(object("port", json!({"retry": object("attempts", json!({}))})));
    let widget = widget(json!({"port": 1, "retry": {"attempts": 1, "typo": 1}, "none": 1}));
    let mut catalog = Catalog::default();
    for crds in [[&stable, &experimental], [&experimental, &stable]] {
        assert_eq!(catalog.add_crds(crds), 1);
        let mut found: Vec<_> =
            unknown(&catalog, &widget).iter().map(|it| format!("{} {}", it.path, it.is_disputed)).collect();
        found.sort();
        assert_eq!(found, ["spec.none false", "spec.retry true", "spec.retry.typo false"]);
    }
    catalog.add_crds([&experimental]);
    assert_eq!(paths(&catalog, &widget), ["spec.retry.typo", "spec.none"]);
}

#[test]
fn an_old_crd_prunes_only_when_it_says_so() {
    let schema = object("", json!({"spec": object("a", json!({}))}));
    for (preserve, schema, count) in [
        (json!(null), &schema, 0),
        (json!(true), &schema, 0),
        (json!(false), &schema, 1),
        (json!(false), &json!(null), 0),
    ] {
        let mut old = crd(Value::Null);
        old["apiVersion"] = "apiextensions.k8s.io/v1beta1".into();
        old["spec"] = json!({
            "group": "example.com", "version": "v1", "names": {"kind": "Widget"},
            "preserveUnknownFields": preserve, "validation": {"openAPIV3Schema": schema},
        });
        let mut catalog = catalog_of(swagger());
        catalog.add_crds([&old]);
        assert_eq!(paths(&catalog, &widget(json!({"b": 1}))).len(), count, "{old}");
    }
}

#[test]
fn odd_references_give_no_findings_and_end() {
    let props = object("$ref", json!({"properties": {"additionalProperties": to("Props")}}));
    let spec = json!({"raw": to("runtime.RawExtension"), "lost": to("Missing"), "loop": to("Loop"), "schema": to("Props")});
    let definitions = json!({
        "Widget": kind("example.com", "Widget", object("", spec)),
        "runtime.RawExtension": object("Raw", json!({})),
        "Loop": {"allOf": [to("Loop"), to("Loop"), 7]},
        "Props": props,
    });
    let catalog = catalog_of(json!({"swagger": "2.0", "definitions": definitions}));
    let schema = json!({"$ref": "x", "properties": {"properties": {"properties": {"a": {"typo": 1}}}}});
    let found = paths(
        &catalog,
        &widget(json!({"raw": {"a": 1}, "lost": {"a": 1}, "loop": {"a": 1}, "schema": schema})),
    );
    assert_eq!(found, ["spec.schema.properties.properties.properties.a.typo"]);
}

#[test]
fn a_document_of_1_5_is_read_by_its_paths() {
    let post = json!({"post": {"parameters": [{"in": "body", "schema": to("v1.Pod")}]}});
    let definitions =
        json!({"v1.Pod": object("", json!({"metadata": {}, "spec": object("hostPID", json!({}))}))});
    let old = json!({"swagger": "2.0", "paths": {"/api/v1/namespaces/{namespace}/pods": post}, "definitions": definitions});
    assert_eq!(paths(&catalog_of(old), &pod(json!({"tolerations": []}))), ["spec.tolerations"]);
}
