//! The commands for policy authors.

mod build;
mod import;
mod inspect;
mod manifest;
mod new;
mod push;
mod template;
mod test;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wasmgate_core::Registry;

use crate::output::print;
use wasmgate_loader::Source;

/// Where wasmgate runs unless it is told otherwise.
const NAMESPACE: &str = "wasmgate-system";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a project that holds a working policy and its tests
    New(new::Args),
    /// Compile a project to NAME.wasm, with cargo or go
    Build(build::Args),
    /// Build a policy and run its YAML cases
    Test(test::Args),
    /// Show what a module says about itself
    Inspect(inspect::Args),
    /// Print the objects that put a module to work in a cluster
    Manifest(manifest::Args),
    /// Store a module in an OCI registry
    Push(push::Args),
    /// Turn Gatekeeper's ConstraintTemplates and constraints into policies, using opa
    Import(import::Args),
}

#[derive(clap::Args)]
struct RegistryArgs {
    /// Trust this CA for the registry, beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Reach the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::New(args) => new::run(&args),
            Self::Build(args) => build::run(&args),
            Self::Test(args) => return test::run(&args),
            Self::Inspect(args) => inspect::run(&args),
            Self::Manifest(args) => manifest::run(&args),
            Self::Push(args) => push::run(&args),
            Self::Import(args) => import::run(&args),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

impl RegistryArgs {
    fn registry(&self) -> Registry {
        Registry { ca_file: self.ca_file.clone(), plain_http: self.plain_http, ..Registry::default() }
    }

    fn source<'a>(&self, module: &'a str) -> Source<'a> {
        match Source::parse(module, Path::new("")) {
            Source::Oci(reference, _) => Source::Oci(reference, self.registry()),
            other => other,
        }
    }
}

/// A name that suits a Kubernetes object, a file and a package alike.
fn check_name(name: &str) -> Result<()> {
    ensure!(
        wasmgate_core::names::is_dns_label(name),
        "{name:?} must be 1 to 63 lowercase letters, digits or inner `-`"
    );
    Ok(())
}

/// A map in block style.
fn to_yaml(map: &Value) -> Result<String> {
    let seed = wasmgate_manifest::read_documents("seed: 0\n").next().and_then(Result::ok);
    seed.and_then(|seed| seed.edit(map).ok())
        .map(|edited| edited.text)
        .context("it cannot be written as YAML")
}

/// All at once, so that neither a server that watches the file nor a crash meets half of it.
fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let create = |draft: &Path| std::fs::File::create_new(draft);
        let mut draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
        if let Ok(old) = path.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(contents)?;
        draft.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
