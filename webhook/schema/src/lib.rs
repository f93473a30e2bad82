//! Compares objects with OpenAPI documents and CRDs, without I/O: a [`Catalog`] gives a kind's [`Schema`],
//! which names the [`Unknown`] fields of an object. Values are not checked.

mod catalog;
mod crd;
mod fields;
mod kinds;
mod openapi;
mod removal;
mod shape;
mod spelling;

pub use catalog::{Catalog, Lookup};
pub use fields::{Hint, Schema, Unknown};
pub use kinds::{Unserved, impossible_kind, is_only_a_file};
pub use openapi::is_openapi;
pub use removal::{Removal, UnsafeRemoval, without};

/// The group, which is empty for `v1`, and the version.
fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn join(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}
