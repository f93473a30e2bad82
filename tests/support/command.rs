//! Commands that run to their end, cut off from the user's cluster and proxies.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Process, repo};

/// The path of a program in `scripts/tools.txt`.
#[track_caller]
pub fn tool(name: &str) -> PathBuf {
    let path = tools_folder().join("bin").join(name);
    assert!(path.is_file(), "{} is missing; install it with: scripts/tools {name}", path.display());
    path
}

fn tools_folder() -> PathBuf {
    repo("").join(std::env::var_os("WASMGATE_TOOLS").unwrap_or_else(|| ".tools".into()))
}

/// The start of every child process.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.ends_with("_PROXY")
            || ["KUBE", "HELM_", "ETCD_"].iter().any(|start| upper.starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command.env("KUBECONFIG", "/dev/null").env("WASMGATE_TOOLS", tools_folder());
    command.env("WASMGATE_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled"));
    // Given no cluster, kubectl and helm would try whatever listens on localhost:8080.
    command.env("KUBERNETES_MASTER", "http://127.0.0.1:0");
    command
}

/// The binary under test: `wasmgate(&["check", "-f", "-"]).run_with_stdin(text)`.
pub fn wasmgate(args: &[&str]) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_wasmgate"));
    command.args(args);
    command
}

pub trait Run {
    fn run_with_stdin(&mut self, stdin: impl AsRef<[u8]>) -> Output;

    fn run(&mut self) -> Output {
        self.run_with_stdin("")
    }
}

impl Run for Command {
    fn run_with_stdin(&mut self, stdin: impl AsRef<[u8]>) -> Output {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(stdin.as_ref()).unwrap();
        input.rewind().unwrap();
        Process::spawn(self.stdin(input)).wait()
    }
}

#[derive(Debug)]
pub struct Output {
    pub command: String,
    /// 128 plus the signal's number for a process that was killed, as in a shell.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "exit status of {self}");
        self
    }

    /// Asserts that stderr holds each text.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.stderr.contains(text), "no {text:?} on stderr of {self}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("{error} in the JSON from {self}"),
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n--- stdout\n{}\n--- stderr\n{}", self.command, self.stdout, self.stderr)
    }
}
