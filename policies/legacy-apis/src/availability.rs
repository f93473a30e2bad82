//! Reports a manifest in a version that the target does not serve, where no conversion deals with it.

use wasmgate_sdk::Node;

use crate::catalog::{self, Family, Release, Serving, Version, group_of};
use crate::code;

/// `place` is the object's `apiVersion`.
pub fn check(place: Node, kind: &str, family: &Family, own: &Version, release: Release) {
    let is_converted = own.removed.is_some() && family.newest(release, own).is_some();
    if own.is_served_by(release) || is_converted || (family.advice.is_some() && own.since <= release) {
        return;
    }
    let remedy = remedy(kind, release);
    if own.serving == Serving::OptIn && own.exists_in(release) {
        let message = format!("a cluster serves this version only if --runtime-config enables it{remedy}");
        return place.with_code(code::OPT_IN_VERSION).warn(&message);
    }
    let cause = match own.removed.filter(|removed| *removed <= release) {
        _ if own.serving == Serving::Never => format!("no Kubernetes release serves {kind} in this version"),
        Some(removed) => format!("Kubernetes {removed} removed this version"),
        None => format!("Kubernetes {release} does not serve this version, which came in {}", own.since),
    };
    place.with_code(code::UNSERVED_VERSION).deny(&(cause + &remedy));
}

/// For a version that the catalog does not list for this kind.
pub fn check_unlisted(place: Node, kind: &str, api_version: &str, release: Release) {
    let Some(latest) = catalog::families_of(kind).next().and_then(|family| family.versions.last()) else {
        return;
    };
    if !catalog::is_built_in(api_version) {
        return;
    }
    let (place, remedy) = (place.with_code(code::UNSERVED_VERSION), remedy(kind, release));
    if release > Release::LAST_KNOWN && could_follow(latest, api_version) {
        place.warn(&format!(
            "no Kubernetes release up to {} serves {kind} in this version{remedy}",
            Release::LAST_KNOWN
        ));
    } else {
        place.deny(&format!("no Kubernetes release serves {kind} in this version{remedy}"));
    }
}

/// Whether a release that is newer than the tables could add this version.
fn could_follow(latest: &Version, api_version: &str) -> bool {
    let major = |name: &str| {
        let digits =
            name.rsplit('/').next()?.strip_prefix('v')?.split(|letter: char| !letter.is_ascii_digit()).next();
        digits?.parse::<u32>().ok()
    };
    latest.removed.is_none()
        && group_of(latest.name) == group_of(api_version)
        && (major(api_version) > major(latest.name) || latest.serving == Serving::OptIn)
}

fn remedy(kind: &str, release: Release) -> String {
    let served = |family: &Family| family.versions.iter().rfind(|version| version.is_served_by(release));
    let name = catalog::families_of(kind).find_map(served).map(|version| version.name);
    name.map(|name| format!("; write it for {name}")).unwrap_or_default()
}
