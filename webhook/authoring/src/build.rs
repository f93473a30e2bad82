//! Compiles a project, and checks that the module loads.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use wasmgate_core::Module;
use wasmgate_loader::{Loader, read_module};

use crate::{Error, check_name, write_file};

const TARGET: &str = "wasm32-unknown-unknown";
/// Names another compiler, where the usual one cannot get the wasm target.
const GUEST_RUSTC: &str = "WASMGATE_GUEST_RUSTC";

pub fn is_project(dir: &Path) -> bool {
    ["Cargo.toml", "go.mod"].iter().any(|file| dir.join(file).is_file())
}

/// Writes NAME.wasm in `dir`, unless the new module does not load.
pub fn build(dir: &Path, loader: &Loader) -> Result<(PathBuf, Module), Error> {
    if !is_project(dir) {
        return Err(Error::NotAProject(dir.to_owned()));
    }
    let wasm = if dir.join("Cargo.toml").is_file() { build_rust(dir) } else { build_go(dir) }?;
    let module = loader.compile(&wasm).context("the module compiled, but does not load")?;
    let name = &module.description.name;
    check_name(name).context("policy.yaml: name")?;
    let path = dir.join(format!("{name}.wasm"));
    write_file(&path, &wasm)?;
    Ok((path, module))
}

fn build_rust(dir: &Path) -> Result<Vec<u8>, Error> {
    const INSTALL: &str = "install Rust with rustup";
    let stated =
        [GUEST_RUSTC, "RUSTC"].into_iter().filter_map(std::env::var_os).find(|path| !path.is_empty());
    let mut rustc = Command::new(stated.as_deref().unwrap_or("rustc".as_ref()));
    let libraries = output(rustc.args(["--print", "target-libdir", "--target", TARGET]), dir, INSTALL)?;
    if !Path::new(libraries.trim()).is_dir() {
        return Err(anyhow!("Rust's wasm target is missing. Run: rustup target add {TARGET}").into());
    }
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--lib", "--target", TARGET, "--message-format", "json-render-diagnostics"]);
    // The profile is defined here too, in case the project lacks it.
    cargo.args(["--profile", "policy", "--config", "profile.policy.inherits='release'"]);
    let messages = output(cargo.envs(stated.map(|rustc| ("RUSTC", rustc))), dir, INSTALL)?;
    let module_in = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    };
    let module = messages.lines().rev().find_map(module_in);
    let module =
        module.context("cargo made no module; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]")?;
    Ok(read_module(&module).context("cannot read the module")?)
}

fn build_go(dir: &Path) -> Result<Vec<u8>, Error> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let module = scratch.path().join("policy.wasm");
    let mut go = Command::new("go");
    go.args(["build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o"]).arg(&module);
    if exports_functions(dir) {
        go.arg("-buildmode=c-shared");
    }
    output(go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]), dir, "install Go 1.21 or later")?;
    Ok(read_module(&module).context("cannot read the module")?)
}

/// A module that exports functions is a WASI reactor, which Go builds only when told to.
fn exports_functions(dir: &Path) -> bool {
    let paths = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "go"));
    sources.any(|path| std::fs::read_to_string(path).is_ok_and(|text| text.contains("\n//go:wasmexport ")))
}

/// Returns the program's stdout. Its stderr goes straight to the user.
fn output(command: &mut Command, dir: &Path, remedy: &'static str) -> Result<String, Error> {
    let program = command.get_program().display().to_string();
    match command.current_dir(dir).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(_) => Err(anyhow!("{program} could not build {}", dir.display()).into()),
        Err(source) => Err(Error::of_spawn(program, source, remedy)),
    }
}
