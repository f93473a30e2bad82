//! Where a module comes from, and reading one from a file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use wasmgate_core::{PolicySpec, Registry};
use wasmgate_wasm::{LoadError, MAX_MODULE_BYTES};

use crate::{CONFIG_MAP_PREFIX, ModuleError, oci};

/// Where a module comes from.
pub enum Source<'a> {
    Builtin(&'a str),
    File(PathBuf),
    Oci(&'a str, Registry),
}

impl<'a> Source<'a> {
    pub fn parse(module: &'a str, folder: &Path) -> Self {
        match module.strip_prefix(PolicySpec::BUILTIN_PREFIX) {
            Some(name) => Self::Builtin(name),
            None if module.starts_with(oci::PREFIX) => Self::Oci(module, Registry::default()),
            None => Self::File(folder.join(module)),
        }
    }

    /// Whether a module that could not be had may be there on another try.
    pub fn is_remote(&self) -> bool {
        match self {
            Self::Oci(..) => true,
            Self::Builtin(_) | Self::File(_) => false,
        }
    }

    /// Like [`Self::parse`], with the spec's settings for its registry.
    pub fn of(spec: &'a PolicySpec, folder: &Path) -> Self {
        match Self::parse(&spec.module, folder) {
            Self::Oci(reference, _) => {
                let ca_file = spec.registry.ca_file.as_ref().map(|file| folder.join(file));
                Self::Oci(reference, Registry { ca_file, ..spec.registry.clone() })
            }
            other => other,
        }
    }
}

pub fn read_module(path: &Path) -> Result<Vec<u8>, ModuleError> {
    let mut wasm = Vec::new();
    match File::open(path).and_then(|file| bounded(file).read_to_end(&mut wasm)) {
        Ok(_) => Ok(wasm),
        Err(error) => Err(ModuleError::Read(Arc::new(error))),
    }
}

/// A file that does not exist was often meant as another kind of source.
pub(crate) fn explain_missing(path: &Path) -> Option<ModuleError> {
    let written = path.to_string_lossy();
    match crate::builtin_names().find(|name| path.ends_with(name)) {
        _ if path.exists() => None,
        Some(name) => Some(ModuleError::BuiltinWithoutPrefix(name)),
        None if written.contains(CONFIG_MAP_PREFIX) => Some(ModuleError::ConfigMapOutsideCluster),
        None => written.contains("://").then_some(ModuleError::UnknownScheme),
    }
}

/// Gunzips a module if it is gzipped.
pub fn unpack(module: &[u8]) -> Result<Cow<'_, [u8]>, ModuleError> {
    let checked = |size: usize| if size <= MAX_MODULE_BYTES { Ok(size) } else { Err(LoadError::TooLarge) };
    checked(module.len())?;
    if !module.starts_with(&[0x1f, 0x8b]) {
        return Ok(Cow::Borrowed(module));
    }
    let bad_gzip = |error| ModuleError::Gzip(Arc::new(error));
    // It is measured first, so that a gzip bomb takes no memory.
    let size = io::copy(&mut bounded(MultiGzDecoder::new(module)), &mut io::sink()).map_err(bad_gzip)?;
    let mut wasm = vec![0; checked(size as usize)?];
    MultiGzDecoder::new(module).read_exact(&mut wasm).map_err(bad_gzip)?;
    Ok(Cow::Owned(wasm))
}

/// Gives one byte more than a module may have, which is enough to refuse it.
fn bounded(source: impl Read) -> impl Read {
    source.take(MAX_MODULE_BYTES as u64 + 1)
}
