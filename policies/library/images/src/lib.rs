use kube_formats::{Image, ImagePrefix};
use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate, Settings);

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    registries: Option<Vec<String>>,
    forbidden_tags: Vec<String>,
    require_digest: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { registries: None, forbidden_tags: vec!["latest".to_owned()], require_digest: false }
    }
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        if self.registries.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                "registries: an empty list would refuse every image; leave it out to allow any".to_owned()
            );
        }
        if let Some(tag) = self.forbidden_tags.iter().find(|tag| Image::parse(&format!("a:{tag}")).is_none())
        {
            return Err(format!("forbiddenTags: {tag:?} is not a tag, and patterns are not taken"));
        }
        let mut prefixes = self.registries.iter().flatten();
        prefixes.try_for_each(|it| {
            ImagePrefix::parse(it).map(drop).map_err(|cause| format!("registries: {cause}"))
        })
    }
}

fn evaluate(request: Request, settings: &Settings) {
    let prefixes: Vec<_> =
        settings.registries.iter().flatten().flat_map(|it| ImagePrefix::parse(it)).collect();
    let volumes = request.pod_spec().get("volumes").children().map(|volume| volume.at("image.reference"));
    for node in request.containers().map(|container| container.get("image")).chain(volumes) {
        let Some(reference) = node.string() else { continue };
        let Some(image) = Image::parse(&reference) else {
            node.with_code("invalid-image").deny("write it as REGISTRY/REPOSITORY:TAG");
            continue;
        };
        if let Some(registries) = &settings.registries
            && !prefixes.iter().any(|prefix| prefix.rest_of(&image).is_some())
        {
            node.with_code("registry").deny(&format!("use an image from {}", registries.join(", ")));
        }
        let tag = image.tag.as_deref().unwrap_or("latest");
        if image.digest.is_some() {
            continue;
        }
        if settings.require_digest {
            node.with_code("digest").deny("pin it by its digest, as in IMAGE@sha256:HASH");
        } else if settings.forbidden_tags.iter().any(|forbidden| forbidden == tag) {
            node.with_code("tag").deny(&format!("name a version, since the tag {tag} may change"));
        }
    }
}
