//! A container image reference, read as a container runtime reads it.

pub const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// In lower case. It is [`DOCKER_HUB`] if the reference names none.
    pub registry: String,
    /// Docker Hub's official images are under `library/`.
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

/// A registry, or a path in one. It matches whole parts only, so `ghcr.io/team` leaves out `ghcr.io/team2`.
pub struct ImagePrefix {
    /// It may start with `*.`, for any subdomain.
    registry: String,
    path: String,
}

impl Image {
    pub fn parse(reference: &str) -> Option<Self> {
        let (rest, digest) = split(reference, reference.find('@'));
        let (name, tag) = split(rest, rest.rfind(':').filter(|colon| !rest[*colon..].contains('/')));
        let (registry, repository) = match name.split_once('/') {
            Some((first, path)) if Self::names_a_registry(first) => (first.to_ascii_lowercase(), path),
            _ => (DOCKER_HUB.to_owned(), name),
        };
        let is_valid = is_host(&registry)
            && repository.split('/').all(is_path_component)
            && tag.is_none_or(is_tag)
            && digest.is_none_or(is_digest);
        let registry = if registry == "index.docker.io" { DOCKER_HUB.to_owned() } else { registry };
        let prefix = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
        is_valid.then(|| Self {
            registry,
            repository: format!("{prefix}{repository}"),
            tag: tag.map(str::to_owned),
            digest: digest.map(str::to_owned),
        })
    }

    /// Whether the first part of a reference is a host, and not an account on Docker Hub.
    fn names_a_registry(first: &str) -> bool {
        first == "localhost" || first.contains(|c: char| matches!(c, '.' | ':') || c.is_ascii_uppercase())
    }

    /// The registry and the repository.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
    }
}

impl ImagePrefix {
    pub fn parse(text: &str) -> Result<Self, String> {
        let trimmed = text.trim_end_matches("/*").trim_end_matches('/');
        let (host, path) = trimmed.split_once('/').unwrap_or((trimmed, ""));
        let is_valid = Image::names_a_registry(host)
            && is_host(host.strip_prefix("*.").unwrap_or(host))
            && (path.is_empty() || path.split('/').all(is_path_component));
        if !is_valid {
            return Err(format!("{text:?} is not a registry or a path in one, such as docker.io/library"));
        }
        let registry =
            if host == "index.docker.io" { DOCKER_HUB.to_owned() } else { host.to_ascii_lowercase() };
        Ok(Self { registry, path: path.to_owned() })
    }

    /// The part of the repository after the prefix, with the slash before it.
    pub fn rest_of(&self, image: &Image) -> Option<String> {
        let is_in_registry = match self.registry.strip_prefix('*') {
            Some(domain) => image.registry.ends_with(domain),
            None => image.registry == self.registry,
        };
        let rest = match &*self.path {
            "" => Some(format!("/{}", image.repository)),
            path => image.repository.strip_prefix(path).map(str::to_owned),
        };
        rest.filter(|rest| is_in_registry && (rest.is_empty() || rest.starts_with('/')))
    }
}

fn split(text: &str, separator: Option<usize>) -> (&str, Option<&str>) {
    separator.map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn is_host(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:[]".contains(&byte))
}

fn is_path_component(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "._-".contains(c))
}

fn is_tag(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn is_digest(text: &str) -> bool {
    let Some((algorithm, hash)) = text.split_once(':') else { return false };
    [("sha256", 64), ("sha384", 96), ("sha512", 128)].contains(&(algorithm, hash.len()))
        && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::Image;

    #[test]
    fn a_reference_gets_the_name_that_a_runtime_would_pull() {
        for (reference, name, tag) in [
            ("nginx", "docker.io/library/nginx", None),
            ("nginx:1.27", "docker.io/library/nginx", Some("1.27")),
            ("index.docker.io/nginx", "docker.io/library/nginx", None),
            ("team/app", "docker.io/team/app", None),
            ("localhost/app", "localhost/app", None),
            ("Registry.example:5000/a/b:v1", "registry.example:5000/a/b", Some("v1")),
            ("registry.example:5000", "docker.io/library/registry.example", Some("5000")),
        ] {
            let image = Image::parse(reference).expect(reference);
            assert_eq!((image.name().as_str(), image.tag.as_deref()), (name, tag), "{reference}");
        }
    }

    #[test]
    fn what_no_runtime_would_pull_is_refused() {
        for reference in
            ["", "a:", "Nginx", "a b", "a.example/../b", "a@sha256:12", "a.example/", "u@a.example/b"]
        {
            assert_eq!(Image::parse(reference), None, "{reference}");
        }
    }
}
