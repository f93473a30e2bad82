//! A policy added to a cluster with running workloads cannot wedge them.

use serde_json::{Value, json};

use crate::support::guests::{self, addition, config_map, denial, echo_policy, pod, rules};
use crate::support::{ControlPlane, Kubernetes, Run, Server, wait_until};

#[test]
fn existing_objects_can_still_be_labelled_scaled_and_deleted() {
    let cluster = ControlPlane::start_with(Kubernetes::V1_34, &["--controllers"]);
    let items = |path: &str| cluster.get(path).unwrap()["items"].as_array().unwrap().clone();
    let replica_sets = || items("/apis/apps/v1/namespaces/default/replicasets");
    let pods_of_deployment = || items("/api/v1/namespaces/default/pods?labelSelector=app%3Dweb");
    cluster.create("/api/v1/namespaces/default/pods", &pod("old", "default"));
    cluster.kubectl(&["create", "deployment", "web", "--image=registry.example.com/app:1"]).run().success();
    let mut held = config_map("held");
    held["metadata"]["finalizers"] = json!(["example.com/a", "example.com/b"]);
    cluster.create("/api/v1/namespaces/default/configmaps", &held);
    wait_until("the Deployment has its pod", || pods_of_deployment().len() == 1);

    let sidecar = json!({"name": "sidecar", "image": "proxy:1", "args": ["--port=1"]});
    let lacks_sidecar = json!([{"name": "once", "expression": "size(object.spec.containers) == 1"}]);
    let policies = [
        echo_policy(
            "pods",
            addition("/spec/containers/-", sidecar.clone()),
            json!({"rules": rules("", "pods"), "matchConditions": lacks_sidecar}),
        ),
        echo_policy(
            "sets",
            addition("/spec/template/spec/containers/-", sidecar),
            json!({"rules": rules("apps", "replicasets")}),
        ),
        echo_policy("strict", denial("never"), json!({"phase": "validating"})),
    ];
    let builder = Server::builder("serve").file("echo.wasm", guests::echo());
    let _server = builder.config(json!({"policies": policies})).register(&cluster).start();
    wait_until("it denies", || cluster.apply(config_map("new"), &["--dry-run=server"]).code == 1);

    cluster
        .kubectl(&["label", "pod", "old", "a=b"])
        .run()
        .success()
        .says(&["pods: did not change spec.containers[1]"]);
    cluster.kubectl(&["delete", "pod", "old"]).run().success();

    cluster.kubectl(&["scale", "deployment", "web", "--replicas=3"]).run().success();
    wait_until("it has scaled", || pods_of_deployment().len() == 3);
    let containers = |spec: &Value| spec["containers"].as_array().unwrap().len();
    assert_eq!(
        replica_sets().iter().map(|set| containers(&set["spec"]["template"]["spec"])).collect::<Vec<_>>(),
        [1]
    );
    assert_eq!(pods_of_deployment().iter().map(|pod| containers(&pod["spec"])).sum::<usize>(), 5);

    let path = "/api/v1/namespaces/default/configmaps/held";
    assert_eq!(cluster.send("DELETE", path, &json!({})).0, 200);
    assert_eq!(cluster.send("PATCH", path, &json!({"data": {"a": "2"}})).0, 403);
    let with_a_note = json!({"metadata": {"finalizers": ["example.com/b"], "annotations": {"a": "done"}}});
    assert_eq!(cluster.send("PATCH", path, &with_a_note).0, 403);
    assert_eq!(cluster.send("PATCH", path, &json!({"metadata": {"finalizers": null}})).0, 200);
    assert_eq!(cluster.get(path), None);
}
