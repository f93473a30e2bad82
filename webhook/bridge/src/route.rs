//! What a path names. Upstream paths are built from the parts found here, never from the caller's text.

use http::StatusCode;

use wasmgate_core::kinds::group_and_version;

use crate::catalog::Resource;
use crate::status::Status;

pub enum Route<'a> {
    /// Discovery or OpenAPI.
    Document(&'a str),
    Objects(Target<'a>),
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    group: &'a str,
    version: &'a str,
    /// The old spelling of a watch: `/apis/GROUP/VERSION/watch/...`.
    pub is_watch: bool,
    namespace: Option<&'a str>,
    plural: &'a str,
    pub name: Option<&'a str>,
    pub subresource: Option<&'a str>,
}

impl<'a> Route<'a> {
    pub fn parse(path: &'a str) -> Result<Self, Status> {
        let path = path.strip_suffix('/').unwrap_or(path);
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let ["apis", group, version, _, ..] = segments[..] else { return Ok(Self::Document(path)) };
        if let Some(odd) = segments.iter().find(|segment| !is_plain(segment)) {
            let message = format!("nothing is named {odd:?}: a name has only letters, digits, `-` and `.`");
            return Err(Status::new(StatusCode::NOT_FOUND, message));
        }
        let (is_watch, rest) = match &segments[3..] {
            ["watch", rest @ ..] => (true, rest),
            rest => (false, rest),
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] => (Some(*namespace), rest),
            rest => (None, rest),
        };
        let (plural, name, subresource) = match *rest {
            [plural] => (plural, None, None),
            [plural, name] => (plural, Some(name), None),
            [plural, name, subresource] if !is_watch => (plural, Some(name), Some(subresource)),
            _ => return Err(Status::not_found()),
        };
        Ok(Self::Objects(Target { group, version, is_watch, namespace, plural, name, subresource }))
    }
}

impl Target<'_> {
    pub fn find(&self, resources: &[&'static Resource]) -> Result<&'static Resource, Status> {
        let fits = |resource: &&Resource| {
            group_and_version(resource.old) == (self.group, self.version)
                && resource.plural == self.plural
                && self.subresource.is_none_or(|name| resource.subresources().contains(&name))
                && (resource.is_namespaced() || self.namespace.is_none())
        };
        resources.iter().copied().find(fits).ok_or_else(Status::not_found)
    }

    pub fn upstream_path(&self, resource: &Resource) -> String {
        let parts = [
            Some("/apis"),
            Some(resource.current),
            self.is_watch.then_some("watch"),
            self.namespace.map(|_| "namespaces"),
            self.namespace,
            Some(resource.plural),
            self.name,
            self.subresource,
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("/")
    }
}

/// Capitals and `_` get through, so that the API server can say what is wrong with such a name.
fn is_plain(segment: &str) -> bool {
    !matches!(segment, "" | "." | "..")
        && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leaves_its_resource() {
        for rest in ["..", "../secrets", "./ingresses", "ingresses/..", "ingresses/%2e%2e", "/ingresses"] {
            assert!(
                Route::parse(&format!("/apis/extensions/v1beta1/namespaces/a/{rest}")).is_err(),
                "{rest}"
            );
        }
    }
}
