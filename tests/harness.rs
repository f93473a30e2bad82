//! The control plane that the other tests and the demo stand on.

use serde_json::json;

use crate::support::{ControlPlane, Kubernetes, Run, wait_until};

#[test]
fn each_version_serves_its_users_by_their_rights() {
    for (version, minor) in [(Kubernetes::V1_34, "34"), (Kubernetes::V1_21, "21")] {
        let cluster = ControlPlane::start(version);
        assert_eq!(cluster.get("/version").unwrap()["minor"].as_str().unwrap().trim_end_matches('+'), minor);
        cluster.kubectl(&["get", "configmaps"]).run().success();
        cluster.kubectl_as("alice", &["get", "configmaps"]).run().exits(1).says(&["Forbidden", "alice"]);
    }
}

#[test]
fn controllers_run_on_request_and_nothing_outlives_the_control_plane() {
    let cluster = ControlPlane::start_with(Kubernetes::V1_34, &["--controllers"]);
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "shop"}}));
    wait_until("a controller adds the default ServiceAccount", || {
        cluster.get("/api/v1/namespaces/shop/serviceaccounts/default").is_some()
    });

    let (request, folder) = (cluster.request_as("admin", "GET", "/readyz"), cluster.folder().to_owned());
    drop(cluster);
    assert!(request.send().is_err());
    assert!(!folder.exists());
}
