//! The files of a new project. A Rust one carries its own copy of the SDK, which is not published.

use std::collections::BTreeSet;

#[derive(Clone, Copy)]
pub enum Language {
    Rust,
    Go,
}

type Files = &'static [(&'static str, &'static str)];

macro_rules! embed {
    ($folder:literal: $($file:literal),+) => {
        &[$(($file, include_str!(concat!("../../../policies/", $folder, "/", $file)))),+]
    };
}

/// Cargo would take a file called Cargo.toml for a package of this workspace, hence `.in`.
const RUST: Files = embed!("template":
    ".cargo/config.toml", "Cargo.toml.in", "policy.yaml", "src/lib.rs", "tests/labels.yaml", "sdk/Cargo.toml.in");
const SDK: Files = embed!("sdk/src":
    "abi/edit.rs", "abi/mod.rs", "abi/path.rs", "abi/typed.rs", "arena.rs", "entry.rs", "host/mod.rs",
    "host/native.rs", "host/wasm.rs", "lib.rs", "log.rs", "merge.rs", "node.rs", "request.rs", "testing.rs");
const GO: Files = embed!("examples/no-latest-tag": "go.mod", "main.go", "policy.yaml", "tests/images.yaml");
const LOCK: &str = include_str!("../../../Cargo.lock");

/// Returns the path and the text of each file.
pub fn files(language: Language, name: &str) -> Vec<(String, String)> {
    let named = |files: Files, own_name: &str| -> Vec<_> {
        let fill =
            |text: &str| text.replace("{{version}}", env!("CARGO_PKG_VERSION")).replace(own_name, name);
        files.iter().map(|(path, text)| (path.trim_end_matches(".in").to_owned(), fill(text))).collect()
    };
    let mut files = match language {
        Language::Go => named(GO, "no-latest-tag"),
        Language::Rust => {
            let sdk = SDK.iter().map(|(path, text)| (format!("sdk/src/{path}"), (*text).to_owned()));
            [named(RUST, "{{name}}"), sdk.collect(), vec![("Cargo.lock".to_owned(), lock())]].concat()
        }
    };
    files.push((".gitignore".to_owned(), "/target\n*.wasm\n".to_owned()));
    files
}

/// Returns the part of wasmgate's own Cargo.lock that the SDK needs, so that a project gets the same versions.
fn lock() -> String {
    let mut packages = LOCK.split("[[package]]");
    let header = packages.next().unwrap_or_default();
    let packages: Vec<&str> = packages.collect();
    let mut needed = BTreeSet::new();
    let mut wanted = vec!["wasmgate-sdk"];
    while let Some(dependency) = wanted.pop() {
        // The version is given only where the lock has several.
        let start = match dependency.split_once(' ') {
            Some((name, version)) => format!("name = \"{name}\"\nversion = \"{version}\""),
            None => format!("name = \"{dependency}\""),
        };
        if let Some(package) = packages.iter().find(|package| package.trim_start().starts_with(&start))
            && needed.insert(*package)
        {
            wanted.extend(package.lines().filter_map(|line| line.strip_prefix(" \"")?.strip_suffix("\",")));
        }
    }
    [header].into_iter().chain(needed).collect::<Vec<_>>().join("[[package]]")
}
