//! Runs the policy natively. Real API servers judge its results in the end-to-end tests.

mod ingress;

use wasmgate_sdk::testing::{Case, Verdict};
use wasmgate_sdk::{Value, json, serde_json};

fn run(case: Case) -> Verdict {
    let verdict = case.run_with_settings(legacy_apis::evaluate);
    assert_eq!(verdict.failure, None);
    verdict
}

fn upgrade(object: &Value) -> Verdict {
    run(Case::create(object.clone()))
}

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "shop"}, "spec": spec})
}

/// The result of an upgrade, which a second pass must leave alone.
#[track_caller]
fn converted(object: &Value) -> Value {
    let verdict = upgrade(object);
    assert!(verdict.changed && !verdict.is_denied(), "{verdict:?}");
    assert!(upgrade(&verdict.object).is_silent(), "{verdict:?}");
    verdict.object
}

#[track_caller]
fn assert_denied_at(object: &Value, path: &str) {
    let verdict = upgrade(object);
    assert_eq!(verdict.denials.iter().map(|denial| &denial.path).collect::<Vec<_>>(), [path], "{object}");
    assert!(!verdict.changed);
}

fn shared_cases() -> Vec<Value> {
    serde_json::from_str(include_str!("../../../../tests/cases/legacy.json")).expect("the cases are JSON")
}
