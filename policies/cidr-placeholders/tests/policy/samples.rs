use cidr_placeholders::evaluate;
use wasmgate_sdk::testing::Case;
use wasmgate_sdk::{Value, serde_json};

#[test]
fn every_sample_case_gets_its_verdict() -> Result<(), serde_json::Error> {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../../../tests/cases/placeholders.json"))?;
    assert!(!cases.is_empty());
    for case in cases {
        let verdict = Case::create(case["object"].clone()).run(evaluate);
        let said: String = verdict.denials.iter().map(ToString::to_string).collect();
        let is_right = if case["expect"] == "denied" { verdict.is_denied() } else { verdict.is_silent() };
        assert!(is_right, "{}: {said} {:?}", case["name"], verdict.warnings);
        for part in case["message_contains"].as_array().unwrap() {
            assert!(said.contains(part.as_str().unwrap()), "{}: no {part} in {said}", case["name"]);
        }
    }
    Ok(())
}
