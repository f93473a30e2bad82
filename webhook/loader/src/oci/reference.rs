//! The name of a module in a registry: `oci://REGISTRY/REPOSITORY[:TAG][@DIGEST]`.

use std::str::FromStr;

use super::{PREFIX, RegistryError, algorithm_of};

pub const DOCKER_HUB: &str = "docker.io";

/// Each part has only characters that are safe in a URL.
pub struct Reference {
    pub registry: String,
    pub repository: String,
    pub tag: String,
    pub digest: Option<String>,
}

impl FromStr for Reference {
    type Err = RegistryError;

    fn from_str(text: &str) -> Result<Self, RegistryError> {
        let text = text.strip_prefix(PREFIX).unwrap_or(text);
        let (text, digest) = text.split_once('@').map_or((text, None), |(text, digest)| (text, Some(digest)));
        let (registry, name) = text.split_once('/').ok_or(RegistryError::Reference)?;
        let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let (host, port) = registry.split_once(':').unwrap_or((registry, "443"));
        let is_made_of = |text: &str, marks: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let is_component = |part: &str| is_made_of(part, "._-") && part.trim_matches(['.', '_', '-']) == part;
        // Docker would take any other first word for a user of Docker Hub.
        let is_valid = (registry.contains(['.', ':']) || registry == "localhost")
            && (is_made_of(host, ".-") && port.parse::<u16>().is_ok())
            && (repository.split('/').all(is_component) && repository == repository.to_lowercase())
            && (is_made_of(tag, "._-") && !tag.starts_with(['.', '-']) && tag.len() <= 128)
            && digest.is_none_or(|digest| algorithm_of(digest).is_ok());
        let registry = if registry == "index.docker.io" { DOCKER_HUB } else { registry };
        let owner = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
        let (repository, digest) = (format!("{owner}{repository}"), digest.map(str::to_owned));
        let reference = Self { registry: registry.to_owned(), repository, tag: tag.to_owned(), digest };
        is_valid.then_some(reference).ok_or(RegistryError::Reference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> [String; 3] {
        let Reference { registry, repository, tag, .. } = text.parse().unwrap();
        [registry, repository, tag]
    }

    #[test]
    fn defaults_are_those_of_docker() {
        assert_eq!(parts("oci://localhost/a"), ["localhost", "a", "latest"]);
        assert_eq!(parts("oci://r.example:5000/a__b/c-d:V1.0"), ["r.example:5000", "a__b/c-d", "V1.0"]);
        assert_eq!(parts("oci://index.docker.io/a"), ["docker.io", "library/a", "latest"]);
    }

    #[test]
    fn a_reference_must_name_its_registry() {
        for text in ["oci://", "oci://policy:v1", "oci://team/policy"] {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }

    #[test]
    fn no_part_can_change_the_url() {
        for rest in ["/a@sha256:short", "/../a", "//a", "/A", "/a?b", "/a:", "/a:..", "/a:b/c", ":x/a", "#/a"]
        {
            assert!(format!("oci://r.example{rest}").parse::<Reference>().is_err(), "{rest}");
        }
    }
}
