use std::collections::BTreeMap;

use kube_formats::Quantity;
use serde::Deserialize;
use wasmgate_sdk::{Node, Request, Value, policy};

policy!(evaluate, Settings);

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    requests: Vec<String>,
    limits: Vec<String>,
    max_limits: BTreeMap<String, Value>,
    probes: Vec<Probe>,
    read_only_root_filesystem: bool,
    no_service_account_token: bool,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Probe {
    Liveness,
    Readiness,
    Startup,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        if *self == Self::default() {
            return Err("it requires nothing; state such as `requests: [cpu, memory]`".to_owned());
        }
        let named = [("requests", &self.requests), ("limits", &self.limits)];
        for (key, name) in named.iter().flat_map(|(key, names)| names.iter().map(move |name| (key, name))) {
            kube_formats::check_resource_name(name).map_err(|cause| format!("{key}: {cause}"))?;
        }
        self.max_limits.iter().try_for_each(|(name, most)| {
            kube_formats::check_resource_name(name).map_err(|cause| format!("maxLimits: {cause}"))?;
            Quantity::of_json(&most.to_string())
                .map(drop)
                .ok_or(format!("maxLimits.{name}: {most} is not a quantity"))
        })
    }
}

fn evaluate(request: Request, settings: &Settings) {
    let spec = request.pod_spec();
    let token = spec.get("automountServiceAccountToken");
    if settings.no_service_account_token && spec.exists() && token.bool() != Some(false) {
        token
            .with_code("service-account-token")
            .deny("set it to false, and project a token only where one is needed");
    }
    let needs_read_only_root = settings.read_only_root_filesystem && !spec.at("os.name").is("windows");
    for container in spec.get("initContainers").children().chain(spec.get("containers").children()) {
        check_resources(container.get("resources"), spec.get("resources"), settings);
        let read_only = container.at("securityContext.readOnlyRootFilesystem");
        if needs_read_only_root && !read_only.is_true() {
            read_only
                .with_code("read-only-root")
                .deny("set it to true, and mount an emptyDir where the container writes");
        }
    }
    let runs_to_completion = ["Never", "OnFailure"].iter().any(|policy| spec.get("restartPolicy").is(policy));
    for container in spec.get("containers").children().filter(|_| !runs_to_completion) {
        for probe in &settings.probes {
            let (field, remedy) = match probe {
                Probe::Liveness => {
                    ("livenessProbe", "add one, so that the container is restarted when it hangs")
                }
                Probe::Readiness => {
                    ("readinessProbe", "add one, so that the Pod gets traffic only when it is ready")
                }
                Probe::Startup => ("startupProbe", "add one, so that a slow start is not taken for a hang"),
            };
            if !container.get(field).exists() {
                container.get(field).with_code("probe").deny(remedy);
            }
        }
    }
}

/// What a Pod states for all its containers together counts for each. Zero means none.
fn check_resources(own: Node, of_pod: Node, settings: &Settings) {
    let stated = |list: &str, name: &str| {
        [own, of_pod].map(|it| it.get(list).get(name)).into_iter().find(|it| it.exists())
    };
    let amount = |node: Node| Quantity::of_json(&node.json()).filter(|amount| amount.sign() > 0);
    for name in &settings.requests {
        // Kubernetes takes a limit for the request that is left out.
        if stated("requests", name).or_else(|| stated("limits", name)).and_then(amount).is_none() {
            own.get("requests")
                .get(name)
                .with_code("request")
                .deny("set it to what the container usually needs");
        }
    }
    for name in settings
        .limits
        .iter()
        .chain(settings.max_limits.keys().filter(|name| !settings.limits.contains(name)))
    {
        let most = settings.max_limits.get(name);
        let Some((node, limit)) = stated("limits", name).and_then(|node| Some((node, amount(node)?))) else {
            own.get("limits")
                .get(name)
                .with_code("limit")
                .deny("set it to the most that the container may use");
            continue;
        };
        if let Some(most) = most.filter(|most| Quantity::of_json(&most.to_string()) < Some(limit)) {
            node.with_code("limit-too-high")
                .deny(&format!("lower it to {} or less", most.to_string().trim_matches('"')));
        }
    }
}
