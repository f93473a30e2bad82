use super::*;

const KEEP: &str = "x-kubernetes-preserve-unknown-fields";
const ROOT: &str = "spec.validation.openAPIV3Schema";

fn definition(mut spec: Value) -> Value {
    spec["version"] = "v1".into();
    object("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", spec)
}

fn with_schema(schema: Value) -> Value {
    definition(json!({"validation": {"openAPIV3Schema": schema}}))
}

#[test]
fn every_level_keeps_unknown_fields() {
    let result = converted(&with_schema(json!({"properties": {
        "metadata": {"type": "object", "description": "Standard.",
            "properties": {"name": {"maxLength": 9}, "labels": {"type": "object"}}},
        "list": {"type": "array", "items": {"type": "object"}},
        "bare": {"type": "array"},
        "map": {"type": "object", "additionalProperties": {"type": "object"}},
        "free": {"type": "object", "additionalProperties": true},
        "untyped": {"properties": {"size": {"type": "integer"}}},
        "port": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
    }})));
    let expected = json!({"type": "object", KEEP: true, "properties": {
        "metadata": {"type": "object", "properties": {"name": {"maxLength": 9, "type": "string"}}},
        "list": {"type": "array", "items": {"type": "object", KEEP: true}},
        "bare": {"type": "array", "items": {KEEP: true}},
        "map": {"type": "object", "additionalProperties": {"type": "object", KEEP: true}},
        "free": {"type": "object", KEEP: true},
        "untyped": {"properties": {"size": {"type": "integer"}}, KEEP: true},
        "port": {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": true},
    }});
    assert_eq!(result["spec"]["versions"][0]["schema"]["openAPIV3Schema"], expected);
}

#[test]
fn shared_parts_go_to_each_version_and_the_webhook_is_nested() {
    let result = converted(&definition(json!({
        "preserveUnknownFields": false,
        "versions": [{"name": "v1"}, {"name": "v2"}],
        "validation": {"openAPIV3Schema": {"type": "object"}},
        "subresources": {"status": {}},
        "additionalPrinterColumns": [{"JSONPath": ".a"}],
        "conversion": {"strategy": "Webhook", "webhookClientConfig": {"url": "https://example.com"}},
    })));
    let version = |name| {
        json!({"name": name, "schema": {"openAPIV3Schema": {"type": "object"}}, "subresources": {"status": {}},
            "additionalPrinterColumns": [{"jsonPath": ".a"}]})
    };
    let webhook =
        json!({"clientConfig": {"url": "https://example.com"}, "conversionReviewVersions": ["v1beta1"]});
    let expected = json!({"preserveUnknownFields": false, "versions": [version("v1"), version("v2")],
        "scope": "Namespaced", "conversion": {"strategy": "Webhook", "webhook": webhook}});
    assert_eq!(result["spec"], expected);
}

#[test]
fn what_has_no_structural_form_is_denied() {
    let faults = [
        (json!({"properties": {"a": {"anyOf": [{"type": "boolean"}]}}}), "properties.a.anyOf[0].type"),
        (json!({"properties": {"a": {"type": "array", "items": [{}]}}}), "properties.a.items"),
        (json!({"properties": {"metadata": {"required": ["labels"]}}}), "properties.metadata.required"),
        (
            json!({"properties": {"metadata": {"properties": {"labels": {"required": ["team"]}}}}}),
            "properties.metadata.properties.labels",
        ),
        (json!({"oneOf": [{"properties": {"a": {}}}]}), "oneOf[0].properties.a"),
    ];
    for (schema, place) in faults {
        assert_denied_at(&with_schema(schema), &format!("{ROOT}.{place}"));
    }
    assert_denied_at(&definition(json!({"group": "snapshot.storage.k8s.io"})), "spec.group");
    assert_denied_at(&definition(json!({"preserveUnknownFields": false})), "spec.validation");
    assert_denied_at(&definition(json!({"versions": [{"name": "v2"}]})), "spec.version");
}
