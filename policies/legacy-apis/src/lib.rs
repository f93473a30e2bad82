//! Converts objects of removed API versions to the newest version that the cluster serves.

mod availability;
mod catalog;
mod code;
mod conversion;
mod draft;
mod kinds;
mod removed_fields;
mod target;

use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

use crate::catalog::Family;
pub use crate::catalog::{Release, Version, versions_of};
use crate::conversion::Conversion;
use crate::target::Target;

policy!(evaluate, Settings);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    convert_to: Option<String>,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _cluster: Node) -> Result<(), String> {
        match &self.convert_to {
            Some(name) if !catalog::converts_to(name) => Err(format!(
                "convertTo: no kind converts to {name:?}; give a GROUP/VERSION such as networking.k8s.io/v1"
            )),
            _ => Ok(()),
        }
    }
}

pub fn evaluate(request: Request, settings: &Settings) -> Result<(), String> {
    let object = request.object();
    let Some((kind, api_version)) = object.get("kind").string().zip(object.get("apiVersion").string()) else {
        return Ok(());
    };
    let found = catalog::find(&kind, &api_version);
    if let Some(name) = &settings.convert_to {
        let found =
            found.filter(|(family, _)| family.is_converted() && !was_written_in_another_version(request));
        return found.map_or(Ok(()), |(family, from)| convert_exactly(object, family, from, name));
    }
    if let Some((family, from)) = found
        && (from.removed.is_some() || kinds::ingress::is_half_migrated(object))
        && !was_written_in_another_version(request)
    {
        upgrade(request, family, from)?;
    }
    // What an API server sends is in a version that it serves, and has only fields that it knows.
    if !request.get("options").get("kind").exists() {
        let release = target::release(request).unwrap_or(Release::NEWEST);
        // kustomize ignores the type of a patch that has a target.
        if !is_patch(request) {
            let place = object.get("apiVersion");
            match found {
                Some((family, own)) => availability::check(place, &kind, family, own, release),
                None => availability::check_unlisted(place, &kind, &api_version, release),
            }
        }
        if found.is_some() {
            removed_fields::check(object, &kind, release);
        }
    }
    Ok(())
}

fn is_patch(request: Request) -> bool {
    request.get("options").get("patch").is_true()
}

/// With `matchPolicy: Equivalent` the API server converts a write to a version that the rules list.
fn was_written_in_another_version(request: Request) -> bool {
    let (written, delivered) = (request.get("requestKind"), request.get("kind"));
    let differs = |key| written.get(key).string() != delivered.get(key).string();
    written.exists() && ["group", "version", "kind"].into_iter().any(differs)
}

fn upgrade(request: Request, family: &Family, from: &'static Version) -> Result<(), String> {
    let object = request.object();
    let target = Target::of(request, from);
    let to = family.newest(target.release, from);
    if let Some(advice) =
        family.advice.filter(|_| to.is_none_or(|to| to == from) && from.since <= target.release)
    {
        let has_successor =
            catalog::families_of(&object.get("kind").string().unwrap_or_default()).count() > 1;
        let (what, key, code) = match has_successor {
            true => ("version", "apiVersion", code::CANNOT_CONVERT),
            false => ("kind", "kind", code::REMOVED_KIND),
        };
        let message = format!(
            "Kubernetes {} removed this {what}; {advice}",
            from.removed.filter(|_| has_successor).unwrap_or(family.last_removal())
        );
        target.report(object.get(key).with_code(code), &message);
        return Ok(());
    }
    let Some(to) = to.filter(|to| *to != from || kinds::ingress::is_half_migrated(object)) else {
        return Ok(());
    };

    let mut conversion = Conversion::upgrade(from, to, is_patch(request));
    let converted = conversion.run(family, object)?;
    if !conversion.faults.is_empty() {
        for (place, message) in &conversion.faults {
            target.report(place.with_code(code::CANNOT_CONVERT), message);
        }
    } else if !target.is_asking || object.get("kind").is("Ingress") {
        // An API server converts the versions that it serves, and some of its checks and defaults depend on the
        // version in the URL. Ingress is the only kind for which a rewritten body is known to store the same object.
        conversion.commit(object, converted);
    }
    Ok(())
}

fn convert_exactly(object: Node, family: &Family, from: &'static Version, name: &str) -> Result<(), String> {
    let reachable = |to: &&Version| family.is_reversible || to.since >= from.since;
    let Some(to) = family.version(name).filter(reachable) else {
        let message = format!("this kind cannot be converted to {name}; change convertTo");
        object.get("apiVersion").with_code(code::UNREACHABLE_VERSION).deny(&message);
        return Ok(());
    };
    if to == from && !kinds::ingress::is_half_migrated(object) {
        return Ok(());
    }
    let mut conversion = Conversion::exact(from, to, object);
    let converted = conversion.run(family, object)?;
    if conversion.faults.is_empty() {
        conversion.commit(object, converted);
    } else {
        for (place, message) in &conversion.faults {
            place.with_code(code::CANNOT_CONVERT).deny(message);
        }
    }
    Ok(())
}
