use serde::Deserialize;
use wasmgate_sdk::{Request, policy};

policy!(evaluate, Settings);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    labels: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { labels: vec!["team".to_owned()] }
    }
}

impl wasmgate_sdk::Settings for Settings {}

fn evaluate(request: Request, settings: &Settings) {
    let name = request.get("namespace").string().unwrap_or_default();
    let namespace = request.lookup("v1", "Namespace", None, &name);
    if !namespace.exists() {
        return request.object().warn("its Namespace is not known yet, so no labels were copied");
    }
    for key in &settings.labels {
        let own = request.object().at("metadata.labels").get(key);
        // The Pod's own value may be what its controller selects it by.
        if !own.exists()
            && let Some(value) = namespace.at("metadata.labels").get(key).string()
        {
            own.set(value);
            own.explain("copied from the Namespace");
        }
    }
}

#[test]
fn copies_only_the_chosen_labels() {
    use wasmgate_sdk::{json, testing::Case};

    let namespace = json!({"apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": "shop", "labels": {"team": "retail", "stage": "test"}}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop"}});
    let verdict = Case::create(pod).resource(namespace).run_with_settings(evaluate);
    assert_eq!(verdict.object["metadata"]["labels"], json!({"team": "retail"}));
}
