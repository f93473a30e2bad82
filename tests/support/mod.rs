//! What the end-to-end tests share: real programs, started on loopback and stopped with the test.

mod command;
mod control_plane;
pub mod guests;
pub mod lab;
mod process;
mod relay;
mod review;
mod scenarios;
pub mod server;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, ClientBuilder};
use serde_json::Value;

pub use command::{Output, Run, command, tool, wasmgate};
pub use control_plane::{ControlPlane, Kubernetes, Turn};
pub use process::Process;
pub use relay::Relay;
pub use review::{Verdict, create_review, plural, update_review};
pub(crate) use scenarios::scenarios;
pub use server::Server;

/// Long enough for a loaded machine; only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The JSON in `tests/cases/NAME.json`.
pub fn case_file(name: &str) -> Value {
    let path = repo(&format!("tests/cases/{name}.json"));
    let text = std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_slice(&text).unwrap()
}

/// The list in `tests/cases/NAME.json`.
pub fn cases(name: &str) -> Vec<Value> {
    match case_file(name) {
        Value::Array(cases) if !cases.is_empty() => cases,
        _ => panic!("tests/cases/{name}.json holds no list of cases"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting: {what}");
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250)),
        );
    }
}

/// An HTTP client that trusts only the CAs in this PEM file and uses no proxy.
pub fn client_trusting(ca_file: &Path) -> ClientBuilder {
    // Fails only when another test has already installed it.
    #[allow(deprecated, reason = "ring is the only backend that is built")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let pem = std::fs::read(ca_file).unwrap_or_else(|error| panic!("{}: {error}", ca_file.display()));
    let authorities = reqwest::Certificate::from_pem_bundle(&pem).unwrap();
    Client::builder().tls_certs_only(authorities).no_proxy().timeout(PATIENCE)
}
