use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate, Settings);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    allowed: Vec<String>,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        if self.allowed.is_empty() { Err("allowed: name at least one class".to_owned()) } else { Ok(()) }
    }
}

/// A claim that names no class passes. It is checked when Kubernetes gives it the default one.
fn evaluate(request: Request, settings: &Settings) {
    let object = request.object();
    let of_pod =
        request.pod_spec().get("volumes").children().map(|it| it.at("ephemeral.volumeClaimTemplate"));
    for claim in [object].into_iter().chain(object.at("spec.volumeClaimTemplates").children()).chain(of_pod) {
        // Kubernetes still honours the annotation, and before the field.
        let annotation = claim.at("metadata.annotations").get("volume.beta.kubernetes.io/storage-class");
        for class in [annotation, claim.at("spec.storageClassName")] {
            if class.string().is_some_and(|name| !settings.allowed.contains(&name)) {
                class.with_code("storage-class").deny(&format!("use one of {:?}", settings.allowed));
            }
        }
    }
}
