//! Runs the sample cases of one DNS policy, for its native tests.

use wasmgate_sdk::testing::{Case, Verdict};
use wasmgate_sdk::{Value, serde_json};

/// Checks each case of `policy` in the JSON text `cases`, and that a second pass changes nothing.
/// Returns how many there were.
pub fn check(cases: &str, policy: &str, evaluate: impl Fn(Case) -> Verdict) -> usize {
    let mut cases: Vec<Value> = serde_json::from_str(cases).expect("the cases are a JSON list");
    cases.retain(|case| case["policy"] == policy);
    for case in &cases {
        let name = &case["name"];
        let run = |object: &Value| {
            evaluate(
                Case::create(object.clone())
                    .cluster(case["cluster"].clone())
                    .settings(case["settings"].clone()),
            )
        };
        let verdict = run(&case["object"]);
        assert_eq!(outcome(&verdict), case["expect"], "{name}: {verdict:?}");
        let text = match verdict.object["data"].as_object() {
            Some(data) => data.values().filter_map(Value::as_str).collect(),
            None => verdict.object["spec"].to_string(),
        };
        for (list, is_wanted) in [("contains", true), ("lacks", false)] {
            for part in case[list].as_array().into_iter().flatten().filter_map(Value::as_str) {
                assert_eq!(text.contains(part), is_wanted, "{name} {list} {part}: {text}");
            }
        }
        assert!(!run(&verdict.object).changed, "{name} changed on a second pass");
    }
    cases.len()
}

/// A verdict in the words of the cases.
pub fn outcome(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict { failure: Some(_), .. } => "failed",
        _ if verdict.is_denied() => "denied",
        Verdict { changed: true, .. } => "mutated",
        _ if verdict.is_silent() => "unchanged",
        _ => "warned",
    }
}
