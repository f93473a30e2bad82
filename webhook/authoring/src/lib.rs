//! The work of `wasmgate policy`: creates, builds, tests, publishes and imports policies.

mod build;
mod error;
mod import;
mod inspect;
mod manifest;
mod new;
mod push;
mod template;
mod test;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wasmgate_core::names::is_dns_label;

pub use build::build;
pub use error::Error;
pub use import::{Engine, Import, ImportOptions, import};
pub use inspect::{describe, list, summarise, to_json};
pub use manifest::{ManifestOptions, Manifests};
pub use new::new_project;
pub use push::push;
pub use template::Language;
pub use test::{CaseResult, Status, Suite, Tester};

/// The namespace that wasmgate runs in unless it is told otherwise.
pub const NAMESPACE: &str = "wasmgate-system";

/// Checks that a name suits a Kubernetes object, a file and a package alike.
fn check_name(name: &str) -> Result<()> {
    ensure!(is_dns_label(name), "{name:?} must be 1 to 63 lowercase letters, digits or inner `-`");
    Ok(())
}

/// Writes a map in YAML's block style, by editing a one-line document into it.
fn to_yaml(map: &Value) -> Result<String> {
    let seed = wasmgate_manifest::read_documents("seed: 0\n").next().and_then(Result::ok);
    let edited = seed.and_then(|seed| seed.edit(map).ok());
    Ok(edited.context("it cannot be written as YAML")?.text)
}

/// Writes objects as YAML, unless the file exists.
pub fn write_new_manifests(file: &Path, objects: &[Value]) -> Result<(), Error> {
    if file.exists() {
        return Err(
            anyhow::anyhow!("{} exists already; remove it, or choose another file", file.display()).into()
        );
    }
    write_file(file, objects.iter().map(to_yaml).collect::<Result<Vec<_>>>()?.join("---\n").as_bytes())
}

/// Writes a file atomically, and creates the folders above it.
fn write_file(path: &Path, contents: &[u8]) -> Result<(), Error> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| wasmgate_manifest::replace_file(path, contents, None))
        .map_err(|source| Error::Write { path: path.to_owned(), source })
}
