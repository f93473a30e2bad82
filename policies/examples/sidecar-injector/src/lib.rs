use serde::Deserialize;
use wasmgate_sdk::{Map, Request, Value, json, policy};

policy!(evaluate, Settings);

const NAME: &str = "sidecar";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    image: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    tolerations: Vec<Map<String, Value>>,
}

impl wasmgate_sdk::Settings for Settings {}

fn evaluate(request: Request, settings: &Settings) {
    let spec = request.pod_spec();
    // The API server may call twice, so add only what is not there yet.
    if !request.containers().any(|container| container.get("name").is(NAME)) {
        spec.get("containers").push(json!({"name": NAME, "image": settings.image, "args": settings.args}));
    }
    let tolerations = spec.get("tolerations");
    for wanted in &settings.tolerations {
        if !tolerations.children().any(|present| present.value().as_object() == Some(wanted)) {
            tolerations.push(wanted);
        }
    }
    spec.explain("the Pod's labels ask for the sidecar");
}

#[cfg(test)]
mod tests {
    use wasmgate_sdk::testing::Case;

    use super::*;

    #[test]
    fn injects_once() {
        let settings = json!({"image": "proxy:1", "args": ["-v"], "tolerations": [{"key": "mesh"}]});
        let run = |pod| Case::create(pod).settings(settings.clone()).run_with_settings(evaluate);
        let pod =
            run(json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "web"}]}})).object;
        let sidecar = json!({"name": "sidecar", "image": "proxy:1", "args": ["-v"]});
        assert_eq!(
            pod["spec"],
            json!({"containers": [{"name": "web"}, sidecar], "tolerations": [{"key": "mesh"}]})
        );
        assert!(run(pod).is_silent());
    }
}
