//! Which versions each kind has had, and which Kubernetes releases serve them.

mod converted;
mod unconverted;

use std::fmt;

use crate::conversion::Conversion;
use crate::draft::Draft;
use converted::CONVERTED;
use unconverted::UNCONVERTED;

/// Kinds that went through the same versions.
pub struct Family {
    kinds: &'static [&'static str],
    /// Oldest first.
    pub versions: &'static [Version],
    pub convert: fn(&mut Draft, &mut Conversion),
    /// Whether `convert` also goes from a newer version to an older one.
    pub is_reversible: bool,
    /// What to do instead, where nothing converts the last of these versions.
    pub advice: Option<&'static str>,
}

#[derive(PartialEq)]
pub struct Version {
    pub name: &'static str,
    pub since: Release,
    pub removed: Option<Release>,
    pub serving: Serving,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Serving {
    ByDefault,
    /// Only where the API server's `--runtime-config` names it.
    OptIn,
    /// Manifests name it, but no release had it.
    Never,
}

/// The minor number of a Kubernetes 1.x release.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Release(pub(crate) u32);

pub fn find(kind: &str, api_version: &str) -> Option<(&'static Family, &'static Version)> {
    families_of(kind).find_map(|family| Some((family, family.version(api_version)?)))
}

/// A kind has several families if some of its versions do not convert to the others.
pub fn families_of(kind: &str) -> impl Iterator<Item = &'static Family> {
    CONVERTED.iter().chain(UNCONVERTED).filter(move |family| family.kinds.contains(&kind))
}

/// The versions that clusters served by default, oldest first. The bridge serves its old versions from this table.
pub fn versions_of(kind: &str) -> Vec<&'static Version> {
    let versions = families_of(kind).take(1).flat_map(|family| family.versions);
    versions.filter(|version| version.serving == Serving::ByDefault).collect()
}

pub fn converts_to(name: &str) -> bool {
    CONVERTED.iter().any(|family| family.version(name).is_some())
}

/// Whether no CustomResourceDefinition can supply the version: its group is Kubernetes' own, or has no dot.
pub fn is_built_in(api_version: &str) -> bool {
    let mut versions = CONVERTED.iter().chain(UNCONVERTED).flat_map(|family| family.versions);
    !group_of(api_version).contains('.')
        || versions.any(|version| group_of(version.name) == group_of(api_version))
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Family {
    pub fn is_converted(&self) -> bool {
        CONVERTED.iter().any(|family| std::ptr::eq(family, self))
    }

    pub fn version(&self, name: &str) -> Option<&'static Version> {
        self.versions.iter().find(|version| version.name == name)
    }

    /// The version to convert to: the newest that the release serves, if it is no older than `from`.
    pub fn newest(&self, release: Release, from: &Version) -> Option<&'static Version> {
        let served = self.versions.iter().rfind(|version| version.is_served_by(release));
        served.filter(|version| version.since >= from.since && self.is_converted())
    }

    pub fn last_removal(&self) -> Release {
        self.versions.last().and_then(|version| version.removed).unwrap_or(Release::NEWEST)
    }
}

impl Version {
    pub fn is_served_by(&self, release: Release) -> bool {
        self.serving == Serving::ByDefault && self.exists_in(release)
    }

    pub fn exists_in(&self, release: Release) -> bool {
        self.since <= release && self.removed.is_none_or(|removed| release < removed)
    }
}

impl Release {
    pub const NEWEST: Self = Self(u32::MAX);
    /// The last release whose API these tables cover.
    pub const LAST_KNOWN: Self = Self(37);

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
    Version { name, since: Release(since), removed: Some(Release(removed)), serving: Serving::ByDefault }
}

const fn current(name: &'static str, since: u32) -> Version {
    Version { name, since: Release(since), removed: None, serving: Serving::ByDefault }
}

const fn opt_in(version: Version) -> Version {
    Version { serving: Serving::OptIn, ..version }
}

const fn never_served(version: Version) -> Version {
    Version { serving: Serving::Never, ..version }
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

const fn upwards(
    kinds: &'static [&'static str],
    versions: &'static [Version],
    convert: fn(&mut Draft, &mut Conversion),
) -> Family {
    Family { convert, is_reversible: false, ..renamed(kinds, versions) }
}

const fn retired(
    kinds: &'static [&'static str],
    versions: &'static [Version],
    advice: &'static str,
) -> Family {
    Family { advice: Some(advice), ..renamed(kinds, versions) }
}
