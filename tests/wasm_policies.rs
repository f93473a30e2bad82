//! WasmPolicy resources on a real API server.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::guests::{self, addition, config_map, denial, pod, replying, rules};
use crate::support::lab::{CONFIG_MAPS, Lab, VALIDATING, says, stored};
use crate::support::{Run, Server, wait_until, wasmgate};

fn start() -> (Lab, Server) {
    let lab = Lab::start();
    let server = lab.replica(&[]).start();
    (lab, server)
}

#[test]
fn fifty_swaps_under_requests_lose_none() {
    let (lab, server) = start();
    let version = |number: usize| replying(&addition("/data/version", json!(number.to_string())));
    lab.store("swapped", &version(0));
    lab.define("swapped", json!({"module": stored("swapped")}));
    let serving = || lab.probe()["data"]["version"].as_str().map(|text| text.parse::<usize>().unwrap());
    wait_until("it acts", || serving() == Some(0));
    let status = format!("/proc/{}/status", server.process.id());
    let memory = || {
        std::fs::read_to_string(&status)
            .ok()?
            .lines()
            .find(|line| line.starts_with("RssAnon"))
            .map(str::to_owned)
    };
    let (done, mut slowest, mut halfway) = (AtomicBool::new(false), Duration::ZERO, None);
    let requests = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let (mut last, mut count, started) = (0, 0, Instant::now());
            while !done.load(Relaxed) && started.elapsed() < crate::support::PATIENCE {
                let now = serving().expect("a request was lost or went unchanged");
                assert!(now >= last, "version {now} served after {last}");
                (last, count) = (now, count + 1);
            }
            count
        });
        for swap in 1..=50 {
            let started = Instant::now();
            if swap % 5 == 3 {
                lab.store("swapped", &version(swap)[..60]);
                wait_until("the fault shows", || {
                    lab.condition("swapped").is_some_and(|it| says(&it, "last good version"))
                });
                assert_eq!(serving(), Some(swap - 1));
            } else {
                lab.store("swapped", &version(swap));
                wait_until("the swap acts", || serving() == Some(swap));
                slowest = slowest.max(started.elapsed());
                wait_until("it is ready", || {
                    lab.condition("swapped").is_some_and(|it| it["status"] == "True")
                });
            }
            halfway = if swap == 25 { memory() } else { halfway.take() };
        }
        done.store(true, Relaxed);
        load.join().unwrap()
    });
    println!(
        "{requests} requests; slowest swap {slowest:?}; after 25 swaps {halfway:?}, after 50 {:?}",
        memory()
    );
}

#[test]
fn a_broken_policy_says_why_and_refuses_only_what_it_matches() {
    let (lab, server) = start();
    lab.store("good", &replying(&denial("as written")));
    assert_eq!(lab.define("guard", json!({"module": stored("good")}))["status"], "True");
    wait_until("it acts", || says(&lab.probe(), "as written"));

    let broken = [
        (json!({"module": stored("missing")}), "BadModule", "no such ConfigMap"),
        (json!({"module": "/etc/passwd"}), "BadModule", "expected builtin:NAME"),
        (json!({"module": "builtin:coredns-loop", "settings": {"upstreams": 1}}), "BadSettings", "upstreams"),
        (
            json!({"module": stored("good"), "matchConditions": [{"name": "c", "expression": "1 +"}]}),
            "InvalidSpec",
            "matchConditions[0]",
        ),
        (
            json!({"module": stored("missing"), "settings": null, "matchConditions": null}),
            "BadModule",
            "no such ConfigMap",
        ),
    ];
    for (spec, reason, cause) in broken {
        let condition = lab.define("guard", spec);
        assert!(
            condition["reason"] == reason && says(&condition, cause) && says(&condition, "last good"),
            "{condition}"
        );
        assert!(says(&lab.probe(), "as written"));
    }
    let table = lab.kubectl(&["get", "wasmpolicies"]).run().success().stdout;
    assert!(
        ["MODE", "enforce", "False", "BadModule", "no such ConfigMap"]
            .iter()
            .all(|text| table.contains(text)),
        "{table}"
    );

    // A new replica has no good version, but the status remembers what the policy matched.
    drop(server);
    let _server = lab.replica(&[]).start();
    wait_until("it fails closed", || says(&lab.probe(), "guard: the policy failed"));
    lab.create("/api/v1/namespaces/default/pods", &pod("unmatched", "default"));
    assert!(says(&lab.define("unknown", json!({"module": stored("absent")})), "matches nothing"));

    lab.store("missing", &replying(&json!({})));
    wait_until("it recovers", || lab.probe()["kind"] == "ConfigMap");
    wasmgate(&["unregister"])
        .env("KUBECONFIG", lab.kubeconfig("admin"))
        .run()
        .success()
        .says(&["kept the WasmPolicies"]);
    assert!(lab.condition("guard").is_some());
}

#[test]
fn policies_run_in_their_order_and_only_warn_in_monitor_mode() {
    let (lab, _server) = start();
    lab.store("echo", &guests::echo());
    let sets = |value: &str, order: i32| json!({"module": stored("echo"), "order": order, "settings": addition("/data/a", json!(value))});
    lab.define("a-late", sets("late", 5));
    lab.define("b-early", sets("early", -5));
    wait_until("both act", || lab.probe()["data"]["a"] == "late");
    lab.apply(config_map("c"), &["--dry-run=server"])
        .success()
        .says(&["a-late: overwrote the edit of b-early at data.a"]);

    lab.define("a-late", json!({"mode": "monitor"}));
    lab.define(
        "b-early",
        json!({"mode": "monitor", "settings": {"patch": null, "denials": denial("not today")["denials"]}}),
    );
    let applied = lab.apply(config_map("monitored"), &[]).success().says(&[
        r#"a-late: in monitor mode; would have changed data.a from "1" to "late""#,
        r#"b-early: in monitor mode; would have denied: metadata.name = "monitored": not today"#,
    ]);
    assert_eq!(applied.json()["data"], json!({"a": "1"}));
}

#[test]
fn a_lookup_follows_the_cluster_and_the_registration_follows_the_policy() {
    let (lab, _server) = start();
    // Denies every Pod while the ConfigMap default/freeze exists.
    let query = r#"{"apiVersion":"v1","kind":"ConfigMap","namespace":"default","name":"freeze"}"#;
    let deny =
        "(call $report (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))";
    let body = format!("(if (call $lookup (i32.const 0) (i32.const {})) (then {deny}))", query.len());
    lab.store("freeze", &guests::module(query, &body));
    let lookups = json!([{"apiVersion": "v1", "kind": "ConfigMap"}]);
    lab.define("freeze", json!({"module": stored("freeze"), "phase": "validating", "rules": rules("", "pods"), "lookups": lookups}));
    let pod_status =
        || lab.send("POST", "/api/v1/namespaces/default/pods?dryRun=All", &pod("p", "default")).0;
    assert_eq!(pod_status(), 201);
    lab.create(CONFIG_MAPS, &config_map("freeze"));
    wait_until("the lookup sees it", || pod_status() == 403);
    lab.kubectl(&["delete", "wasmpolicy", "freeze"]).run().success();
    wait_until("registration follows", || {
        lab.get(VALIDATING).is_none_or(|it| it["webhooks"].is_null()) && pod_status() == 201
    });
}

#[test]
fn the_crd_suits_the_oldest_supported_kubernetes() {
    let lab = Lab::of_version(crate::support::Kubernetes::V1_21);
    lab.kubectl(&["create", "--dry-run=server", "-f"])
        .arg(crate::support::repo("deploy/chart/crds"))
        .run()
        .success();
    let _server = lab.replica(&[]).start();
    lab.store("echo", &guests::echo());
    let spec = json!({"module": stored("echo"), "failurePolicy": "Fail", "settings": denial("nested")});
    assert_eq!(lab.define("guard", spec)["status"], "True");
    wait_until("it acts", || says(&lab.probe(), "nested"));
}
