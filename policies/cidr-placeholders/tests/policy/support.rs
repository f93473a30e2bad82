use wasmgate_sdk::testing::{Case, Finding, Verdict};
use wasmgate_sdk::{Value, json};

/// Every form of token.
pub const TOKENS: [&str; 20] = [
    "${POD_CIDR}",
    "${POD_CIDR:-10.244.0.0/16}",
    "${POD_CIDR:-${FALLBACK}}",
    "${{ vars.POD_CIDR }}",
    "$POD_CIDR",
    "$(POD_CIDR)",
    "{{POD_CIDR}}",
    "{{ .Values.podCIDR }}",
    "{{ pods | default('x', true) }}",
    "<pod-cidr>",
    "<your pod network>",
    "<01-blue-cidr>",
    "<1st network>",
    "<no value>",
    "<nil>",
    "<%= @pods %>",
    "__POD_CIDR__",
    "%{pods}",
    "%POD_CIDR%",
    "${réseau_pod}",
];

pub fn run(object: &Value) -> Verdict {
    Case::create(object.clone()).run(cidr_placeholders::evaluate)
}

pub fn resource(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "subject"}, "spec": spec})
}

pub fn custom(spec: Value) -> Value {
    resource("net.example.com/v1", "Segment", spec)
}

pub fn config_map(key: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "subject"}, "data": {key: text}})
}

pub fn node_file(name: &str, text: &str) -> Value {
    json!({"apiVersion": "wasmgate.dev/v1", "kind": "NodeFile", "metadata": {"name": name}, "data": {name: text}})
}

pub fn pod(mut container: Value) -> Value {
    container["name"] = json!("main");
    container["image"] = json!("registry.example.com/tool:1.0");
    resource("v1", "Pod", json!({"containers": [container]}))
}

/// Exactly one denial, of `value`, which names `key`.
#[track_caller]
pub fn assert_denied(object: &Value, key: &str, value: &str) {
    let verdict = run(object);
    assert!(is_only(&verdict.denials, key, value) && verdict.warnings.is_empty(), "{verdict:?}");
}

#[track_caller]
pub fn assert_warned(object: &Value, key: &str, value: &str) {
    let verdict = run(object);
    assert!(is_only(&verdict.warnings, key, value) && !verdict.is_denied(), "{verdict:?}");
}

#[track_caller]
pub fn assert_silent(object: &Value) {
    let verdict = run(object);
    assert!(verdict.is_silent(), "{verdict:?}");
}

fn is_only(findings: &[Finding], key: &str, value: &str) -> bool {
    matches!(findings, [only] if only.value == value && only.message.contains(key))
}
