//! The cluster that an object is meant for.

use wasmgate_sdk::{Reporter, Request};

use crate::catalog::{Release, Version};

pub struct Target {
    pub release: Release,
    /// Whether the object's own version is an old one that still works there.
    serves_old_version: bool,
    /// Whether the request comes from an API server that has accepted the old version.
    pub is_asking: bool,
}

pub fn release(request: Request) -> Option<Release> {
    request.cluster().get("kubeVersion").string().and_then(|text| Release::parse(&text))
}

impl Target {
    pub fn of(request: Request, from: &Version) -> Self {
        let known = release(request);
        let may_serve = from.removed.is_some_and(|removed| known.is_none_or(|release| release < removed));
        let is_asking = may_serve && comes_from_an_api_server(request);
        Self {
            release: known.unwrap_or(Release::NEWEST),
            serves_old_version: may_serve && (known.is_some() || is_asking),
            is_asking,
        }
    }

    /// Reports an obstacle to conversion. It is only a warning while the cluster still serves the old version.
    pub fn report(&self, place: Reporter, message: &str) {
        if self.serves_old_version {
            place.warn(&format!("blocks an upgrade: {message}"));
        } else {
            place.deny(message);
        }
    }
}

/// A review made from a file has no options, and one made by hand has not been through the server's
/// encoder, which writes `creationTimestamp` even when it is null.
fn comes_from_an_api_server(request: Request) -> bool {
    request.get("options").get("kind").exists()
        && request.object().get("metadata").children().any(|field| field.key() == "creationTimestamp")
}
