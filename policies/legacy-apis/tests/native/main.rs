//! Runs the policy natively. Real API servers judge its results in the end-to-end tests.

mod crd;
mod ingress;
mod other_kinds;
mod patches;
mod round_trip;
mod targets;
mod unserved;
mod workloads;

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

fn convert_to(api_version: &str, object: &Value) -> Verdict {
    run(Case::create(object.clone()).settings(json!({"convertTo": api_version})))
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

#[test]
fn shared_cases_end_as_labelled() {
    for case in shared_cases() {
        let verdict = upgrade(&case["object"]);
        if case["expect"] == "refused" {
            assert!(verdict.is_denied() && !verdict.changed, "{}", case["name"]);
            continue;
        }
        assert_eq!(converted(&case["object"])["apiVersion"], case["expected"]["apiVersion"]);
        assert_eq!(verdict.warnings.is_empty(), case["expect"] == "converted", "{}", case["name"]);
    }
}

/// Replaces each part of each case in turn with a value of another type.
#[test]
fn no_malformed_object_panics_or_changes_twice() {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, inner)| {
                pointers(inner, format!("{at}/{}", key.replace('/', "~1")), found);
            }),
            Value::Array(items) => {
                items.iter().take(1).for_each(|inner| pointers(inner, format!("{at}/0"), found))
            }
            _ => {}
        }
        found.push(at);
    }
    for case in shared_cases() {
        let mut places = Vec::new();
        pointers(&case["object"], String::new(), &mut places);
        for (place, junk) in places
            .iter()
            .flat_map(|place| [json!(null), json!("é"), json!([7]), json!({})].map(|junk| (place, junk)))
        {
            let mut broken = case["object"].clone();
            *broken.pointer_mut(place).expect("the pointer came from this object") = junk;
            assert!(!upgrade(&upgrade(&broken).object).changed, "{broken}");
        }
    }
}
