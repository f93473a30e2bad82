use std::collections::BTreeMap;

use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate, Settings);

const DOCKER_HUB: &str = "docker.io";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    mirrors: BTreeMap<String, String>,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _cluster: Node) -> Result<(), String> {
        let is_sound = |mirror: &str| {
            mirror.split('/').next().is_some_and(is_host) && !mirror.split('/').any(str::is_empty)
        };
        match self.mirrors.iter().find(|(_, mirror)| !is_sound(mirror)) {
            Some((registry, mirror)) => {
                Err(format!("mirrors.{registry}: {mirror:?} is not HOST or HOST/PATH"))
            }
            None => Ok(()),
        }
    }
}

fn evaluate(request: Request, settings: &Settings) {
    let stored = request.old_object().get("spec");
    for list in ["initContainers", "containers", "ephemeralContainers"] {
        let mut stored = stored.get(list).children();
        for container in request.pod_spec().get(list).children() {
            let (image, old) = (container.get("image"), stored.next());
            // Rewriting the image of a running container would restart it.
            if let Some(name) = image.string()
                && !old.is_some_and(|old| old.get("image").is(&name))
                && let Some(mirrored) = mirrored(&name, &settings.mirrors)
            {
                image.set(mirrored);
            }
        }
    }
}

fn mirrored(image: &str, mirrors: &BTreeMap<String, String>) -> Option<String> {
    // A mirror may itself lie in a mirrored registry.
    if mirrors.values().any(|mirror| image.strip_prefix(mirror).is_some_and(|rest| rest.starts_with('/'))) {
        return None;
    }
    let (registry, path) = match image.split_once('/') {
        Some(("index.docker.io", path)) => (DOCKER_HUB, path),
        Some((host, path)) if is_host(host) => (host, path),
        _ => (DOCKER_HUB, image),
    };
    let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
    Some(format!("{}/{library}{path}", mirrors.get(registry)?))
}

fn is_host(name: &str) -> bool {
    name.contains(['.', ':']) || name == "localhost"
}

#[test]
fn reads_names_as_container_runtimes_do_and_rewrites_them_once() {
    let mirrors = [("docker.io", "m.example/hub"), ("m.example", "m.example/cache")];
    let mirrors = mirrors.map(|(from, to)| (from.to_owned(), to.to_owned())).into();
    for (image, expected) in [
        ("nginx:1.29", Some("m.example/hub/library/nginx:1.29")),
        ("index.docker.io/nginx", Some("m.example/hub/library/nginx")),
        ("team/app@sha256:00", Some("m.example/hub/team/app@sha256:00")),
        ("m.example/hubble", Some("m.example/cache/hubble")),
        ("localhost/app", None),
        ("docker.io.example:5000/app", None),
    ] {
        assert_eq!(mirrored(image, &mirrors).as_deref(), expected);
        assert_eq!(mirrored(expected.unwrap_or(image), &mirrors), None);
    }
}
