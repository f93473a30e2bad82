use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{RegistryArgs, print};
use wasmgate_loader::oci::{self, Access};
use wasmgate_loader::{Loader, read_module, unpack};

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm file
    module: PathBuf,
    /// oci://REGISTRY/REPOSITORY:TAG
    reference: String,
    /// Log in as this user [default: the login in Docker's config]
    #[arg(short, long, requires = "password_stdin")]
    username: Option<String>,
    /// Read the user's password or token from stdin
    #[arg(long, requires = "username")]
    password_stdin: bool,
    #[command(flatten)]
    registry: RegistryArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let loadable = || -> Result<Vec<u8>> {
        let wasm = unpack(&read_module(&args.module)?)?.into_owned();
        Ok(Loader::new()?.compile(&wasm).map(|_| wasm)?)
    };
    let wasm = loadable().with_context(|| args.module.display().to_string())?;
    let pinned = access(args).and_then(|access| Ok(oci::push(&args.reference, &wasm, &access)?));
    print(&format!("{}\n", pinned.with_context(|| args.reference.escape_debug().to_string())?))
}

fn access(args: &Args) -> Result<Access> {
    let registry = args.registry.registry();
    let Some(username) = &args.username else { return Ok(Access::local(&args.reference, &registry)?) };
    let password = std::io::read_to_string(std::io::stdin()).context("cannot read the password")?;
    let password = password.trim_end_matches(['\r', '\n']);
    ensure!(!password.is_empty(), "--password-stdin: there is no password on stdin");
    Ok(Access::anonymous(&registry)?.with_login(&args.reference, username, password)?)
}
