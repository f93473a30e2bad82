//! Loading modules: once for any number of policies, and within limits whatever a module holds.

use std::io::Write;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::authoring::start_cluster;
use crate::registry_protocol::{MockRegistry, Reply};
use crate::support::guests::{config_map, denial, module, replying, rules};
use crate::support::{ControlPlane, Output, Run, Server, repo, wait_for, wait_until, wasmgate};

const POLICIES: &str = "/apis/wasmgate.dev/v1/wasmpolicies";
const STORED: &str = "configmap://wasmgate-system/module/policy.wasm";

/// A cluster that serves WasmPolicies, and in which wasmgate does not run yet.
fn idle_cluster() -> ControlPlane {
    let (cluster, server) = start_cluster();
    let delete = ["delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all"];
    drop(server);
    cluster.kubectl(&delete).run().success();
    cluster
}

fn store(cluster: &ControlPlane, wasm: &[u8]) {
    let object =
        json!({"metadata": {"name": "module"}, "binaryData": {"policy.wasm": BASE64_STANDARD.encode(wasm)}});
    cluster.create("/api/v1/namespaces/wasmgate-system/configmaps", &object);
}

fn define(cluster: &ControlPlane, name: &str, module: &str) {
    let spec = json!({"module": module, "rules": rules("example.com", "widgets")});
    let policy = json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicy", "metadata": {"name": name}, "spec": spec});
    cluster.create(POLICIES, &policy);
}

fn serve(cluster: &ControlPlane) -> Server {
    Server::builder("serve").config("policies: []").env("WASMGATE_CACHE_DIR", "").register(cluster).listen()
}

/// Each policy's `Ready` condition, once all of them satisfy `is_final`.
fn conditions(cluster: &ControlPlane, is_final: impl Fn(&Value) -> bool) -> Vec<Value> {
    wait_for("every policy has its status", || {
        let list = cluster.get(POLICIES)?;
        let all: Vec<_> =
            list["items"].as_array()?.iter().map(|it| it["status"]["conditions"][0].clone()).collect();
        all.iter().all(&is_final).then_some(all)
    })
}

fn compiles(server: &Server) -> usize {
    server.log().matches(" a module of ").count()
}

#[track_caller]
fn assert_peak_is_under(server: &Server, mib: u64) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let kib: u64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    println!("peak memory: {} MiB", kib >> 10);
    assert!(kib >> 10 < mib, "the peak was {} MiB", kib >> 10);
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// One function whose compile takes memory in proportion to its locals times its branches.
fn huge_function() -> Vec<u8> {
    let locals = "(local i32) ".repeat(5_000);
    let branches = "(if (local.get 0) (then (local.set 0 (call $root (i32.const 0)))))".repeat(30_000);
    let uses: String = (0..5_000).map(|index| format!("(drop (local.get {index}))")).collect();
    module("", &format!("{locals} (local.set 0 (call $root (i32.const 0))) {branches} {uses}"))
}

fn inspect(wasm: &[u8], prepare: impl FnOnce(&mut Command) -> &mut Command) -> Output {
    let home = TempDir::new().unwrap();
    std::fs::write(home.path().join("m.wasm"), wasm).unwrap();
    prepare(wasmgate(&["policy", "inspect", "m.wasm"]).current_dir(&home).env("WASMGATE_CACHE_DIR", "")).run()
}

#[test]
fn two_hundred_policies_share_one_compile() {
    let example = repo("target/policies/no-privileged.wasm");
    let wasm =
        std::fs::read(example).expect("the examples are missing; build them with: scripts/guests build");
    let cluster = idle_cluster();
    store(&cluster, &gzip(&wasm));
    (0..200).for_each(|number| define(&cluster, &format!("p{number}"), STORED));
    let server = serve(&cluster);
    assert_eq!(conditions(&cluster, |ready| ready["status"] == "True").len(), 200);
    assert_peak_is_under(&server, 150);
    assert_eq!(compiles(&server), 1);
}

#[test]
fn policies_that_share_a_tag_download_it_once() {
    let (cluster, registry) = (idle_cluster(), MockRegistry::start(|_| None));
    (0..50).for_each(|number| define(&cluster, &format!("p{number}"), &registry.reference()));
    let server = serve(&cluster);
    conditions(&cluster, |ready| ready["status"] == "True");
    define(&cluster, "late", &registry.reference());
    conditions(&cluster, |ready| ready["status"] == "True");
    assert_eq!((registry.count("/blobs/"), compiles(&server)), (1, 1));
}

#[test]
fn config_entries_that_share_a_tag_pull_it_once() {
    let registry = MockRegistry::start(|_| None);
    let entry = |number| json!({"name": format!("p{number}"), "module": registry.reference()});
    let config = json!({"policies": (0..5).map(entry).collect::<Vec<_>>()});
    let server = Server::builder("serve").config(config).env("WASMGATE_CACHE_DIR", "").start();
    assert_eq!((registry.count("/manifests/"), registry.count("/blobs/"), compiles(&server)), (1, 1, 1));
}

#[test]
fn a_module_that_is_too_costly_to_compile_fails_once_and_alone() {
    let cluster = idle_cluster();
    store(&cluster, &huge_function());
    (0..2).for_each(|number| define(&cluster, &format!("p{number}"), STORED));
    let server = serve(&cluster);
    for ready in conditions(&cluster, |ready| ready["reason"].is_string()) {
        let message = ready["message"].as_str().unwrap();
        assert!(message.contains("MiB of memory; set WASMGATE_COMPILE_MEMORY_MIB"), "{ready}");
    }
    assert_peak_is_under(&server, 150);
    assert_eq!(compiles(&server), 1);
}

#[test]
fn gzip_bombs_take_no_memory() {
    let cluster = idle_cluster();
    store(&cluster, &gzip(&vec![0; 1 << 20]).repeat(100));
    (0..10).for_each(|number| define(&cluster, &format!("p{number}"), STORED));
    let server = serve(&cluster);
    for ready in conditions(&cluster, |ready| ready["reason"].is_string()) {
        assert!(ready["message"].as_str().unwrap().contains("larger than 64 MiB"), "{ready}");
    }
    assert_peak_is_under(&server, 150);
}

#[test]
fn a_registry_that_does_not_answer_holds_up_no_other_module() {
    let (cluster, _server) = start_cluster();
    let silent = MockRegistry::start(|request| request.is_for("/blobs/").then_some(Reply::Silence));
    define(&cluster, "waiting", &silent.reference());
    wait_until("the download has begun", || silent.count("/blobs/") > 0);
    store(&cluster, &replying(&denial("from the ConfigMap")));
    define(&cluster, "other", STORED);
    cluster.send("PATCH", &format!("{POLICIES}/other"), &json!({"spec": {"rules": rules("", "configmaps")}}));
    wait_until("the other policy acts", || {
        cluster.apply(config_map("probe"), &["--dry-run=server"]).stderr.contains("from the ConfigMap")
    });
}

#[test]
fn the_memory_limit_of_a_compile_can_be_set() {
    let limited = |mib| inspect(&huge_function(), |it| it.env("WASMGATE_COMPILE_MEMORY_MIB", mib)).exits(2);
    limited("64").says(&["m.wasm", "limit of 64 MiB of memory"]);
    limited("1Gi").says(&["WASMGATE_COMPILE_MEMORY_MIB must be a whole number"]);
}

#[test]
fn a_compile_ends_at_its_time_limit() {
    let limits = [("WASMGATE_COMPILE_SECONDS", "1"), ("WASMGATE_COMPILE_MEMORY_MIB", "4096")];
    inspect(&huge_function(), |it| it.envs(limits))
        .exits(2)
        .says(&["limit of 1 s", "WASMGATE_COMPILE_SECONDS"]);
}

#[test]
fn a_huge_description_is_not_parsed() {
    for section in ["wasmgate.policy", "io.kubewarden.metadata"] {
        let text = format!(r#"(module (@custom "{section}" "[{}0]"))"#, "0,".repeat(200_000));
        inspect(&wat::parse_str(text).unwrap(), |it| it)
            .exits(2)
            .says(&["description is larger than 256 KiB"]);
    }
}
