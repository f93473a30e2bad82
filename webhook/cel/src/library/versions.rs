//! Semantic versions.

use std::cmp::Ordering;

use semver::{BuildMetadata, Version};

use super::{Call, Table};
use crate::Value;
use crate::error::Result;
use crate::value::Opaque;

pub(super) const FUNCTIONS: Table = &[
    ("semver(string) Semver | semver(string, bool) Semver", |call| {
        Ok(Opaque::Semver(parse(call).ok_or("the string is not a semantic version")?).into())
    }),
    ("isSemver(string) bool | isSemver(string, bool) bool", |call| Ok(parse(call).is_some().into())),
    (".isGreaterThan(Semver, Semver) bool", |call| Ok(order(call)?.is_gt().into())),
    (".isLessThan(Semver, Semver) bool", |call| Ok(order(call)?.is_lt().into())),
    (".compareTo(Semver, Semver) int", |call| Ok((order(call)? as i64).into())),
    (".major(Semver) int", |call| Ok((version(call, 0)?.major as i64).into())),
    (".minor(Semver) int", |call| Ok((version(call, 0)?.minor as i64).into())),
    (".patch(Semver) int", |call| Ok((version(call, 0)?.patch as i64).into())),
];

/// Build metadata is dropped, since it takes no part in any comparison.
fn parse(call: Call<'_, '_>) -> Option<Version> {
    let is_normalised = matches!(call.args.get(1), Some(Value::Bool(true)));
    let version =
        if is_normalised { normalise(call.str(0))?.parse() } else { call.str(0).parse::<Version>() };
    Some(Version { build: BuildMetadata::EMPTY, ..version.ok()? })
}

/// Turns `v01.2` into `1.2.0`.
fn normalise(text: &str) -> Option<String> {
    let without_zeros = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() <= 1 => part.to_owned(),
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) => rest.to_owned(),
        rest => format!("0{rest}"),
    };
    let mut parts: Vec<_> =
        text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(without_zeros).collect();
    if parts.len() < 3 && text.contains(['+', '-']) {
        return None;
    }
    parts.resize(3, "0".to_owned());
    Some(parts.join("."))
}

fn order(call: Call<'_, '_>) -> Result<Ordering> {
    Ok(version(call, 0)?.cmp(version(call, 1)?))
}

fn version<'c>(call: Call<'c, '_>, position: usize) -> Result<&'c Version> {
    if let Some(Opaque::Semver(version)) = call.opaque(position) {
        Ok(version)
    } else {
        Err(call.wrong_type(position))
    }
}
