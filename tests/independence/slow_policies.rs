//! A slow policy holds up neither another policy nor the listener.

use std::thread::{ScopedJoinHandle, scope};

use serde_json::{Value, json};

use super::condition;
use crate::support::Server;
use crate::support::guests::{self, config_map, echo_policy};

#[test]
fn a_backlog_behind_one_policy_is_not_anothers_failure() {
    // It takes some tens of milliseconds, which is more than one time slice.
    let counts = "(local $n i32) (loop $again (br_if $again (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 40000000))))";
    let policies = json!([
        {"name": "healthy", "module": "healthy.wasm"},
        {"name": "slow", "module": "slow.wasm", "mode": "monitor", "limits": {"timeMs": 1000}, "objectSelector": {"matchLabels": {"slow": "yes"}}},
    ]);
    let builder = Server::builder("serve")
        .file("healthy.wasm", guests::module("", counts))
        .file("slow.wasm", guests::looping());
    let server = builder.config(json!({"policies": policies})).start();
    let mut slow = config_map("slow");
    slow["metadata"]["labels"] = json!({"slow": "yes"});
    scope(|scope| {
        let backlog: Vec<_> = (0..24).map(|_| scope.spawn(|| server.create(&slow))).collect();
        while !backlog.iter().all(ScopedJoinHandle::is_finished) {
            let unrelated = server.create(&config_map("unrelated"));
            assert!(unrelated.allowed && unrelated.warnings.is_empty(), "{unrelated:?}");
        }
        for verdict in backlog.into_iter().map(|request| request.join().unwrap()) {
            assert!(verdict.allowed && verdict.warns("slow: ") && !verdict.warns("healthy"), "{verdict:?}");
        }
    });
}

#[test]
fn a_slow_condition_runs_under_the_policys_time_limit_and_off_the_listener() {
    let quadratic = condition("object.data.all(a, object.data.exists_one(b, a == b))");
    let policy =
        echo_policy("unique", json!({}), json!({"matchConditions": quadratic, "limits": {"timeMs": 1000}}));
    let server = Server::builder("serve")
        .file("echo.wasm", guests::echo())
        .config(json!({"policies": [policy]}))
        .start();
    let mut large = config_map("large");
    large["data"] = (0..4000).map(|key| (format!("key-{key}"), "")).collect::<Value>();
    scope(|scope| {
        let requests: Vec<_> = (0..4).map(|_| scope.spawn(|| server.create(&large))).collect();
        let mut probes = 0;
        while !requests.iter().any(ScopedJoinHandle::is_finished) {
            assert!(server.is_ready());
            probes += 1;
        }
        assert!(probes > 20, "only {probes} probes were answered meanwhile");
        for verdict in requests.into_iter().map(|request| request.join().unwrap()) {
            assert!(!verdict.allowed && verdict.message.contains("time"), "{verdict:?}");
        }
    });
}
