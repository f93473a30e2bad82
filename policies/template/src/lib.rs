use serde::Deserialize;
use wasmgate_sdk::{Request, policy};

policy!(evaluate, Settings);

fn evaluate(request: Request, settings: &Settings) {
    let labels = request.object().at("metadata.labels");
    for key in &settings.labels {
        if !labels.get(key).exists() {
            let label = labels.get(key).with_code("missing-label");
            label.deny("every workload needs this label");
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    labels: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            labels: vec!["team".to_owned()],
        }
    }
}

impl wasmgate_sdk::Settings for Settings {}

// `cargo test` runs this natively. `wasmgate policy test` runs the cases in tests/ on the module.
#[test]
fn a_missing_label_is_denied() {
    use wasmgate_sdk::{json, testing::Case};

    let deployment =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}});
    let verdict = Case::create(deployment).run_with_settings(evaluate);
    assert_eq!(verdict.denials[0].path, "metadata.labels.team");
    assert_eq!(verdict.codes, ["missing-label"]);
}
