//! A real etcd and kube-apiserver, run by `scripts/control-plane`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Condvar, Mutex};
use std::thread::ThreadId;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

use super::{Output, Run, client_trusting, command, repo, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kubernetes {
    V1_34,
    V1_21,
}

/// Its users are `admin`, and `alice` of the group `devs`, who has no rights until a test grants some.
pub struct ControlPlane {
    /// `https://127.0.0.1:PORT`
    pub url: String,
    kubectl: PathBuf,
    client: Client,
    // Dropped in this order.
    _script: Script,
    folder: TempDir,
    _turn: Turn,
}

impl ControlPlane {
    pub fn start(version: Kubernetes) -> Self {
        Self::start_with(version, &[])
    }

    /// Takes the script's options: `--controllers` adds kube-controller-manager, and what follows `--`
    /// goes to the API server.
    pub fn start_with(version: Kubernetes, options: &[&str]) -> Self {
        let (kubectl, version): (_, &[&str]) = match version {
            Kubernetes::V1_34 => (tool("kubectl"), &[]),
            Kubernetes::V1_21 => (tool("kubectl-1.21"), &["--version", "1.21"]),
        };
        let turn = Turn::wait();
        let folder = TempDir::with_prefix("wasmgate-control-plane-").unwrap();
        let errors = folder.path().join("script.log");
        let mut script = command(repo("scripts/control-plane"));
        script.arg(folder.path()).args(version).args(options).env("HOME", folder.path());
        script.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(std::fs::File::create(&errors).unwrap());
        let mut script = Script(script.spawn().unwrap());
        let Some(Ok(url)) = BufReader::new(script.0.stdout.take().unwrap()).lines().next() else {
            panic!("the control plane did not start: {}", std::fs::read_to_string(errors).unwrap());
        };
        let client = client_trusting(&folder.path().join("ca.crt")).build().unwrap();
        Self { url, kubectl, client, _script: script, folder, _turn: turn }
    }

    /// Holds the logs, and `.crt` and `.key` files for `ca`, `front-proxy-ca` and `front-proxy`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.folder().join(format!("{user}.kubeconfig"))
    }

    /// Any program, with the user's kubeconfig and a home folder of this control plane's own.
    pub fn command_as(&self, user: &str, program: &Path, args: &[&str]) -> Command {
        let home = self.folder().join(user);
        std::fs::create_dir_all(&home).unwrap();
        let mut command = command(program);
        command.args(args).env("KUBECONFIG", self.kubeconfig(user)).env("HOME", home);
        command.env_remove("XDG_CACHE_HOME").env_remove("XDG_CONFIG_HOME").env_remove("XDG_DATA_HOME");
        command
    }

    /// The kubectl of the API server's own version, as admin.
    pub fn kubectl(&self, args: &[&str]) -> Command {
        self.kubectl_as("admin", args)
    }

    pub fn kubectl_as(&self, user: &str, args: &[&str]) -> Command {
        self.command_as(user, &self.kubectl, args)
    }

    /// `name` is `helm` or `helm3`.
    pub fn helm(&self, name: &str, args: &[&str]) -> Command {
        self.command_as("admin", &tool(name), args)
    }

    /// `kubectl apply -o json` of a JSON value or of YAML text.
    pub fn apply(&self, manifest: impl ToString, flags: &[&str]) -> Output {
        self.kubectl(&["apply", "-f", "-", "-o", "json"]).args(flags).run_with_stdin(manifest.to_string())
    }

    /// Drops kubectl's cached discovery, which goes stale when an API is added or removed.
    pub fn forget_discovery(&self) {
        for user in ["admin", "alice"] {
            let _ = std::fs::remove_dir_all(self.folder().join(user).join(".kube"));
        }
    }

    pub fn request_as(&self, user: &str, method: &str, path: &str) -> RequestBuilder {
        let token = std::fs::read_to_string(self.folder().join(format!("{user}.token"))).unwrap();
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(token.trim())
    }

    /// Sends JSON as admin (for PATCH, a merge patch) and returns the status and the answer.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let media_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = self.request_as("admin", method, path).header("content-type", media_type);
        let response = request.body(body.to_string()).send().unwrap();
        (response.status().as_u16(), response.json().unwrap())
    }

    /// `None` for a 404.
    pub fn get(&self, path: &str) -> Option<Value> {
        let response = self.request_as("admin", "GET", path).send().unwrap();
        (response.status() != 404).then(|| response.error_for_status().unwrap().json().unwrap())
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: &Value) -> Value {
        let (status, answer) = self.send("POST", collection, object);
        assert_eq!(status, 201, "POST {collection}: {answer}");
        answer
    }
}

/// The script kills its programs when its stdin closes, be it here or by the test binary's death.
struct Script(Child);

impl Drop for Script {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

/// Lets two tests at a time run control planes, which starve each other when more start at once.
pub struct Turn(ThreadId);

static HOLDERS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

impl Turn {
    pub fn wait() -> Self {
        let test = std::thread::current().id();
        // Two tests that each need a second control plane must not wait for one another.
        let full = |holders: &mut Vec<ThreadId>| holders.len() >= 2 && !holders.contains(&test);
        RELEASED.wait_while(HOLDERS.lock().unwrap(), full).unwrap().push(test);
        Self(test)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut holders = HOLDERS.lock().unwrap();
        let position = holders.iter().position(|holder| *holder == self.0).unwrap();
        holders.swap_remove(position);
        RELEASED.notify_all();
    }
}
