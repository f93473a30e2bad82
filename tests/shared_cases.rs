//! The sample cases, through the wasm modules.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Run, Server, Verdict, cases, wasmgate};

#[test]
fn dns_cases() {
    let mut servers = HashMap::new();
    for case in cases("dns") {
        let module = format!("builtin:{}", case["policy"].as_str().unwrap());
        let policy = json!({"name": "dns", "module": module, "settings": case["settings"]});
        let config = json!({"cluster": case["cluster"], "policies": [policy]}).to_string();
        let server = servers.entry(config).or_insert_with_key(|config| Server::with_config(config));
        let verdict = check(server, &case);
        let text = match verdict.object["data"].as_object() {
            Some(data) => data.values().map(|value| value.as_str().unwrap()).collect(),
            None => verdict.object["spec"].to_string(),
        };
        texts(&case["contains"])
            .for_each(|part| assert!(text.contains(part), "{}: no {part} in {text}", case["name"]));
        texts(&case["lacks"])
            .for_each(|part| assert!(!text.contains(part), "{}: {part} in {text}", case["name"]));
    }
}

#[test]
fn placeholder_cases() {
    let server = Server::start();
    for case in cases("placeholders") {
        let message = check(&server, &case).message;
        for part in texts(&case["message_contains"]) {
            assert!(message.contains(part), "{}: no {part} in {message}", case["name"]);
        }
    }
}

/// Checks the outcome, that a second pass over the result changes nothing, and that `fix` agrees.
fn check(server: &Server, case: &Value) -> Verdict {
    let verdict = server.create(&case["object"]);
    let outcome = match (verdict.allowed, verdict.patch.is_some(), verdict.warnings.is_empty()) {
        (false, ..) => "denied",
        (true, true, false) => "mutated",
        (true, true, true) => "mutated in silence",
        (true, false, false) => "warned",
        (true, false, true) => "unchanged",
    };
    assert_eq!(outcome, case["expect"], "{}: {verdict:?}", case["name"]);
    assert!(!verdict.warns("the policy failed"), "{}: {verdict:?}", case["name"]);
    let second = server.create(&verdict.object);
    assert_eq!((second.allowed, &second.patch), (verdict.allowed, &None), "{}", case["name"]);
    assert_fix_agrees(server, case, &verdict);
    verdict
}

fn assert_fix_agrees(server: &Server, case: &Value, verdict: &Verdict) {
    let mut fix = wasmgate(&["fix", "-f", "-"]);
    if server.folder().join("config.yaml").exists() {
        fix.arg("--config").arg(server.folder().join("config.yaml"));
    }
    let fixed = fix.run_with_stdin(case["object"].to_string()).exits(i32::from(!verdict.allowed));
    assert_eq!(fixed.json(), verdict.object, "{}", case["name"]);
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap())
}
