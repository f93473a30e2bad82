//! A finding's code, on its way from a module to `check -o json`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wasmgate_bundle::BUILTINS;

use crate::files::{Folder, REFUSED};
use crate::support::guests::{config_map, replying};
use crate::support::{cases, repo};

/// The functions that the first release of ABI 1 offered. It ignored exports that it did not know.
const FIRST_IMPORTS: [&str; 11] =
    ["root", "get", "first", "next", "read", "lookup", "edit", "report", "reply", "log", "fail"];

fn check(config: &Value, manifests: &str, wasm: &[u8]) -> Vec<Value> {
    let folder = Folder::of(&[("config.yaml", &config.to_string()), ("input.yaml", manifests)]);
    std::fs::write(folder.0.path().join("m.wasm"), wasm).unwrap();
    let report = folder.run(&["check", "-f", "input.yaml", "--config", "config.yaml", "-o", "json"]).json();
    report["findings"].as_array().unwrap().clone()
}

fn check_with(wasm: &[u8], manifests: &str) -> Vec<Value> {
    check(&json!({"policies": [{"name": "test", "module": "m.wasm"}]}), manifests, wasm)
}

fn sdk_module() -> &'static [u8] {
    BUILTINS.iter().find(|builtin| builtin.name == "cidr-placeholders").unwrap().wasm
}

#[test]
fn a_module_built_with_the_sdk_gives_its_code() {
    assert_eq!(check_with(sdk_module(), REFUSED)[0]["code"], "unexpanded-placeholder");
}

#[test]
fn a_module_with_codes_imports_only_what_the_first_hosts_offer() {
    for builtin in BUILTINS {
        let mut count = 0;
        for payload in wasmparser::Parser::new(0).parse_all(builtin.wasm) {
            let wasmparser::Payload::ImportSection(imports) = payload.unwrap() else { continue };
            for import in imports.into_imports().map(Result::unwrap) {
                assert!(import.module == "wasmgate_v1" && FIRST_IMPORTS.contains(&import.name), "{import:?}");
                count += 1;
            }
        }
        assert!(count > 0, "{} imports nothing", builtin.name);
    }
}

#[test]
fn a_host_that_ignores_the_export_loses_only_the_code() {
    let mut renamed = sdk_module().to_vec();
    let export = renamed.windows(13).position(|bytes| bytes == b"wasmgate_code").unwrap();
    renamed[export] = b'x';
    let mut expected = check_with(sdk_module(), REFUSED);
    assert!(expected[0]["code"].take().is_string());
    assert_eq!(check_with(&renamed, REFUSED), expected);
}

#[test]
fn a_json_reply_may_give_codes() {
    let reply = json!({"denials": [{"message": "a", "code": "tooBig_1.x"}], "warnings": [{"message": "b"}]});
    let findings = check_with(&replying(&reply), &config_map("c").to_string());
    let codes: BTreeSet<_> = findings.iter().map(|it| (it["level"].as_str(), it["code"].as_str())).collect();
    assert_eq!(codes, [(Some("refused"), Some("tooBig_1.x")), (Some("warning"), None)].into());
}

#[test]
fn an_invalid_code_fails_the_evaluation() {
    for code in ["two words", "é", &"x".repeat(64)] {
        let reply = json!({"warnings": [{"message": "a", "code": code}]});
        let findings = check_with(&replying(&reply), &config_map("c").to_string());
        assert_eq!((&findings[0]["level"], &findings[0]["code"]), (&json!("refused"), &Value::Null));
        assert!(findings[0]["message"].as_str().unwrap().contains("at most 63 ASCII"), "{findings:?}");
    }
}

#[test]
fn a_code_outside_memory_fails_the_evaluation() {
    let module = |export: &str| {
        wat::parse_str(format!(
            r#"(module
              (@custom "wasmgate.policy" "{{abi: 1, rules: [{{operations: [CREATE], apiGroups: [''], resources: ['*']}}]}}")
              (import "wasmgate_v1" "report" (func $report (param i32 i32 i32 i32 i32 i32)))
              (memory (export "memory") 1 1)
              (data (i32.const 8) "\ff\ff\ff\ff\04\00\00\00")
              {export}
              (func (export "wasmgate_evaluate")
                (call $report (i32.const 1) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))))"#
        ))
    };
    for (global, level) in [
        ("i32 (i32.const 0)", "warning"),
        ("i32 (i32.const 8)", "refused"),
        ("i32 (i32.const -4)", "refused"),
        ("i64 (i64.const 0)", "refused"),
    ] {
        let wasm = module(&format!(r#"(global (export "wasmgate_code") {global})"#)).unwrap();
        assert_eq!(check_with(&wasm, &config_map("c").to_string())[0]["level"], level, "{global}");
    }
}

/// Runs a built-in on sample cases, and looks up the code of each of its findings on its page of the manual.
fn assert_codes_are_documented(policy: &str, samples: &[Value]) {
    let page = std::fs::read_to_string(repo(&format!("docs/reference/policies/{policy}.md"))).unwrap();
    let mut codes = BTreeSet::new();
    for group in samples.chunk_by(|a, b| a["settings"] == b["settings"] && a["cluster"] == b["cluster"]) {
        let spec =
            json!({"name": policy, "module": format!("builtin:{policy}"), "settings": group[0]["settings"]});
        let config = json!({"cluster": group[0]["cluster"], "policies": [spec]});
        let objects: String = group.iter().map(|sample| format!("---\n{}\n", sample["object"])).collect();
        for finding in check(&config, &objects, b"").iter().filter(|finding| finding["policy"] == policy) {
            let code = finding["code"].as_str().unwrap_or_else(|| panic!("no code in {finding}"));
            assert!(page.contains(&format!("\n| `{code}` |")), "{code} is not on the page of {policy}");
            codes.insert(code.to_owned());
        }
    }
    assert!(codes.len() >= 2, "the samples gave only {codes:?}");
}

fn dns_samples(policy: &str) -> Vec<Value> {
    cases("dns").into_iter().filter(|sample| sample["policy"] == policy).collect()
}

#[test]
fn every_finding_of_legacy_apis_has_a_code() {
    assert_codes_are_documented("legacy-apis", &cases("legacy"));
}

#[test]
fn every_finding_of_cidr_placeholders_has_a_code() {
    assert_codes_are_documented("cidr-placeholders", &cases("placeholders"));
}

#[test]
fn every_finding_of_coredns_loop_has_a_code() {
    assert_codes_are_documented("coredns-loop", &dns_samples("coredns-loop"));
}

#[test]
fn every_finding_of_kubelet_resolv_conf_has_a_code() {
    assert_codes_are_documented("kubelet-resolv-conf", &dns_samples("kubelet-resolv-conf"));
}
