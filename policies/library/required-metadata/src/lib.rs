use std::collections::BTreeMap;

use kube_formats::names::is_label_key;
use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate, Settings);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    labels: Vec<String>,
    annotations: Vec<String>,
    allowed_values: BTreeMap<String, Vec<String>>,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        let keys = || self.labels.iter().chain(&self.annotations);
        if keys().next().is_none() {
            return Err("it requires nothing; state such as `labels: [team]`".to_owned());
        }
        if let Some(key) = keys().find(|key| !is_label_key(key)) {
            return Err(format!("{key:?} cannot be the key of a label or an annotation"));
        }
        match self.allowed_values.keys().find(|key| keys().all(|required| required != *key)) {
            Some(key) => Err(format!("allowedValues: {key:?} is not among the labels or the annotations")),
            None => Ok(()),
        }
    }
}

fn evaluate(request: Request, settings: &Settings) {
    let metadata = request.object().get("metadata");
    for (field, word, keys) in
        [("labels", "label", &settings.labels), ("annotations", "annotation", &settings.annotations)]
    {
        for key in keys.iter().filter(|_| request.object().exists()) {
            let (node, allowed) = (metadata.get(field).get(key), settings.allowed_values.get(key));
            let choices = || {
                allowed
                    .map(|values| format!(", with one of the values {}", values.join(", ")))
                    .unwrap_or_default()
            };
            let value = node.string().unwrap_or_default();
            let admits = |pattern: &String| {
                pattern.strip_suffix('*').map_or(*pattern == value, |start| value.starts_with(start))
            };
            if value.is_empty() {
                node.with_code(&format!("missing-{word}")).deny(&format!("add this {word}{}", choices()));
            } else if allowed.is_some_and(|values| !values.iter().any(admits)) {
                node.with_code(&format!("{word}-value")).deny(&format!("replace this {word}{}", choices()));
            }
        }
    }
}
