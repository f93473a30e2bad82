//! Pushing and pulling, against a real registry.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use wasmgate_certs::{Bundle, Plan};

use crate::authoring::start_cluster;
use crate::support::guests::{config_map, denial, replying};
use crate::support::{Output, Process, Run, command, wait_until, wasmgate};

const PASSWORD: &str = "correct horse";
const HTPASSWD: &str = "alice:$2y$04$abcdefghijklmnopqrstuujydOTSfIH/d5oUHpsygqV5X9xJLQc6e\n";
const LOGIN: [&str; 3] = ["--username", "alice", "--password-stdin"];
const CA: [&str; 2] = ["--ca-file", "ca.crt"];

struct Registry {
    /// `127.0.0.1:PORT`
    host: String,
    _process: Process,
    folder: TempDir,
}

impl Registry {
    fn open() -> Self {
        Self::start(TempDir::new().unwrap(), json!({"http": {}}))
    }

    /// With a login, and TLS under a CA of its own.
    fn private() -> Self {
        let lifetime = time::Duration::days(1);
        let plan = Plan { names: vec!["127.0.0.1".to_owned()], ca_lifetime: lifetime, lifetime };
        let made = Bundle::default().renewed(&plan, time::OffsetDateTime::now_utc()).unwrap().unwrap();
        let folder = TempDir::new().unwrap();
        let files = [&*made.ca_certificates, &made.certificate, &made.key, HTPASSWD];
        for (name, text) in ["ca.crt", "tls.crt", "tls.key", "htpasswd"].into_iter().zip(files) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let config = json!({
            "http": {"tls": {"certificate": "tls.crt", "key": "tls.key"}},
            "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
        });
        Self::start(folder, config)
    }

    fn start(folder: TempDir, mut config: Value) -> Self {
        let installed = command("docker-registry").arg("--version").output().is_ok();
        assert!(installed, "docker-registry is missing; install it with: apt-get install docker-registry");
        config["version"] = json!("0.1");
        config["http"]["addr"] = json!("127.0.0.1:0");
        config["storage"] = json!({"filesystem": {"rootdirectory": folder.path()}});
        std::fs::write(folder.path().join("registry.yaml"), config.to_string()).unwrap();
        let mut serve = command("docker-registry");
        let mut process =
            Process::spawn(serve.args(["serve", "registry.yaml"]).current_dir(&folder).stdin(Stdio::null()));
        let rest = process.wait_for_line("listening on 127.0.0.1:");
        let port: String = rest.chars().take_while(char::is_ascii_digit).collect();
        Self { host: format!("127.0.0.1:{port}"), _process: process, folder }
    }

    fn tag(&self) -> String {
        format!("oci://{}/team/policy:v1", self.host)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }

    fn wasmgate(&self, args: &[&str]) -> Command {
        let mut command = wasmgate(args);
        command.current_dir(&self.folder).env("DOCKER_CONFIG", self.folder.path());
        command
    }

    /// Pushes a module that denies with `message`.
    fn push(&self, message: &str, flags: &[&str], stdin: &str) -> Output {
        self.write("m.wasm", replying(&denial(message)));
        self.wasmgate(&["policy", "push", "m.wasm", &self.tag()]).args(flags).run_with_stdin(stdin)
    }

    fn pin(&self, message: &str, flags: &[&str]) -> String {
        self.push(message, flags, &format!("{PASSWORD}\n")).success().stdout.trim().to_owned()
    }

    fn inspect(&self, reference: &str) -> Command {
        self.wasmgate(&["policy", "inspect", reference, "-o", "json"])
    }

    /// Runs `check` with a config file that names the module.
    fn check(&self, reference: &str, registry: Value) -> Output {
        let policy = json!({"name": "pulled", "module": reference, "registry": registry});
        self.write("config.yaml", json!({"policies": [policy]}).to_string());
        self.wasmgate(&["check", "-f", "-", "--config", "config.yaml", "-o", "json"])
            .run_with_stdin(config_map("a").to_string())
    }

    fn docker_config(&self) -> Value {
        json!({"auths": {&self.host: {"auth": BASE64_STANDARD.encode(format!("alice:{PASSWORD}"))}}})
    }

    /// Where the registry keeps what ends in this digest.
    fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.rsplit(':').next().unwrap();
        self.folder.path().join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    fn manifest(&self, pinned: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.blob(pinned)).unwrap()).unwrap()
    }
}

#[test]
fn a_pin_holds_when_its_tag_moves() {
    let registry = Registry::open();
    let first = registry.pin("first", &[]);
    assert!(first.starts_with(&format!("{}@sha256:", registry.tag())), "{first}");
    assert_ne!(registry.pin("second", &["--plain-http"]), first);
    for (reference, message) in
        [(first.clone(), "first"), (first.replace(":v1", ""), "first"), (registry.tag(), "second")]
    {
        assert!(registry.check(&reference, json!({})).exits(1).stdout.contains(message));
    }
    let manifest = registry.manifest(&first);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v1+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/vnd.wasm.content.layer.v1+wasm");
}

#[test]
fn a_digest_mismatch_is_refused() {
    let registry = Registry::open();
    let (good, other) = (registry.pin("good", &[]), registry.pin("evil", &[]));
    let layer = |pinned| registry.blob(registry.manifest(pinned)["layers"][0]["digest"].as_str().unwrap());
    let refused = |cause| registry.check(&good, json!({})).exits(2).says(&["policies[0] (pulled)", cause]);
    std::fs::copy(layer(&other), layer(&good)).unwrap();
    refused("Invalid digest");
    std::fs::write(layer(&good), replying(&denial("longer than the manifest says"))).unwrap();
    refused("longer than its manifest says");
    std::fs::copy(registry.blob(&other), registry.blob(&good)).unwrap();
    refused("Invalid digest");
    let unknown = format!("{}@sha256:{}", registry.tag(), "0".repeat(64));
    registry.inspect(&unknown).run().exits(2).says(&["has no such module", "manifest unknown"]);
}

#[test]
fn only_one_wasm_layer_within_the_limit_is_pulled() {
    let registry = Registry::open();
    let manifest = registry.manifest(&registry.pin("good", &[]));
    let client = crate::support::client_trusting(&registry.write("none.crt", "")).build().unwrap();
    for (key, value, cause) in [
        ("size", json!(65 << 20), "larger than 64 MiB"),
        ("mediaType", json!("application/vnd.oci.image.layer.v1.tar+gzip"), "not a policy"),
    ] {
        let mut manifest = manifest.clone();
        manifest["layers"][0][key] = value;
        let put = client.put(format!("http://{}/v2/team/policy/manifests/v1", registry.host));
        let put = put.header("content-type", manifest["mediaType"].as_str().unwrap());
        put.body(manifest.to_string()).send().unwrap().error_for_status().unwrap();
        registry.inspect(&registry.tag()).run().exits(2).says(&[cause]);
    }
}

#[test]
fn a_private_registry_needs_its_ca_and_a_login() {
    let registry = Registry::private();
    let both = [&CA[..], &LOGIN].concat();
    registry.push("secret", &LOGIN, PASSWORD).exits(2).says(&["not trusted", "--ca-file"]);
    registry.push("secret", &CA, "").exits(2).says(&["wants a login"]);
    let wrong = registry.push("secret", &both, "wrong pony").exits(2).says(&["refused the login"]);
    assert!(!wrong.stderr.contains("pony"));
}

#[test]
fn a_config_file_pulls_with_its_ca_and_the_docker_login() {
    let registry = Registry::private();
    let pinned = registry.pin("secret", &[&CA[..], &LOGIN].concat());
    let trusting = json!({"caFile": "ca.crt"});
    registry.check(&pinned, trusting.clone()).exits(2).says(&["wants a login"]);
    registry.write("config.json", registry.docker_config().to_string());
    let pem = std::fs::read_to_string(registry.folder.path().join("ca.crt")).unwrap();
    for trust in [trusting, json!({"caBundle": pem})] {
        assert!(registry.check(&pinned, trust).exits(1).stdout.contains("secret"));
    }
    registry.check(&pinned, json!({})).exits(2).says(&["not trusted"]);
    registry.check(&pinned, json!({"caBundle": "words"})).exits(2).says(&["PEM"]);
    registry.check(&pinned, json!({"pullSecret": "login"})).exits(2).says(&["only in a WasmPolicy"]);
    assert_eq!(registry.pin("secret", &CA), pinned);
}

#[test]
fn a_credential_helper_gives_the_login() {
    let registry = Registry::private();
    let pinned = registry.pin("secret", &[&CA[..], &LOGIN].concat());
    registry.write("config.json", r#"{"credsStore": "test"}"#);
    let login = json!({"Username": "alice", "Secret": PASSWORD});
    let script =
        format!("#!/bin/sh\nread -r host\n[ \"$1 $host\" = 'get {}' ] && echo '{login}'\n", registry.host);
    // Written by another process: a handle that this one held could leak into a child and keep the file busy.
    let helper = registry.folder.path().join("docker-credential-test");
    command("cp").arg(registry.write("helper.sh", script)).arg(&helper).run().success();
    std::fs::set_permissions(helper, PermissionsExt::from_mode(0o755)).unwrap();
    let helped = registry.inspect(&pinned).args(CA).env("PATH", registry.folder.path()).run().success();
    assert_eq!(helped.json()["name"], "test");
}

#[test]
fn bad_input_is_named() {
    let registry = Registry::open();
    let pinned = registry.pin("good", &[]);
    let push = |file, reference: &str| registry.wasmgate(&["policy", "push", file, reference]).run().exits(2);
    push("registry.yaml", &registry.tag()).says(&["not a WebAssembly module"]);
    push("m.wasm", &pinned).says(&["takes a tag"]);
    push("m.wasm", &format!("oci://{}/Upper Case", registry.host)).says(&["expected oci://REGISTRY/"]);
    let mut bare = registry.inspect(&pinned);
    bare.env("SSL_CERT_FILE", "/dev/null").env_remove("SSL_CERT_DIR").run().exits(2).says(&["SSL_CERT_FILE"]);
    registry.write("config.json", "{");
    registry.inspect(&pinned).run().exits(2).says(&["config.json", "not JSON"]);
}

#[test]
fn a_cluster_pulls_with_a_secret_and_a_private_ca() {
    let (registry, (cluster, _server)) = (Registry::private(), start_cluster());
    let pinned = registry.pin("from the registry", &[&CA[..], &LOGIN].concat());
    let login = registry.docker_config().to_string();
    registry.write("config.json", &login);
    let secret = json!({"metadata": {"name": "login"}, "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": login}});
    cluster.create("/api/v1/namespaces/wasmgate-system/secrets", &secret);
    let manifest =
        registry.wasmgate(&["policy", "manifest", &pinned, "--pull-secret", "login"]).args(CA).run();
    cluster.apply(manifest.success().stdout, &[]).success();
    wait_until("the policy acts", || {
        cluster.apply(config_map("probe"), &["--dry-run=server"]).stderr.contains("from the registry")
    });
}
