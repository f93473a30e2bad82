use std::collections::BTreeMap;

use serde::Deserialize;
use wasmgate_sdk::{Request, policy};

policy!(evaluate, Settings);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    labels: BTreeMap<String, String>,
}

impl wasmgate_sdk::Settings for Settings {}

fn evaluate(request: Request, settings: &Settings) {
    let labels = request.object().at("metadata.labels");
    for (key, value) in &settings.labels {
        let label = labels.get(key);
        if !label.exists() {
            label.set(value);
        }
    }
}
