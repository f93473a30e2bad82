//! Which versions each kind has had, and which Kubernetes releases serve them.

use std::fmt;

use wasmgate_sdk::Node;

use crate::conversion::Conversion;
use crate::draft::Draft;
use crate::kinds;

/// Kinds that went through the same versions.
pub struct Family {
    kinds: &'static [&'static str],
    /// Oldest first.
    pub versions: &'static [Version],
    pub convert: fn(&mut Draft, &mut Conversion),
    /// Whether `convert` also goes from a newer version to an older one.
    pub is_reversible: bool,
    /// What to use instead of a kind that has no successor.
    pub advice: Option<&'static str>,
}

#[derive(PartialEq)]
pub struct Version {
    pub name: &'static str,
    pub since: Release,
    pub removed: Option<Release>,
}

/// The minor number of a Kubernetes 1.x release.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Release(u32);

pub fn find(object: Node) -> Option<(&'static Family, &'static Version)> {
    let kind = object.get("kind").string()?;
    let family = FAMILIES.iter().find(|family| family.kinds.contains(&kind.as_str()))?;
    Some((family, family.version(&object.get("apiVersion").string()?)?))
}

pub fn knows_version(name: &str) -> bool {
    FAMILIES.iter().any(|family| family.version(name).is_some())
}

impl Family {
    pub fn version(&self, name: &str) -> Option<&'static Version> {
        self.versions.iter().find(|version| version.name == name)
    }

    pub fn last_removal(&self) -> Release {
        self.versions.last().and_then(|version| version.removed).unwrap_or(Release::NEWEST)
    }
}

impl Version {
    pub fn is_served_by(&self, release: Release) -> bool {
        self.since <= release && self.removed.is_none_or(|removed| release < removed)
    }
}

impl Release {
    pub const NEWEST: Self = Self(u32::MAX);

    /// Reads `1.21`, and also `v1.21.2-eks` or `1.21+`.
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.trim_start_matches('v').strip_prefix("1.")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Self)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "1.{}", self.0)
    }
}

const fn old(name: &'static str, since: u32, removed: u32) -> Version {
    Version { name, since: Release(since), removed: Some(Release(removed)) }
}

const fn current(name: &'static str, since: u32) -> Version {
    Version { name, since: Release(since), removed: None }
}

/// Only `apiVersion` differs.
const fn renamed(kinds: &'static [&'static str], versions: &'static [Version]) -> Family {
    Family { kinds, versions, convert: |_, _| {}, is_reversible: true, advice: None }
}

const fn both_ways(
    kinds: &'static [&'static str],
    versions: &'static [Version],
    convert: fn(&mut Draft, &mut Conversion),
) -> Family {
    Family { convert, ..renamed(kinds, versions) }
}

static FAMILIES: &[Family] = &[both_ways(
    &["Ingress"],
    &[
        old("extensions/v1beta1", 1, 22),
        old("networking.k8s.io/v1beta1", 14, 22),
        current("networking.k8s.io/v1", 19),
    ],
    kinds::ingress::convert,
)];
