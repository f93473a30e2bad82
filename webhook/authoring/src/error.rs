use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not empty")]
    NotEmpty(PathBuf),
    #[error("{0} exists already; remove it, or choose another --out")]
    ConfigExists(PathBuf),
    #[error("{0} has no Cargo.toml or go.mod; start a project with: wasmgate policy new DIR")]
    NotAProject(PathBuf),
    #[error("{program} was not found; {remedy}")]
    NotInstalled { program: String, remedy: &'static str },
    #[error("cannot run {program}")]
    CannotRun { program: String, source: io::Error },
    #[error("cannot write {path}")]
    Write { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Module(#[from] wasmgate_loader::ModuleError),
    #[error(transparent)]
    Registry(#[from] wasmgate_loader::oci::RegistryError),
    /// A name, a source file, a module or a case is wrong. The chain of sources leads to the place.
    #[error(transparent)]
    Input(#[from] anyhow::Error),
}

impl Error {
    /// `remedy` says how to install the program.
    pub(crate) fn of_spawn(program: String, source: io::Error, remedy: &'static str) -> Self {
        match source.kind() {
            io::ErrorKind::NotFound => Self::NotInstalled { program, remedy },
            _ => Self::CannotRun { program, source },
        }
    }
}
