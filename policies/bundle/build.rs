//! Builds the built-in policies for wasm, precompiles them, and writes the table that embeds them.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use ring::digest::{SHA256, digest};

/// Every folder in `library` is a built-in too.
const REPAIRS: [&str; 4] = ["legacy-apis", "coredns-loop", "kubelet-resolv-conf", "cidr-placeholders"];
const WASM_TARGET: &str = "wasm32-unknown-unknown";
/// Names another compiler for the guests, where the usual one cannot get the wasm target.
const GUEST_RUSTC: &str = "WASMGATE_GUEST_RUSTC";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let Err(error) = bundle() else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn bundle() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let mut names = Vec::new();
    for folder in fs::read_dir("../library")? {
        let folder = folder?;
        names.extend(folder.file_name().into_string().ok().filter(|_| folder.path().is_dir()));
    }
    names.sort();
    names.splice(..0, REPAIRS.map(str::to_owned));
    let modules = build_guests(&workspace, &out.join("guests"), &names)?;
    let mut table = String::new();
    for name in &names {
        let wasm = modules.join(name.replace('-', "_")).with_extension("wasm");
        let machine_code = out.join(name).with_extension("cwasm");
        let bytes = fs::read(&wasm)?;
        let sha256 = digest(&SHA256, &bytes).as_ref().to_vec();
        let compiled = wasmgate_engine::precompile(&bytes, &env::var("TARGET")?);
        fs::write(&machine_code, compiled.map_err(|error| format!("cannot precompile {name}: {error:#}"))?)?;
        table += &format!(
            "Builtin {{ name: {name:?}, wasm: include_bytes!({wasm:?}), sha256: &{sha256:?}, machine_code: include_bytes!({machine_code:?}) }},\n"
        );
    }
    for folder in ["sdk", "formats", "node-resolvers", "library"].iter().chain(&REPAIRS) {
        println!("cargo::rerun-if-changed=../{folder}");
    }
    println!("cargo::rerun-if-env-changed={GUEST_RUSTC}");
    Ok(fs::write(out.join("builtins.rs"), format!("[{table}]"))?)
}

/// Returns the folder that holds the modules.
fn build_guests(workspace: &Path, target_dir: &Path, names: &[String]) -> Result<PathBuf> {
    let rustc =
        env::var(GUEST_RUSTC).ok().filter(|path| !path.is_empty()).map_or_else(|| env::var("RUSTC"), Ok)?;
    let libraries =
        Command::new(&rustc).args(["--print", "target-libdir", "--target", WASM_TARGET]).output()?;
    if !Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir() {
        let remedy = format!("rustup target add {WASM_TARGET}");
        return Err(format!("the built-in policies need Rust's wasm target. Run: {remedy}").into());
    }
    let mut flags = vec!["-Clink-arg=-zstack-size=131072".to_owned()];
    // Panic messages name source files, and should not name this machine's folders.
    let homes = env::var("CARGO_HOME").into_iter().chain([workspace.display().to_string()]);
    flags.extend(homes.map(|folder| format!("--remap-path-prefix={folder}/=")));
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--quiet", "--locked", "--profile", "policy", "--target", WASM_TARGET])
        .arg("--target-dir")
        .arg(target_dir)
        .args(names.iter().map(|name| format!("--package={name}")))
        .current_dir(workspace)
        .env("RUSTC", rustc)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the built-in policies did not compile".into());
    }
    Ok(target_dir.join(WASM_TARGET).join("policy"))
}
