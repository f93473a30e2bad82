//! Kubewarden's modules: waPC, from its Rust SDK, and WASI, from Go.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::files::Folder;
use crate::support::guests::{pod, rules};
use crate::support::{Output, Run, Server, command, create_review, repo, tool};

static WAPC: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wapc");
    let mut cargo = command("cargo");
    cargo.current_dir(repo("tests/guests/wapc")).env("CARGO_TARGET_DIR", &target);
    // Cargo may have to reach its registry through a proxy.
    cargo.envs(std::env::vars().filter(|(name, _)| name.to_uppercase().ends_with("_PROXY")));
    cargo.envs(std::env::var_os("WASMGATE_GUEST_RUSTC").filter(|it| !it.is_empty()).map(|it| ("RUSTC", it)));
    // A first build may outlast the patience that other commands get.
    assert!(
        cargo
            .args(["build", "--quiet", "--locked", "--target", "wasm32-unknown-unknown"])
            .status()
            .unwrap()
            .success()
    );
    std::fs::read(target.join("wasm32-unknown-unknown/debug/wapc_guest_for_tests.wasm")).unwrap()
});

/// As `kwctl annotate` does it.
pub fn annotated(module: &[u8], metadata: &Value) -> Vec<u8> {
    let section = format!("(module (@custom \"io.kubewarden.metadata\" {:?}))", metadata.to_string());
    [module, &wat::parse_str(section).unwrap()[8..]].concat()
}

/// Runs `policy test` on the module, which it compiles once for all the cases.
#[track_caller]
pub fn passes(module: &[u8], cases: &[Value]) {
    let text: Vec<_> = cases.iter().map(|case| format!("---\n{case}\n")).collect();
    let output = run_on(module, &text.concat(), &["policy", "test", "--module", "module", "file.yaml"]);
    assert!(output.success().stdout.contains(&format!("{} passed", cases.len())));
}

/// In a folder that holds `module` and `file.yaml`.
pub fn run_on(module: &[u8], file: &str, args: &[&str]) -> Output {
    let folder = Folder::of(&[("file.yaml", file)]);
    std::fs::write(folder.0.path().join("module"), module).unwrap();
    folder.run(args)
}

pub fn inspect(module: &[u8]) -> Output {
    run_on(module, "", &["policy", "inspect", "module", "-o", "json"])
}

pub fn service(name: &str, namespace: &str, tier: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": namespace, "labels": {"tier": tier}}})
}

fn metadata(mutating: bool) -> Value {
    json!({
        "protocolVersion": "v1", "rules": rules("", "pods"), "mutating": mutating, "backgroundAudit": true,
        "contextAwareResources": [{"apiVersion": "v1", "kind": "Service"}],
        "annotations": {"io.kubewarden.policy.title": "sample"},
    })
}

#[test]
fn a_wapc_module_without_metadata_is_served_by_its_config() {
    let config = json!({"policies": [{"name": "names", "module": "m.wasm", "rules": rules("", "pods"), "settings": {"action": "judge"}}]});
    let server = Server::builder("serve").file("m.wasm", &*WAPC).config(config).start();
    let verdict = |name| {
        let mut review = create_review(&pod(name, "default"));
        review["request"]["options"] = Value::Null;
        server.review("/validate", &review)
    };
    // The guest traps if its memory has seen an earlier request.
    assert!(verdict("fine").allowed && verdict("fine").allowed);
    let refused = verdict("bad");
    assert!(refused.message.contains("names: a bad name") && refused.warns("mind the name"), "{refused:?}");
    assert!(server.log().contains("a fine name"));
}

#[test]
fn a_wapc_module_mutates_looks_up_and_fails_safely() {
    let cases = [mutations(), host_calls(), failures()].concat();
    passes(&annotated(&WAPC, &metadata(true)), &cases);
}

fn mutations() -> Vec<Value> {
    let mut object = pod("app", "default");
    object["metadata"]["labels"] = json!({"keep": "1", "drop": "1"});
    let container = |name, size: u64| json!({"name": name, "image": "app", "novel": {"size": size}});
    object["spec"] = json!({
        "containers": [container("a", u64::MAX), container("b", 2)], "hostNetwork": true, "novel": true,
        "automountServiceAccountToken": false, "securityContext": {"runAsUser": 0, "runAsNonRoot": false},
    });
    let mut typed = object.clone();
    typed["metadata"]["labels"] = json!({"keep": "1"});
    typed["spec"].as_object_mut().unwrap().remove("hostNetwork");
    let mut untyped = typed.clone();
    typed["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "first", "image": "new"}));
    untyped["spec"]["securityContext"] = json!({"runAsNonRoot": true});
    let message = ["spec.hostNetwork: removed", "metadata.labels.drop: removed"];
    let case = |action, result| json!({"settings": {"action": action}, "object": object, "expect": "changed", "result": result, "message": message});
    vec![case("typed", typed), case("untyped", untyped)]
}

fn host_calls() -> Vec<Value> {
    let services = [service("a", "one", "web"), service("b", "one", "db"), service("c", "two", "web")];
    let case = |capability: &str, mut payload: Value, expect, message: String| {
        payload["api_version"] = json!("v1");
        payload.as_object_mut().unwrap().entry("kind").or_insert(json!("Service"));
        let settings =
            json!({"action": "call", "capability": capability.split_once('/'), "payload": payload});
        json!({"settings": settings, "object": pod("app", "one"), "resources": services, "expect": expect, "message": message})
    };
    let list = |operation, payload, found: &[usize]| {
        let items: Vec<_> = found.iter().map(|index| &services[*index]).collect();
        let list = json!({"apiVersion": "v1", "kind": "ServiceList", "metadata": {}, "items": items});
        case(&format!("kubernetes/list_resources_{operation}"), payload, "denied", list.to_string())
    };
    let get =
        |payload, expect, message: &str| case("kubernetes/get_resource", payload, expect, message.to_owned());
    let mut overridden =
        get(json!({"name": "a"}), "failed", "v1 Service, which is not listed under `lookups`");
    overridden["policy"] = json!({"lookups": []});
    vec![
        get(json!({"name": "b", "namespace": "one"}), "denied", &services[1].to_string()),
        get(json!({"name": "b", "namespace": "two"}), "denied", "Cannot find v1/Service named 'b'"),
        get(json!({"name": "b", "kind": "Secret"}), "failed", "v1 Secret, which is not listed"),
        overridden,
        list("by_namespace", json!({"namespace": "one"}), &[0, 1]),
        list("all", json!({"label_selector": "tier in (web, cache),tier,!old"}), &[0, 2]),
        list("all", json!({"label_selector": "tier!=db", "field_selector": "metadata.namespace==two"}), &[2]),
        case(
            "kubernetes/list_resources_all",
            json!({"label_selector": "a b"}),
            "denied",
            "not a selector".to_owned(),
        ),
        case("oci/v2/verify", json!({}), "failed", "host capability oci/v2/verify".to_owned()),
        case(
            "net/v1/dns_lookup_host",
            json!({}),
            "failed",
            "host capability net/v1/dns_lookup_host".to_owned(),
        ),
    ]
}

fn failures() -> Vec<Value> {
    let case = |settings: Value, policy: Value, expect, message| json!({"settings": settings, "policy": policy, "object": pod("app", "one"), "expect": expect, "message": message});
    let replying = |reply: Value, message| {
        case(json!({"action": "reply", "payload": reply}), json!({}), "failed", message)
    };
    vec![
        case(json!({}), json!({}), "invalid", "action is required"),
        case(json!({"action": "loop"}), json!({"limits": {"timeMs": 50}}), "failed", "out of time"),
        case(json!({"action": "typed"}), json!({"phase": "validating"}), "failed", "phase: mutating"),
        case(json!({"action": "quote"}), json!({}), "failed", "Fail: (...)"),
        replying(json!({}), "`accepted` must be true or false"),
        replying(json!({"accepted": "true"}), "`accepted` must be true or false"),
        replying(json!({"accepted": true, "mutated_object": "{}"}), "not a map"),
    ]
}

#[test]
fn a_wasi_module_in_go_checks_settings_and_looks_up() {
    let folder = Folder::of(&[]);
    let module = folder.0.path().join("module");
    let mut go = command(tool("go"));
    go.current_dir(repo("tests/guests/wasi")).envs([
        ("GOOS", "wasip1"),
        ("GOARCH", "wasm"),
        ("GOTOOLCHAIN", "local"),
    ]);
    go.args(["build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o"]).arg(&module).run().success();
    let policy = json!({"rules": rules("", "pods"), "lookups": [{"apiVersion": "v1", "kind": "Namespace"}]});
    let frozen = json!([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "frozen"}}]);
    let cases = [
        json!({"policy": policy, "object": pod("fine", "a"), "resources": frozen, "expect": "allowed"}),
        json!({"policy": policy, "object": pod("bad", "a"), "expect": "allowed"}),
        json!({"policy": policy, "object": pod("bad", "a"), "resources": frozen, "expect": "denied", "message": "frozen"}),
        json!({"policy": policy, "object": pod("a", "a"), "settings": {"wrong": 1}, "expect": "invalid", "message": "a wrong setting"}),
    ];
    passes(&std::fs::read(module).unwrap(), &cases);
}

fn wapc(import: &str) -> Vec<u8> {
    let entry = r#"(func (export "__guest_call") (param i32 i32) (result i32) i32.const 0)"#;
    wat::parse_str(format!(r#"(module {import} (memory (export "memory") 1) {entry})"#)).unwrap()
}

#[test]
fn a_wapc_module_is_described_by_its_metadata() {
    let described = inspect(&annotated(&wapc(""), &metadata(false))).success().json();
    assert_eq!(
        [&described["interface"], &described["name"], &described["phase"]],
        ["Kubewarden (waPC)", "sample", "validating"]
    );
    assert_eq!(described["lookups"], metadata(false)["contextAwareResources"]);
}

#[test]
fn a_wapc_module_that_cannot_run_is_refused_by_name() {
    inspect(&wapc(r#"(import "wapc" "__novel" (func))"#)).exits(2).says(&["wapc::__novel"]);
    inspect(&annotated(&wapc(""), &json!({"policyType": "raw"}))).exits(2).says(&["raw requests"]);
    inspect(&annotated(&wapc(""), &json!({"mutating": 1})))
        .exits(2)
        .says(&["io.kubewarden.metadata", "mutating"]);
}

/// The interface of a command without metadata that prints `answer` whatever it is asked.
fn interface_of_a_command_that_prints(answer: &str) -> Value {
    let text = format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
          (memory (export "memory") 1)
          (data (i32.const 0) "\08\00\00\00\{:02x}\00\00\00" {answer:?})
          (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 512)))))"#,
        answer.len()
    );
    inspect(&wat::parse_str(text).unwrap()).success().json()["interface"].take()
}

#[test]
fn a_command_that_validates_settings_is_kubewardens() {
    assert_eq!(interface_of_a_command_that_prints(r#"{"valid":true}"#), "Kubewarden (WASI)");
}

#[test]
fn only_the_key_abi_makes_a_command_wasmgates() {
    assert_eq!(interface_of_a_command_that_prints("abi: 1"), "wasmgate (WASI command)");
    for answer in
        [r#"{"valid":false,"message":"list the capabilities"}"#, r#"{"valid":true,"message":"abi"}"#]
    {
        assert_eq!(interface_of_a_command_that_prints(answer), "Kubewarden (WASI)");
    }
}
