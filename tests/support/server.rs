//! The real binary, listening on a free loopback port.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    ControlPlane, Process, Verdict, client_trusting, create_review, update_review, wait_until, wasmgate,
};

pub struct Server {
    /// `https://127.0.0.1:PORT`
    pub url: String,
    /// Trusts the server's CA.
    pub client: Client,
    pub cert_dir: PathBuf,
    pub process: Process,
    folder: TempDir,
}

pub struct ServerBuilder {
    command: Command,
    cert_dir: PathBuf,
    folder: TempDir,
}

impl Server {
    /// `wasmgate serve` with the built-ins.
    pub fn start() -> Self {
        Self::builder("serve").start()
    }

    /// `wasmgate serve` with a config file: YAML text or a JSON value.
    pub fn with_config(config: impl ToString) -> Self {
        Self::builder("serve").config(config).start()
    }

    pub fn builder(subcommand: &str) -> ServerBuilder {
        let folder = TempDir::with_prefix("wasmgate-server-").unwrap();
        let mut command = wasmgate(&[subcommand, "--listen", "127.0.0.1:0"]);
        command.current_dir(&folder).stdin(Stdio::null());
        ServerBuilder { command, cert_dir: folder.path().join("certs"), folder }
    }

    /// Its working folder, which holds `config.yaml` and the builder's other files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> &str {
        self.url.trim_start_matches("https://")
    }

    pub fn log(&self) -> String {
        self.process.stderr()
    }

    /// The mutating phase's answer to a CREATE.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Verdict {
        self.review("/mutate", &create_review(object))
    }

    /// The mutating phase's answer to an UPDATE.
    #[track_caller]
    pub fn update(&self, old: &Value, new: &Value) -> Verdict {
        self.review("/mutate", &update_review(old, new))
    }

    #[track_caller]
    pub fn review(&self, path: &str, review: &Value) -> Verdict {
        let response = self.client.post(format!("{}{path}", self.url)).json(review).send().unwrap();
        let (status, body) = (response.status(), response.text().unwrap());
        assert_eq!(status, 200, "POST {path}: {body}");
        Verdict::new(review, serde_json::from_str(&body).unwrap())
    }

    pub fn is_ready(&self) -> bool {
        self.client.get(format!("{}/readyz", self.url)).send().is_ok_and(|answer| answer.status() == 200)
    }

    pub fn wait_until_ready(&mut self) {
        wait_until("the server is ready", || {
            assert!(self.process.is_running(), "the server exited");
            self.is_ready()
        });
    }
}

impl ServerBuilder {
    pub fn config(self, config: impl ToString) -> Self {
        self.file("config.yaml", config.to_string()).args(["--config", "config.yaml"])
    }

    /// Writes a file, such as a module, beside the config file.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.folder.path().join(name), contents).unwrap();
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn cert_dir(mut self, folder: &Path) -> Self {
        self.cert_dir = folder.to_owned();
        self
    }

    /// Adds `--register`, as the cluster's admin. The API server starts calling a moment after the
    /// server is ready, so wait for a first effect.
    pub fn register(self, cluster: &ControlPlane) -> Self {
        self.env("KUBECONFIG", cluster.kubeconfig("admin")).args(["--register"])
    }

    /// Returns once `/readyz` answers 200.
    pub fn start(self) -> Server {
        let mut server = self.listen();
        server.wait_until_ready();
        server
    }

    /// Returns once the port is open, ready or not.
    pub fn listen(self) -> Server {
        let Self { mut command, cert_dir, folder } = self;
        let mut process = Process::spawn(command.arg("--cert-dir").arg(&cert_dir));
        let rest = process.wait_for_line("listening on https://127.0.0.1:");
        let port: String = rest.chars().take_while(char::is_ascii_digit).collect();
        let client = client_trusting(&cert_dir.join("ca.crt")).build().unwrap();
        Server { url: format!("https://127.0.0.1:{port}"), client, cert_dir, process, folder }
    }
}
