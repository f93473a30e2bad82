//! Stores a module in an OCI registry.

use std::path::Path;

use anyhow::{Context, Result};
use wasmgate_core::Registry;
use wasmgate_loader::oci::{self, Access};
use wasmgate_loader::{Loader, read_module, unpack};

use crate::Error;

/// Returns the reference, pinned to its digest. Without a user name and password, Docker's login is used.
pub fn push(
    file: &Path,
    reference: &str,
    registry: &Registry,
    login: Option<(&str, &str)>,
) -> Result<String, Error> {
    let wasm = read_loadable(file).with_context(|| file.display().to_string())?;
    let upload = || {
        let access = match login {
            Some((user, password)) => Access::anonymous(registry)?.with_login(reference, user, password)?,
            None => Access::local(reference, registry)?,
        };
        anyhow::Ok(oci::push(reference, &wasm, &access)?)
    };
    Ok(upload().with_context(|| reference.escape_debug().to_string())?)
}

fn read_loadable(file: &Path) -> Result<Vec<u8>> {
    let wasm = unpack(&read_module(file)?)?.into_owned();
    Loader::new()?.compile(&wasm)?;
    Ok(wasm)
}
