//! A replica never serves less than it should, and `Ready` speaks for all of them.

mod rollout;
mod upgrade;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::guests::{self, config_map, denial, replying};
use crate::support::lab::{Lab, POLICIES, VALIDATING, says, stored};
use crate::support::server::ServerBuilder;
use crate::support::{PATIENCE, Relay, Run, Server, wait_until};

/// A replica that the API server would reach at the address of `first`.
fn second_replica(lab: &Lab, first: &Server) -> ServerBuilder {
    lab.replica(&[]).cert_dir(&first.cert_dir).args(["--url", &first.url])
}

/// All rights to these groups, and to the rest of what a replica needs except WasmPolicies and ConfigMaps.
fn rights(groups: &[&str], core: &[&str]) -> Value {
    let groups =
        [groups, &["admissionregistration.k8s.io", "apiregistration.k8s.io", "coordination.k8s.io"]].concat();
    let core = [core, &["namespaces"]].concat();
    json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}, {"apiGroups": [""], "resources": core, "verbs": ["*"]}])
}

fn as_alice(replica: ServerBuilder, lab: &Lab) -> ServerBuilder {
    replica.env("KUBECONFIG", lab.kubeconfig("alice"))
}

/// A lab in which one replica enforces the fail-closed WasmPolicy `guard`.
fn guarded_lab() -> (Lab, Server) {
    let lab = Lab::start();
    let server = lab.replica(&[]).args(["--metrics-listen", "127.0.0.1:0"]).start();
    lab.store("guard", &replying(&denial("first version")));
    assert_eq!(
        lab.define("guard", json!({"module": stored("guard"), "phase": "validating"}))["status"],
        "True"
    );
    (lab, server)
}

#[test]
fn a_replica_that_may_not_list_the_policies_is_not_ready_and_leaves_the_registration() {
    let (lab, first) = guarded_lab();
    let registered = lab.get(VALIDATING).unwrap();
    lab.grant(rights(&[], &["configmaps"]));
    let mut second = as_alice(second_replica(&lab, &first), &lab).listen();
    wait_until("it has been refused a few times", || {
        second.log().matches("cannot watch wasmgate.dev/v1 WasmPolicy").count() > 3
    });
    assert!(!second.is_ready());
    assert_eq!(lab.get(VALIDATING), Some(registered));

    lab.grant(rights(&["wasmgate.dev"], &["configmaps"]));
    second.wait_until_ready();
    assert!(
        second
            .review("/validate", &crate::support::create_review(&config_map("c")))
            .message
            .contains("first version")
    );
}

#[test]
fn a_replica_that_cannot_get_a_module_does_not_replace_one_that_has_it() {
    let (lab, first) = guarded_lab();
    lab.grant(rights(&["wasmgate.dev"], &[]));
    let mut second = as_alice(second_replica(&lab, &first), &lab).listen();
    wait_until("it has tried", || {
        second.log().contains("guard works only on other replicas") || second.is_ready()
    });
    assert!(!second.is_ready());
    assert_eq!(lab.condition("guard").unwrap()["status"], "True");

    // A restarting API server refuses everything for a moment.
    lab.grant(json!([]));
    wait_until("it is refused", || second.log().contains("cannot renew the Lease"));
    std::thread::sleep(std::time::Duration::from_secs(5));
    lab.grant(rights(&["wasmgate.dev"], &[]));
    wait_until("it is held back again", || {
        second.log().matches("only on other replicas").count() == 2 || second.is_ready()
    });
    assert!(!second.is_ready());

    // Once the policy loads nowhere, an unready replica would only make the outage wider.
    drop(first);
    second.wait_until_ready();
    assert!(says(&lab.wait_for_reason("guard", "BadModule"), "what it matches is refused"));
}

#[test]
fn a_policy_that_loads_nowhere_keeps_no_replica_unready() {
    let lab = Lab::start();
    let first = lab.replica(&[]).start();
    let spec = json!({"module": stored("absent"), "rules": guests::rules("", "pods")});
    assert_eq!(lab.define("broken", spec)["reason"], "BadModule");
    assert!(second_replica(&lab, &first).start().is_ready());
}

#[test]
fn a_new_module_is_not_ready_until_every_replica_has_it() {
    let (lab, first) = guarded_lab();
    let _second = second_replica(&lab, &first).start();
    first.process.signal("STOP");
    lab.store("guard", &replying(&denial("second version")));
    let digest = |lab: &Lab| lab.get(&format!("{POLICIES}/guard")).unwrap()["status"]["moduleDigest"].clone();
    let wanted = wasmgate_loader::sha256(&replying(&denial("second version")));
    wait_until("the writer has it", || digest(&lab) == wanted);
    let condition = lab.condition("guard").unwrap();
    assert!(condition["status"] == "False" && says(&condition, "does not enforce"), "{condition}");

    first.process.signal("CONT");
    lab.wait_for_reason("guard", "Loaded");
    assert!(says(&lab.probe(), "second version"));
}

#[test]
fn a_replica_that_is_cut_off_gives_no_verdict_for_a_version_that_it_lacks() {
    let (lab, link) = (Lab::start(), Relay::start());
    let api_server = lab.url.trim_start_matches("https://");
    let kubeconfig =
        std::fs::read_to_string(lab.kubeconfig("admin")).unwrap().replace(api_server, &link.address);
    link.set_targets(&[api_server]);
    let called = lab.replica(&[]).file("kubeconfig", kubeconfig).args(["--kubeconfig=kubeconfig"]).start();
    let _writer = second_replica(&lab, &called).start();
    lab.store("echo", &guests::echo());
    assert_eq!(lab.define("guard", json!({"module": stored("echo")}))["status"], "True");
    link.set_targets(&[]);
    link.hang_up();
    assert_eq!(lab.define("guard", json!({"settings": denial("closed")}))["status"], "True");
    assert!(says(&lab.probe(), "failed calling webhook"), "{}", lab.probe());

    link.set_targets(&[api_server]);
    wait_until("it has caught up", || {
        let answer = lab.probe();
        assert_eq!(answer["kind"], "Status", "a write got past the policy");
        says(&answer, "closed")
    });
}

#[test]
fn nothing_is_ready_while_a_deleted_configuration_cannot_be_made_again() {
    let (lab, mut first) = guarded_lab();
    let mut rights = rights(&["wasmgate.dev"], &["configmaps"]);
    rights[0]["verbs"] = json!(["get", "list", "watch", "update", "patch"]);
    lab.grant(rights);
    let _second = as_alice(second_replica(&lab, &first), &lab).start();
    first.process.signal("INT");
    first.process.wait();
    assert_eq!(lab.send("DELETE", VALIDATING, &json!({})).0, 200);
    lab.wait_for_reason("guard", "NotRegistered");

    let newer = [(); 2].map(|()| {
        let mut replica = as_alice(second_replica(&lab, &first), &lab).listen();
        replica.process.wait_for_line("cannot register");
        replica
    });
    assert!(!newer.iter().any(Server::is_ready));
}

#[test]
fn a_policy_that_is_made_anew_keeps_nothing_of_its_namesake() {
    let (lab, server) = guarded_lab();
    server.process.signal("STOP");
    assert_eq!(lab.send("DELETE", &format!("{POLICIES}/guard"), &json!({})).0, 200);
    lab.put_policy("guard", json!({"module": stored("absent")}));
    server.process.signal("CONT");
    assert!(says(&lab.wait_for_reason("guard", "BadModule"), "matches nothing"));
}

#[test]
fn a_failure_on_one_replica_shows_in_the_status() {
    let lab = Lab::start();
    let first = lab.replica(&[]).start();
    lab.grant(rights(&["wasmgate.dev"], &[]));
    let _limited = as_alice(second_replica(&lab, &first), &lab).start();
    let _writer = second_replica(&lab, &first).start();
    lab.store("guard", &guests::echo());
    let condition = lab.define("guard", json!({"module": stored("guard")}));
    assert!(
        condition["reason"] == "BadModule" && says(&condition, "on the replica ") && says(&condition, "403"),
        "{condition}"
    );
}

#[test]
fn a_policy_is_not_ready_while_its_lookup_cannot_be_read() {
    let lab = Lab::start();
    lab.grant(rights(&["wasmgate.dev", "apiextensions.k8s.io"], &["configmaps"]));
    let _server = as_alice(lab.replica(&[]), &lab).start();
    lab.store("reader", &guests::echo());
    let condition = lab.define(
        "reader",
        json!({"module": stored("reader"), "lookups": [{"apiVersion": "v1", "kind": "Service"}]}),
    );
    assert!(
        condition["reason"] == "LookupFailed" && says(&condition, "v1 Service") && says(&condition, "403"),
        "{condition}"
    );
    lab.grant(rights(&["wasmgate.dev"], &["configmaps", "services"]));
    lab.wait_for_reason("reader", "Loaded");
}

#[test]
fn a_replica_with_no_right_to_the_lease_works_alone() {
    let lab = Lab::start();
    let mut rights = rights(&["wasmgate.dev", "apiextensions.k8s.io"], &["configmaps"]);
    rights[0]["apiGroups"].as_array_mut().unwrap().retain(|group| group != "coordination.k8s.io");
    lab.grant(rights);
    let server = as_alice(lab.replica(&[]), &lab).start();
    assert!(server.log().contains("acts as if it were the only one"));
    lab.store("guard", &replying(&denial("alone")));
    assert_eq!(lab.define("guard", json!({"module": stored("guard")}))["status"], "True");
    wait_until("it denies", || says(&lab.probe(), "alone"));
}

#[test]
fn a_deleted_crd_raises_an_alarm() {
    let (lab, mut server) = guarded_lab();
    let url = server.process.wait_for_line("metrics are at ");
    let metrics = || server.client.get(url.trim()).send().unwrap().text().unwrap();
    let crd =
        lab.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/wasmpolicies.wasmgate.dev").unwrap();
    assert!(metrics().contains("wasmgate_crd_missing 0"));
    lab.kubectl(&["delete", "crd", "wasmpolicies.wasmgate.dev"]).run().success();
    wait_until("the alarm", || {
        metrics().contains("wasmgate_crd_missing 1") && metrics().contains("wasmgate_failed_loads 1")
    });
    assert!(server.log().contains("the cluster has no WasmPolicy CRD"));

    let again = json!({"metadata": {"name": crd["metadata"]["name"]}, "spec": crd["spec"]});
    lab.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &again);
    wait_until("the alarm ends", || metrics().contains("wasmgate_crd_missing 0"));
    assert_eq!(lab.define("guard", json!({"module": stored("guard")}))["status"], "True");
}

/// A real API server puts the 410 into the stream. Proxies in front of one give it as the HTTP status.
#[test]
fn a_watch_that_starts_with_a_410_lists_again() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
    });
    let (listed, listings) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (code, body) = match head.first() {
                Some(line) if line.contains("watch=true") => {
                    (410, json!({"kind": "Status", "status": "Failure", "code": 410}))
                }
                Some(line) if line.contains("/wasmpolicies?") => {
                    let _ = listed.send(());
                    (200, json!({"metadata": {"resourceVersion": "1"}, "items": []}))
                }
                _ => (403, json!({"kind": "Status", "status": "Failure", "code": 403})),
            };
            let body = body.to_string();
            let _ = write!(
                client,
                "HTTP/1.1 {code} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    let builder = Server::builder("serve").config("policies: []").file("kubeconfig", kubeconfig.to_string());
    let _server = builder.args(["--register", "--kubeconfig=kubeconfig"]).listen();
    assert_eq!((0..4).map_while(|_| listings.recv_timeout(PATIENCE).ok()).count(), 4);
}
