//! `policy test`, on a module that answers with whatever a case's settings say.

use tempfile::TempDir;

use crate::support::guests::{echo, module};
use crate::support::{Output, Run, wasmgate};

const OBJECT: &str = "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [x]}}\n";
const FAILS: &str = "settings: {patch: [{op: test, path: /kind, value: Secret}]}\n";
const ADDS: &str = "settings: {patch: [{op: add, path: /data, value: {k: v}}]}\n";
const APPENDS: &str = "settings: {patch: [{op: add, path: /metadata/finalizers/-, value: z}]}\n";

/// Also gives the file as it is afterwards.
fn test_with(wasm: &[u8], cases: &str, flags: &[&str]) -> (Output, String) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("m.wasm"), wasm).unwrap();
    std::fs::write(folder.path().join("cases.yaml"), cases).unwrap();
    let output = wasmgate(&["policy", "test", "--module", "m.wasm"]).args(flags).current_dir(&folder).run();
    (output, std::fs::read_to_string(folder.path().join("cases.yaml")).unwrap())
}

fn test(cases: &str) -> Output {
    test_with(&echo(), cases, &[]).0
}

#[track_caller]
fn fails_saying(cases: &str, texts: &[&str]) {
    let output = test(cases).exits(1);
    texts.iter().for_each(|text| assert!(output.stdout.contains(text), "no {text:?} in {output}"));
}

#[test]
fn a_wrong_verdict_or_message_fails() {
    let denies = format!("{OBJECT}settings: {{denials: [{{message: too big}}]}}\n");
    test(&format!("{denies}expect: denied\nmessage: [too, big]")).success();
    fails_saying(
        &format!("{OBJECT}expect: allowed\n---\nname: second\n{denies}expect: allowed"),
        &["FAILED  ./cases.yaml:4 second", "expected allowed, got denied", "> too big", "1 passed, 1 failed"],
    );
    fails_saying(&format!("{denies}expect: denied\nmessage: small"), &["no message contains \"small\""]);
    fails_saying(&denies, &["no `expect`; got denied"]);
    fails_saying(&format!("{OBJECT}{ADDS}expect: allowed"), &["got changed"]);
}

#[test]
fn a_failure_does_not_pass_for_a_denial() {
    fails_saying(&format!("{OBJECT}{FAILS}expect: denied"), &["got failed", "patch[0]"]);
    test(&format!("{OBJECT}{FAILS}expect: failed")).success();
}

#[test]
fn a_case_that_the_policy_never_sees_does_not_pass_for_allowed() {
    let pod = OBJECT.replace("ConfigMap", "Pod");
    fails_saying(&format!("{pod}expect: allowed"), &["got unmatched", "CREATE of \"pods\""]);
    fails_saying(
        &format!("{OBJECT}request: {{subResource: status}}\nexpect: allowed"),
        &["configmaps/status"],
    );
    test(&format!("{pod}expect: unmatched")).success();
    let rules = "policy: {rules: [{operations: [CREATE], apiGroups: [''], resources: [cacti]}]}";
    test(&format!("{pod}{rules}\nrequest: {{resource: {{resource: cacti}}}}\nexpect: allowed")).success();
}

#[test]
fn a_wrong_result_is_shown_as_a_diff() {
    let case = |value| {
        let result = OBJECT.replace("object: {", &format!("result: {{data: {{k: {value}}}, "));
        format!("{OBJECT}{ADDS}expect: changed\n{result}")
    };
    test(&case("v")).success();
    fails_saying(&case("w"), &["--- expected\n    +++ got\n", "\n    -  k: w\n    +  k: v\n"]);
}

#[test]
fn an_edit_must_be_idempotent() {
    fails_saying(&format!("{OBJECT}{APPENDS}expect: changed"), &["not idempotent", "+++ twice", "+  - z"]);
}

#[test]
fn the_request_holds_what_the_case_says() {
    // Denies with the JSON of the request, then with that of a lookup.
    let query = r#"{"apiVersion":"v1","kind":"Namespace","name":"default"}"#;
    let deny_with = |node: &str| {
        format!(
            "(call $report (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 100)
               (call $read (i32.const 2) {node} (i32.const 100) (i32.const 60000)))"
        )
    };
    let lookup = format!("(call $lookup (i32.const 0) (i32.const {}))", query.len());
    let wasm = module(query, &(deny_with("(call $root (i32.const 2))") + &deny_with(&lookup)));
    let case = format!(
        r#"{}user: {{username: alice, groups: [devs]}}
policy:
  rules: [{{operations: [DELETE], apiGroups: [""], resources: [configmaps]}}]
  lookups: [{{apiVersion: v1, kind: Namespace}}]
resources: [{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{team: blue}}}}}}]
expect: denied
message: ['"operation":"DELETE"', '"username":"alice","groups":["devs"]', '"team":"blue"']"#,
        OBJECT.replace("object", "oldObject")
    );
    test_with(&wasm, &case, &[]).0.success();
}

#[test]
fn cluster_facts_reach_a_built_in() {
    let samples = crate::support::cases("dns");
    let sample =
        samples.iter().find(|sample| sample["name"] == "inject-when-every-node-runs-resolved").unwrap();
    let case = format!("object: {}\nsettings: {}\n", sample["object"], sample["settings"]);
    let cases = format!("{case}cluster: {}\nexpect: changed\n---\n{case}expect: changed", sample["cluster"]);
    let args = ["policy", "test", "--module", "builtin:kubelet-resolv-conf", "/dev/stdin"];
    let output = wasmgate(&args).run_with_stdin(cases).exits(1);
    assert!(output.stdout.starts_with("ok") && output.stdout.contains("1 passed, 1 failed"), "{output}");
}

#[test]
fn update_rewrites_only_expectations() {
    let untouched = format!("# First.\n{OBJECT}expect:   allowed # Spaced.\n---\n");
    let warns = "settings: {warnings: [{message: careful}]}\n";
    let cases = format!(
        "{untouched}# Second.\n{OBJECT}{ADDS}expect: denied # Stale.\nmessage: changed\n---\n{OBJECT}{warns}"
    );
    let (output, updated) = test_with(&echo(), &cases, &["--update"]);
    assert!(output.success().stdout.ends_with("1 passed, 0 failed, 2 updated\n"));
    let second = format!("# Second.\n{OBJECT}{ADDS}expect: changed # Stale.\nmessage: changed\nresult:\n");
    assert!(updated.starts_with(&(untouched + &second)), "{updated}");
    assert!(updated.ends_with(&format!("{warns}expect: warned\nmessage: careful\n")), "{updated}");
    test(&updated).success();
    assert_eq!(test_with(&echo(), &updated, &["--update"]).1, updated);
}

#[test]
fn update_does_not_take_up_a_mistake() {
    for case in [OBJECT.replace("ConfigMap", "Pod"), format!("{OBJECT}{FAILS}"), format!("{OBJECT}{APPENDS}")]
    {
        let (output, after) = test_with(&echo(), &case, &["--update"]);
        output.exits(1);
        assert_eq!(after, case);
    }
}

#[test]
fn a_bad_case_is_an_error_with_its_place() {
    for (case, cause) in [
        (format!("{OBJECT}expcet: denied"), "unknown field `expcet`"),
        (format!("{OBJECT}expect: refused"), "expect: unknown variant `refused`"),
        (format!("{OBJECT}operation: UPDATE"), "UPDATE takes both"),
        (format!("{OBJECT}policy: {{limit: 1}}"), "policy: limit"),
        (format!("{OBJECT}resources: [3]"), "resources[0]: it needs an apiVersion"),
        ("object: missing.yaml".to_owned(), "missing.yaml"),
        ("expect: allowed".to_owned(), "it needs an object"),
        ("just words".to_owned(), "expected a map"),
    ] {
        let cases = format!("{OBJECT}---\n{case}");
        let (output, after) = test_with(&echo(), &cases, &["--update"]);
        output.exits(2).says(&["cases.yaml: the case at line 3", cause]);
        assert_eq!(after, cases);
    }
    test("# Nothing yet.\n").exits(2).says(&["no cases"]);
    test("a: [").exits(2).says(&["cases.yaml"]);
}
