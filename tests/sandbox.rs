//! A guest that misbehaves fails alone, by its failurePolicy, and says why.

use serde_json::{Value, json};

use crate::support::Server;
use crate::support::guests::{self, addition, config_map, echo_policy, module, replying};

fn misbehaviours() -> Vec<(&'static str, Vec<u8>, &'static str)> {
    let object = "(call $root (i32.const 0))";
    let forever = |call: &str| module("k", &format!("(loop $again {call} (br $again))"));
    let doubling = vec![json!({"op": "copy", "from": "/data", "path": "/data/a"}); 200];
    let widening: Vec<_> =
        (0..60).map(|n| json!({"op": "copy", "from": "/data", "path": format!("/data/k{n}")})).collect();
    vec![
        ("loops", guests::looping(), "ran out of time"),
        ("traps", module("", "unreachable"), "unreachable"),
        ("recurses", module("", "(call $evaluate)"), "call stack exhausted"),
        ("grabs-memory", forever("(drop (memory.grow (i32.const 16)))"), "4 MiB of memory"),
        ("strays", module("", "(drop (i32.load (i32.const 70000)))"), "out of bounds"),
        (
            "strays-after-growing",
            module("", "(drop (memory.grow (i32.const 1))) (drop (i32.load (i32.const 140000)))"),
            "out of bounds",
        ),
        ("bad-pointer", module("", "(call $reply (i32.const -1) (i32.const -1))"), "outside its memory"),
        (
            "bad-handle",
            module("", "(drop (call $get (i32.const -1) (i32.const 0) (i32.const 0)))"),
            "not a handle",
        ),
        (
            "floods-places",
            forever(&format!("(drop (call $get {object} (i32.const 0) (i32.const 9999)))")),
            "4 MiB of memory",
        ),
        (
            "edits-settings",
            module("1", "(call $edit (i32.const 0) (call $root (i32.const 3)) (i32.const 0) (i32.const 1))"),
            "other than the request's object",
        ),
        (
            "unmakes-object",
            module("1", &format!("(call $edit (i32.const 0) {object} (i32.const 0) (i32.const 1))")),
            "not a map",
        ),
        ("babbles", module("{x", "(call $reply (i32.const 0) (i32.const 2))"), "not JSON"),
        ("misspells", replying(&json!({"allowed": false})), "unknown field `allowed`"),
        ("mispatches", replying(&addition("/no/where", json!(1))), "patch[0] at /no/where"),
        ("deepens", replying(&json!({"patch": doubling})), "nested more than"),
        ("widens", replying(&json!({"patch": widening})), "4 MiB of memory"),
        (
            "snoops",
            module(
                r#"{"apiVersion":"v1","kind":"Secret"}"#,
                "(drop (call $lookup (i32.const 0) (i32.const 35)))",
            ),
            "not listed under `lookups`",
        ),
    ]
}

#[test]
fn a_failing_guest_fails_alone() {
    let mut builder = Server::builder("serve").file("echo.wasm", guests::echo());
    let mut policies = vec![echo_policy("before", addition("/data/before", json!("x")), json!({}))];
    for (name, wasm, cause) in misbehaviours() {
        builder = builder.file(&format!("{name}.wasm"), wasm);
        let limits = json!({"timeMs": if cause.contains("time") { 100 } else { 9000 }, "memoryMiB": 4});
        for failure_policy in ["Ignore", "Fail"] {
            policies.push(json!({
                "name": format!("{name}-{failure_policy}"), "module": format!("{name}.wasm"), "limits": limits,
                "failurePolicy": failure_policy, "objectSelector": {"matchLabels": {name: failure_policy}},
            }));
        }
    }
    policies.push(echo_policy("after", addition("/data/after", json!("y")), json!({})));
    let server = builder.config(json!({"policies": policies})).start();
    let labelled = |name: &str, value: &str| {
        let mut object = config_map("c");
        object["metadata"]["labels"] = json!({name: value});
        server.create(&object)
    };
    for (name, _, cause) in misbehaviours() {
        let ignored = labelled(name, "Ignore");
        assert_eq!(
            ignored.object["data"],
            json!({"a": "1", "before": "x", "after": "y"}),
            "{name}: {ignored:?}"
        );
        assert!(
            ignored.warns(&format!("{name}-Ignore: the policy failed")) && ignored.warns(cause),
            "{name}: {ignored:?}"
        );
        let refused = labelled(name, "Fail");
        assert!(!refused.allowed && refused.patch.is_none(), "{name}: {refused:?}");
        assert!(
            refused.message.starts_with(&format!("{name}-Fail: ")) && refused.message.contains(cause),
            "{refused:?}"
        );
    }
}

#[test]
fn each_evaluation_starts_from_clean_memory() {
    // Traps if it finds a mark of an earlier run in its data, its zeroed memory or a page that it grew.
    let check = |address: u32, clean: u32| {
        format!(
            "(if (i32.ne (i32.load8_u (i32.const {address})) (i32.const {clean})) (then unreachable))
             (i32.store8 (i32.const {address}) (i32.const 1))"
        )
    };
    let grow = "(if (i32.ne (memory.grow (i32.const 40)) (i32.const 1)) (then unreachable))";
    let in_place = [check(0, b'A'.into()), check(60_000, 0)].join(" ");
    let growing = [grow, &in_place, &check(100_000, 0), &check(2_500_000, 0)].join(" ");
    // The first one's instances are kept, and the other's are made anew.
    for body in [&in_place, &growing] {
        let server = serve(module("A", body));
        for _ in 0..20 {
            assert_eq!(server.create(&config_map("c")).message, "");
        }
    }
}

#[test]
fn a_guests_text_stays_on_one_line() {
    let verdict =
        serve(replying(&json!({"warnings": [{"message": "a\r\nX-Evil: 1\tb"}]}))).create(&config_map("c"));
    assert_eq!(verdict.warnings, [r"guest: a\r\nX-Evil: 1\tb"]);
}

#[test]
fn numbers_survive_a_guest_that_holds_them_as_floats() {
    let object = |numbers: &str| -> Value {
        let mut object = config_map("c");
        object["numbers"] = serde_json::from_str(numbers).unwrap();
        object
    };
    let exact = object("[9007199254740993, 9223372036854775807, 1.0, 0.1234567890123456789012]");
    let mut rounded = object("[9007199254740992, 9223372036854775808, 1, 0.12345678901234568]");
    rounded["data"]["b"] = json!("2");
    let verdict = serve(replying(&json!({"object": rounded}))).create(&exact);
    assert_eq!(json!(verdict.patch), json!([{"op": "add", "path": "/data/b", "value": "2"}]));
}

fn serve(wasm: Vec<u8>) -> Server {
    Server::builder("serve").file("m.wasm", wasm).config("policies: [{name: guest, module: m.wasm}]").start()
}

#[test]
fn many_denials_in_one_long_text_are_counted() {
    let mut object = config_map("c");
    object["data"]["a"] = json!("podCIDR: \"${POD_CIDR}\"\n".repeat(40_000));
    let message = Server::start().create(&object).message;
    assert!(message.len() < 5000 && message.ends_with("more from cidr-placeholders"), "{message}");
}
