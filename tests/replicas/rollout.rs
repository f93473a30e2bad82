//! Two replicas behind one address, under steady writes.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::guests::{self, addition, config_map, denial, echo_policy, replying};
use crate::support::lab::{CONFIG_MAPS, Lab, MUTATING, VALIDATING, says, stored};
use crate::support::{PATIENCE, Relay, Server};

/// Runs `change` while one client writes what must be admitted, and another what must be refused from
/// the moment that `is_guarded` is set. Returns how many writes each made.
pub fn under_steady_writes(lab: &Lab, is_guarded: &AtomicBool, change: impl FnOnce()) -> [usize; 2] {
    let (done, started) = (AtomicBool::new(false), Instant::now());
    let repeat = |write: &dyn Fn()| {
        (0..).take_while(|_| !done.load(SeqCst) && started.elapsed() < PATIENCE).map(|_| write()).count()
    };
    let innocent = || {
        let (status, answer) = lab.dry_run(CONFIG_MAPS, &config_map("innocent"));
        assert!(status == 201 && answer["data"]["seen"] == "yes", "{answer}");
    };
    let forbidden = || {
        let (must_be_refused, mut object) = (is_guarded.load(SeqCst), config_map("forbidden"));
        object["metadata"]["labels"] = json!({"forbidden": "yes"});
        let (status, answer) = lab.dry_run(CONFIG_MAPS, &object);
        assert!(says(&answer, "guard: ") || (status == 201 && !must_be_refused), "{answer}");
    };
    std::thread::scope(|scope| {
        let clients = [scope.spawn(|| repeat(&innocent)), scope.spawn(|| repeat(&forbidden))];
        change();
        done.store(true, SeqCst);
        clients.map(|client| client.join().unwrap())
    })
}

/// Marks each ConfigMap, and fails closed.
pub fn marker() -> Value {
    echo_policy("marker", addition("/data/seen", json!("yes")), json!({}))
}

#[test]
fn adding_a_policy_and_rolling_to_a_new_config_fail_no_write_and_miss_none() {
    let (lab, service, certificates) = (Lab::start(), Relay::start(), tempfile::tempdir().unwrap());
    let start = |policies: &[Value]| {
        let address =
            ["--url".to_owned(), format!("https://{}", service.address), "--drain-seconds=1".to_owned()];
        lab.replica(policies).cert_dir(certificates.path()).args(address).start()
    };
    let route =
        |replicas: &[Server]| service.set_targets(&replicas.iter().map(Server::address).collect::<Vec<_>>());
    let mut replicas = vec![start(&[marker()]), start(&[marker()])];
    route(&replicas);
    crate::support::wait_until("it acts", || lab.probe()["data"]["seen"] == "yes");
    lab.store("guard", &replying(&denial("forbidden")));
    let pods = echo_policy(
        "no-pods",
        denial("no pods"),
        json!({"phase": "validating", "rules": guests::rules("", "pods")}),
    );
    let new_config = [echo_policy("first", addition("/data/first", json!("yes")), json!({})), marker(), pods];
    let is_guarded = AtomicBool::new(false);
    let writes = under_steady_writes(&lab, &is_guarded, || {
        let spec = json!({"module": stored("guard"), "phase": "validating", "objectSelector": {"matchLabels": {"forbidden": "yes"}}});
        assert_eq!(lab.define("guard", spec)["status"], "True");
        is_guarded.store(true, SeqCst);
        let mut registered = Vec::new();
        for _ in 0..2 {
            replicas.push(start(&new_config));
            route(&replicas);
            registered.push(
                [MUTATING, VALIDATING].map(|path| lab.get(path).unwrap()["metadata"]["generation"].clone()),
            );
            let mut old = replicas.remove(0);
            route(&replicas);
            old.process.signal("TERM");
            old.process.wait().success();
        }
        assert_eq!(registered[0], registered[1], "a replica with the old config wrote again");
    });
    println!("{writes:?} writes");
    assert_eq!(lab.condition("guard").unwrap()["status"], "True");
    assert_eq!(lab.probe()["data"]["first"], "yes");
    assert!(says(&lab.dry_run("/api/v1/namespaces/default/pods", &guests::pod("p", "default")).1, "no pods"));
}

#[test]
fn an_older_replica_registers_its_own_config_again_when_the_newer_one_leaves() {
    let lab = Lab::start();
    let old = lab.replica(&[marker()]).start();
    let mut new =
        lab.replica(&[]).cert_dir(&old.cert_dir).args(["--url", &old.url, "--drain-seconds=0"]).start();
    assert!(lab.get(MUTATING).unwrap()["webhooks"].is_null());
    new.process.signal("TERM");
    new.process.wait().success();
    crate::support::wait_until("it acts", || lab.probe()["data"]["seen"] == "yes");
    let lease = lab.get("/apis/coordination.k8s.io/v1/namespaces/wasmgate-system/leases/wasmgate").unwrap();
    assert_eq!(lease["metadata"]["annotations"].as_object().unwrap().len(), 1, "{lease}");
}
