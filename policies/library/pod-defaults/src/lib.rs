use std::collections::BTreeMap;

use kube_formats::names::is_dns_subdomain;
use kube_formats::{Image, ImagePrefix, Quantity, check_resource_name};
use serde::Deserialize;
use wasmgate_sdk::{Node, Operation, Request, Value, json, policy};

policy!(evaluate, Settings);

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    requests: BTreeMap<String, Value>,
    limits: BTreeMap<String, Value>,
    image_pull_secrets: Vec<String>,
    registry_mirrors: BTreeMap<String, String>,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        if *self == Self::default() {
            return Err("it has nothing to add; state such as `requests: {cpu: 100m}`".to_owned());
        }
        for (key, amounts) in [("requests", &self.requests), ("limits", &self.limits)] {
            for (name, amount) in amounts {
                check_resource_name(name).map_err(|cause| format!("{key}: {cause}"))?;
                let amount = quantity(amount)
                    .filter(|it| it.sign() >= 0)
                    .ok_or(format!("{key}.{name}: {amount} is not a quantity"))?;
                if self.limits.get(name).and_then(quantity).is_some_and(|limit| amount > limit) {
                    return Err(format!("{key}.{name}: it is above the limit"));
                }
            }
        }
        if let Some(name) = self.image_pull_secrets.iter().find(|name| !is_dns_subdomain(name)) {
            return Err(format!("imagePullSecrets: {name:?} is not the name of a Secret"));
        }
        for (source, mirror) in &self.registry_mirrors {
            ImagePrefix::parse(source)
                .and(ImagePrefix::parse(mirror))
                .map_err(|cause| format!("registryMirrors: {cause}"))?;
            if mirror.contains('*') {
                return Err(format!("registryMirrors: the mirror {mirror:?} must be one place, without `*`"));
            }
        }
        Ok(())
    }
}

fn evaluate(request: Request, settings: &Settings) {
    let spec = request.pod_spec();
    // A mirror Pod only reports what a kubelet runs.
    if !spec.exists() || request.pod().at("metadata.annotations").get("kubernetes.io/config.mirror").exists()
    {
        return;
    }
    use_mirrors(request, settings);
    if request.operation() != Operation::Create {
        return;
    }
    let secrets = spec.get("imagePullSecrets");
    for name in settings
        .image_pull_secrets
        .iter()
        .filter(|name| !secrets.children().any(|it| it.get("name").is(name)))
    {
        secrets.push(json!({"name": name}));
        secrets.with_code("pull-secret").explain("added the default pull secret");
    }
    // Defaults for its containers could add up to more than a Pod has stated for them all.
    if spec.get("resources").children().next().is_none() {
        let containers = spec.get("initContainers").children().chain(spec.get("containers").children());
        containers.for_each(|container| fill_resources(container.get("resources"), settings));
    }
}

fn fill_resources(resources: Node, settings: &Settings) {
    let (requests, limits) = (resources.get("requests"), resources.get("limits"));
    let fill = |field: Node, amount: &Value, code| {
        field.set(amount.to_string().trim_matches('"'));
        field.with_code(code).explain(&format!("the default {} {code} is {amount}", field.key()));
    };
    // Kubernetes takes a container's own limit for the request that it leaves out.
    for (name, amount) in settings
        .requests
        .iter()
        .filter(|(name, _)| !requests.get(name).exists() && !limits.get(name).exists())
    {
        fill(requests.get(name), amount, "request");
    }
    for (name, amount) in settings.limits.iter().filter(|(name, _)| !limits.get(name).exists()) {
        let requested = requests.get(name).value();
        fill(
            limits.get(name),
            if quantity(&requested) > quantity(amount) { &requested } else { amount },
            "limit",
        );
    }
}

fn use_mirrors(request: Request, settings: &Settings) {
    let stored = request.old_object().get("spec");
    for list in ["initContainers", "containers", "ephemeralContainers"]
        .iter()
        .filter(|_| !settings.registry_mirrors.is_empty())
    {
        let mut stored = stored.get(list).children();
        for image in request.pod_spec().get(list).children().map(|container| container.get("image")) {
            // A new image would restart a container that is running.
            let running = stored.next().and_then(|container| container.get("image").string());
            let reference = image.string().filter(|reference| Some(reference) != running.as_ref());
            if let Some(mirrored) = reference.and_then(|reference| mirrored(&reference, settings)) {
                image.set(mirrored);
                image.with_code("registry-mirror").explain("it is pulled through the mirror");
            }
        }
    }
}

/// The longest prefix decides. An image that is on a mirror already stays.
fn mirrored(reference: &str, settings: &Settings) -> Option<String> {
    let image = Image::parse(reference)?;
    let rest_after = |prefix: &str| ImagePrefix::parse(prefix).ok()?.rest_of(&image);
    if settings.registry_mirrors.values().any(|mirror| rest_after(mirror).is_some()) {
        return None;
    }
    let matching =
        settings.registry_mirrors.iter().filter_map(|(source, mirror)| Some((mirror, rest_after(source)?)));
    let (mirror, rest) = matching.min_by_key(|(_, rest)| rest.len())?;
    let suffix = |separator, part: &Option<String>| {
        part.as_ref().map(|it| format!("{separator}{it}")).unwrap_or_default()
    };
    Some(format!(
        "{}{rest}{}{}",
        mirror.trim_end_matches('/'),
        suffix(':', &image.tag),
        suffix('@', &image.digest)
    ))
}

fn quantity(amount: &Value) -> Option<Quantity> {
    Quantity::of_json(&amount.to_string())
}
