//! A bridge that the API server cannot reach says why, and does not leave its APIServices behind.

use super::{BY_URL, registered};
use crate::support::{ControlPlane, Kubernetes, Run, Server, wait_until};

const SOON: [&str; 2] = ["--unavailable-seconds", "2"];

#[track_caller]
fn assert_gives_up(cluster: &ControlPlane, mut bridge: Server, says: &[&str]) {
    wait_until("the bridge exits", || !bridge.process.is_running());
    bridge
        .process
        .wait()
        .exits(2)
        .says(&["removed the bridge's APIServices", "stays unavailable"])
        .says(says);
    assert!(registered(cluster).is_empty());
    // The namespace controller needs complete discovery, as this command does.
    wait_until("discovery is complete", || {
        cluster.forget_discovery();
        cluster.kubectl(&["api-resources"]).run().code == 0
    });
}

#[test]
fn a_url_that_the_api_server_does_not_follow_is_never_ready() {
    // This control plane has aggregator routing.
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let mut bridge = Server::builder("bridge").register(&cluster).args(SOON).listen();
    wait_until("the bridge exits", || {
        let answer = bridge.client.get(format!("{}/readyz", bridge.url)).send();
        assert!(!answer.is_ok_and(|answer| answer.status() == 200), "the bridge reports that it is ready");
        !bridge.process.is_running()
    });
    assert_gives_up(&cluster, bridge, &["--enable-aggregator-routing"]);
}

#[test]
fn a_missing_service_is_named() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let bridge = Server::builder("bridge").register(&cluster).args(SOON).args(["--service", "typo"]).listen();
    assert_gives_up(&cluster, bridge, &["service/typo", "is not present"]);
}

#[test]
fn a_certificate_for_another_name_is_noticed_although_the_condition_is_true() {
    let cluster = ControlPlane::start_with(Kubernetes::V1_34, &BY_URL);
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let folder = tempfile::TempDir::new().unwrap();
    let (certificate, key) = (certified.cert.pem(), certified.signing_key.serialize_pem());
    for (name, text) in [("ca.crt", &certificate), ("tls.crt", &certificate), ("tls.key", &key)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let bridge = Server::builder("bridge").register(&cluster).cert_dir(folder.path());
    assert_gives_up(&cluster, bridge.args(["--unavailable-seconds", "8"]).listen(), &["x509"]);
}

#[test]
fn a_bridge_that_may_not_remove_its_api_services_says_so_and_serves_on() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let role = ["create", "clusterrole", "no-delete", "--verb=get,list,watch,create,update"];
    cluster.kubectl(&role).arg("--resource=apiservices,configmaps").run().success();
    let binding = ["create", "clusterrolebinding", "no-delete", "--clusterrole=no-delete", "--user=alice"];
    cluster.kubectl(&binding).run().success();
    let bridge = Server::builder("bridge").env("KUBECONFIG", cluster.kubeconfig("alice"));
    let mut bridge = bridge.args(SOON).args(["--register", "--service", "typo"]).start();
    let cause = bridge.process.wait_for_line("stays unavailable");
    assert!(cause.contains("service/typo") && cause.contains("wasmgate unregister"), "{cause}");
    assert!(bridge.process.is_running() && registered(&cluster).len() == 2);
}
