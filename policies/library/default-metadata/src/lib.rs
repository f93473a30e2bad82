use std::collections::BTreeMap;

use kube_formats::names::{is_label_key, is_label_value};
use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate, Settings);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        if self.labels.is_empty() && self.annotations.is_empty() {
            return Err("it has nothing to add; state such as `labels: {team: unassigned}`".to_owned());
        }
        if let Some(key) = self.labels.keys().chain(self.annotations.keys()).find(|key| !is_label_key(key)) {
            return Err(format!("{key:?} cannot be the key of a label or an annotation"));
        }
        match self.labels.iter().find(|(_, value)| !is_label_value(value)) {
            Some((key, value)) => Err(format!("labels.{key}: {value:?} cannot be the value of a label")),
            None => Ok(()),
        }
    }
}

fn evaluate(request: Request, settings: &Settings) {
    for (field, code, defaults) in
        [("labels", "label", &settings.labels), ("annotations", "annotation", &settings.annotations)]
    {
        for (key, value) in defaults.iter().filter(|_| request.object().exists()) {
            let node = request.object().get("metadata").get(field).get(key);
            if !node.exists() {
                node.set(value);
                node.with_code(code).explain(&format!("the default of {key} is {value:?}"));
            }
        }
    }
}
