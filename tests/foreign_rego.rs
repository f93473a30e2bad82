//! Rego that the real `opa` compiled.

use std::process::Command;

use serde_json::{Value, json};

use crate::files::Folder;
use crate::foreign::{inspect, passes, run_on, service};
use crate::support::guests::{pod, rules};
use crate::support::{Run, command, create_review, repo, tool};

fn opa(folder: &Folder, subcommand: &str, package: &str) -> Command {
    std::fs::copy(repo(&format!("tests/guests/rego/{package}.rego")), folder.0.path().join("policy.rego"))
        .unwrap();
    let mut opa = command(tool("opa"));
    opa.current_dir(&folder.0).arg(subcommand);
    opa
}

pub fn bundle(entrypoint: &str, target: &str) -> Vec<u8> {
    let folder = Folder::of(&[("data.json", r#"{"messages": {"reserved": "from the bundle"}}"#)]);
    let package = entrypoint.split_once('/').unwrap().0;
    opa(&folder, "build", package).args(["-t", target, "-e", entrypoint, "."]).run().success();
    std::fs::read(folder.0.path().join("bundle.tar.gz")).unwrap()
}

fn case(name: &str, settings: Value, expect: &str, message: Value) -> Value {
    let policy = json!({"rules": rules("", "pods"), "lookups": [{"apiVersion": "v1", "kind": "Service"}]});
    json!({
        "policy": policy, "resources": [service("taken", "one", "web")], "object": pod(name, "two"),
        "settings": settings, "expect": expect, "message": message,
    })
}

#[test]
fn gatekeeper_style_sees_parameters_inventory_and_bundled_data() {
    let mut deletion = case("gone", json!({"labels": ["a"]}), "denied", json!("gone lacks"));
    deletion["oldObject"] = deletion["object"].take();
    deletion["policy"]["rules"][0]["operations"] = json!(["DELETE"]);
    let mut greedy = case("app", json!({"range": 1_000_000}), "failed", json!("more than its 1 MiB"));
    greedy["policy"]["limits"] = json!({"memoryMiB": 1});
    let cases = [
        case("app", json!({}), "allowed", json!([])),
        case("app", json!({"labels": ["b", "a"]}), "denied", json!(r#"app lacks {"a", "b"}"#)),
        case("taken", json!({}), "denied", json!("taken exists in one")),
        case("reserved", json!({}), "denied", json!("from the bundle")),
        case("app", json!({"malformed": true}), "failed", json!("without a `msg`")),
        case("app", json!({"starts": ["x", "ap"], "ends": "pp"}), "denied", json!("both ends match")),
        case("app", json!({"starts": ["pp"], "ends": "pp"}), "allowed", json!([])),
        case("app", json!({"starts": "a", "ends": ["a"]}), "allowed", json!([])),
        deletion,
        greedy,
        formats_as_opa_does(),
    ];
    passes(&bundle("gatekeeper/violation", "wasm"), &cases);
}

/// A case that expects, for every format with every value, what `opa eval` prints.
fn formats_as_opa_does() -> Value {
    let values = r#"[0, -42, 233, 9007199254740993, 100000000000000000000000, 1.5, -0.00001234, 123456789.5, 1e21,
        "", "a\"é\\", true, null, [1, "x\n\u0001\u00a0"], {"b": 1.25, "a": {}}]"#;
    let values: Vec<Value> = serde_json::from_str(values).unwrap();
    let verbs = "v s d q x X t f e g T 5v -6v| 06v +v #v +d 08.3f .2s .3g .0f 8.3d #x +q b o E";
    let format = format!("%{}", verbs.replace(' ', " %"));
    let mut calls: Vec<Value> =
        format.split(' ').flat_map(|verb| values.iter().map(move |it| json!([verb, it]))).collect();
    // Go formats a big integer by rules of its own, which only its usual verbs share with wasmgate.
    calls.retain(|call| call[1] != values[4] || ["%v", "%d", "%s", "%x"].iter().any(|verb| call[0] == *verb));
    // Nor does wasmgate write floats in binary or hexadecimal.
    calls.retain(|call| !call[1].is_f64() || !call[0].as_str().unwrap().ends_with(['b', 'x', 'X']));
    calls.extend([
        json!(["%v and %v", 1]),
        json!(["%v", 1, "a", 2.5]),
        json!(["100%% {{quoted}} \"%v\" %", 1]),
        json!(["%[2]v %[1]v %v %[9]v", "a", "b"]),
        json!(["%*d|%-*d|%.*f|% d|%c|%U", 4, 1, 3, 2, 1, 2.25, 7, 233, 233]),
        json!(["%*d %!", "a", 1]),
    ]);
    let settings = json!({"formats": calls});
    let input = json!({"parameters": settings, "review": create_review(&pod("app", "two"))["request"]});
    let query =
        ["-d", "policy.rego", "--stdin-input", "-f", "raw", "[it.msg | data.gatekeeper.violation[it]]"];
    let printed = opa(&Folder::of(&[]), "eval", "gatekeeper")
        .args(query)
        .run_with_stdin(input.to_string())
        .success()
        .json();
    let printed: Vec<String> = serde_json::from_value(printed).unwrap();
    assert_eq!(printed.len(), calls.len() + 1);
    let lines: Vec<_> = printed.iter().map(|message| wasmgate_core::one_line(message, 1000)).collect();
    case("app", settings, "denied", json!(lines))
}

fn calls_of_host_builtins() -> Vec<Value> {
    let mut calls = Vec::new();
    for amount in
        ["1", "0.29", "1.1", "4.35", "-2", "+.5", "1e3", "15E-1", "123456789.123456789", "", "1.2.3", "1 "]
    {
        calls.extend(
            ["", "b", "K", "kB", "Mi", "gib", "E", "Ei", "x"]
                .map(|unit| json!(["bytes", format!("{amount}{unit}")])),
        );
    }
    for pattern in ["", ",", r"\d+", r"\w*", r"\b", "a*?", "^", "$", "(", "é|b"] {
        for text in ["", "a,b,", ",é٣ 12,3", "baab"] {
            calls.extend([
                json!(["split", pattern, text]),
                json!(["find", pattern, text, -1]),
                json!(["find", pattern, text, 1]),
            ]);
        }
    }
    let yaml = [
        "",
        "a",
        "a: [1, 2.5, on, ~, 0x10, '7']",
        "a: &x {b: 1}\nc: {<<: *x}",
        "1: a\n---\nb",
        "a: [",
        "- \"é\\n\"",
    ];
    calls.extend(yaml.map(|text| json!(["yaml", text])));
    let versions = [
        "1.2.3",
        "v1.10.0+a",
        "1.2.3-rc.2",
        "1.2.3-rc.10",
        "1.2.3-rc",
        "1.2.3-1",
        "01.2.3-",
        "1.2",
        "1.2.3-a..b",
    ];
    for one in versions {
        calls.push(json!(["valid", one]));
        calls.extend(versions.map(|other| json!(["compare", one, other])));
    }
    for op in ["add", "remove", "replace", "move", "copy", "test", "other"] {
        for path in
            json!(["/a/0", "/a/2", "/a/-", "/a/01", "b/c~1d", ["a", 1], "/new", "/new/x"]).as_array().unwrap()
        {
            let operation = json!({"op": op, "path": path, "from": "/b", "value": 1});
            calls.push(json!(["patch", {"a": [1, 2], "b": {"c/d": 3}}, [operation]]));
        }
    }
    for (op, member) in [("add", "d"), ("add", "a"), ("remove", "a"), ("remove", "d"), ("test", "b")] {
        calls.push(json!(["patch a set", [{"op": op, "path": ["set", member], "value": member}]]));
    }
    calls.extend([json!(["bytes", 1]), json!(["valid", 1]), json!(["yaml", 1])]);
    calls
}

#[test]
fn the_builtins_of_the_host_give_what_opa_gives() {
    let settings = json!({"calls": calls_of_host_builtins()});
    let query = ["-d", "policy.rego", "--stdin-input", "-f", "raw", "[it.msg | data.builtins.violation[it]]"];
    let input = json!({"parameters": settings}).to_string();
    let printed =
        opa(&Folder::of(&[]), "eval", "builtins").args(query).run_with_stdin(input).success().json();
    let lines: Vec<_> = printed
        .as_array()
        .unwrap()
        .iter()
        .map(|it| wasmgate_core::one_line(it.as_str().unwrap(), 1000))
        .collect();
    assert_eq!(lines.len(), settings["calls"].as_array().unwrap().len());
    passes(&bundle("builtins/violation", "wasm"), &[case("app", settings, "denied", json!(lines))]);
}

#[test]
fn cast_array_of_older_rego_sorts_a_set() {
    let rego = "package old\ndeny[sprintf(\"%v\", [[cast_array({input.request.name, 2}), cast_array([input.request.name, 2])]])] { true }";
    let folder = Folder::of(&[("policy.rego", rego)]);
    let opa = |args: &[&str]| command(tool("opa")).current_dir(&folder.0).args(args).run().success();
    opa(&["build", "--v0-compatible", "-t", "wasm", "-e", "old/deny", "policy.rego"]);
    let module = std::fs::read(folder.0.path().join("bundle.tar.gz")).unwrap();
    passes(&module, &[case("app", json!({}), "denied", json!(r#"[[2, "app"], ["app", 2]]"#))]);
}

#[test]
fn opa_style_answers_with_a_review_and_never_admits_by_silence() {
    let mut patched = case("plain", json!({}), "changed", json!(r#"metadata.labels: added {"seen":"yes"}"#));
    patched["policy"]["phase"] = json!("mutating");
    let cases = [
        case("fine", json!({}), "warned", json!(r#"in {"one"}"#)),
        case("bad", json!({"complaint": "from the settings"}), "denied", json!("from the settings")),
        patched,
        case("other", json!({}), "failed", json!("its result is undefined")),
        case("malformed", json!({}), "failed", json!("`allowed` must be true or false")),
    ];
    passes(&bundle("review/main", "wasm"), &cases);
}

#[test]
fn check_runs_a_set_of_denials() {
    let policies = json!({"policies": [{"name": "names", "module": "module", "rules": rules("", "pods")}]});
    let objects = Folder::of(&[("pods.yaml", &format!("{}\n---\n{}\n", pod("bad", "a"), pod("fine", "a")))]);
    let args = ["check", "--config", "file.yaml", "-f", objects.0.path().to_str().unwrap()];
    let report = run_on(&bundle("review/deny", "wasm"), &policies.to_string(), &args).exits(1).stdout;
    assert!(report.contains("names: a bad name") && report.contains("1 refused"), "{report}");
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    inspect(&bundle("review/fetching", "wasm")).exits(2).says(&["the Rego builtin http.send"]);
    inspect(&bundle("review/main", "rego")).exits(2).says(&["holds no policy.wasm", "opa build -t wasm"]);
}
