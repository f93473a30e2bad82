//! The Pod Security Standards. Each code is the name that Kubernetes gives the check.

mod baseline;
mod pod;
mod restricted;

use serde::Deserialize;
use wasmgate_sdk::{Node, Operation, Request, policy};

use pod::Pod;

policy!(evaluate, Settings);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    level: Level,
    version: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[default]
    Baseline,
    Restricted,
}

impl Settings {
    fn minor_version(&self) -> Result<u32, String> {
        match self.version.as_deref() {
            None | Some("latest") => Ok(u32::MAX),
            Some(version) => {
                let minor = version.strip_prefix("v1.").and_then(|minor| minor.parse().ok());
                minor
                    .ok_or_else(|| format!("version: {version:?} is not `latest` or a version such as v1.34"))
            }
        }
    }
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        self.minor_version().map(drop)
    }
}

fn evaluate(request: Request, settings: &Settings) -> Result<(), String> {
    if !request.pod_spec().exists() || runs_nothing_new(request) {
        return Ok(());
    }
    let pod = Pod::new(request, settings.minor_version()?, settings.level == Level::Restricted);
    baseline::check(&pod);
    if pod.is_restricted {
        restricted::check(&pod);
    }
    Ok(())
}

/// As in Kubernetes, a Pod that is running already may be updated unless it gets a new image or container.
fn runs_nothing_new(request: Request) -> bool {
    let images = |pod: Node, list| pod.get("spec").get(list).children().map(|it| it.get("image").string());
    let (new, old) = (request.object(), request.old_object());
    request.operation() == Operation::Update
        && new.get("kind").is("Pod")
        && ["initContainers", "containers", "ephemeralContainers"]
            .iter()
            .all(|it| images(new, it).eq(images(old, it)))
}
