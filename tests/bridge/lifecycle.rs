//! Registration, and living beside the cluster's own controllers and versions.

use serde_json::json;

use super::{
    BY_URL, NEW, OLD, PROTOBUF, accepted, deployment, ingress, namespace, path, registered, wait_until_served,
};
use crate::support::{ControlPlane, Kubernetes, Process, Run, Server, tool, wait_until, wasmgate};

#[test]
fn controllers_work_while_the_bridge_runs() {
    let cluster = ControlPlane::start_with(Kubernetes::V1_34, &BY_URL);
    let mut bridge = Server::builder("bridge").register(&cluster).args(["--enable", "workloads"]).start();
    wait_until_served(&cluster, 4);
    // Started after the bridge, so that they meet the old versions in their first discovery.
    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig("admin").display());
    let only = "--controllers=namespace,garbagecollector,resourcequota,deployment";
    let flags = [&kubeconfig, only, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200"];
    let controllers =
        Process::spawn(&mut cluster.command_as("admin", &tool("kube-controller-manager"), &flags));

    namespace(&cluster, "shop");
    let (ingresses, quotas) = (path(OLD, "shop", "ingresses"), "/api/v1/namespaces/shop/resourcequotas");
    let owner = cluster.create(&ingresses, &ingress("owner"));
    let hard = json!({"count/ingresses.networking.k8s.io": "2", "count/ingresses.extensions": "2"});
    cluster.create(quotas, &json!({"metadata": {"name": "two"}, "spec": {"hard": hard}}));
    let used = json!({"count/ingresses.networking.k8s.io": "1", "count/ingresses.extensions": "0"});
    wait_until("quota counts it once", || {
        cluster.get(&format!("{quotas}/two")).unwrap()["status"]["used"] == used
    });
    let mut owned = ingress("owned");
    let reference =
        json!({"apiVersion": OLD, "kind": "Ingress", "name": "owner", "uid": owner["metadata"]["uid"]});
    owned["metadata"]["ownerReferences"] = json!([reference]);
    cluster.create(&ingresses, &owned);
    let (status, refusal) = cluster.send("POST", &ingresses, &ingress("third"));
    assert!(status == 403 && refusal.to_string().contains("exceeded quota"), "{refusal}");

    let count = |version, plural| {
        cluster.get(&path(version, "shop", plural)).unwrap()["items"].as_array().unwrap().len()
    };
    cluster.create(&path(OLD, "shop", "deployments"), &deployment("shop"));
    wait_until("the Deployment has a ReplicaSet", || count(OLD, "replicasets") == 1);
    assert_eq!(count(NEW, "ingresses"), 2);
    for object in ["ingresses/owner", "deployments/shop"] {
        cluster.send("DELETE", &path(OLD, "shop", object), &json!({}));
    }
    wait_until("dependents are collected", || count(NEW, "ingresses") + count("apps/v1", "replicasets") == 0);

    cluster.create(&path(OLD, "shop", "deployments"), &deployment("last"));
    cluster.send("DELETE", "/api/v1/namespaces/shop", &json!({}));
    wait_until("the namespace is gone", || cluster.get("/api/v1/namespaces/shop").is_none());
    drop(controllers);

    cluster.send("DELETE", "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.apps", &json!({}));
    wait_until("a deleted APIService is back", || registered(&cluster).len() == 4);
    unregister(
        &cluster,
        &mut bridge,
        &["APIService v1beta1.extensions", "Service wasmgate-system/wasmgate-bridge"],
    );
    assert_eq!(cluster.get("/api/v1/namespaces/wasmgate-system"), None);
}

#[test]
fn versions_that_the_cluster_serves_are_left_alone() {
    let cluster = ControlPlane::start_with(Kubernetes::V1_21, &BY_URL[..2]);
    let mut bridge = Server::builder("bridge").register(&cluster).args(["--enable", "all"]).start();
    let names: Vec<_> =
        registered(&cluster).iter().map(|service| service["metadata"]["name"].clone()).collect();
    assert_eq!(names, ["v1beta1.apps", "v1beta2.apps"]);
    cluster.create(&path(OLD, "default", "ingresses"), &ingress("native"));

    let precious = "/api/v1/namespaces/wasmgate-system/configmaps";
    cluster.create(precious, &json!({"metadata": {"name": "precious"}}));
    unregister(&cluster, &mut bridge, &["kept the namespace"]);
    assert!(cluster.get(&format!("{precious}/precious")).is_some());
    assert!(cluster.get(&path(OLD, "default", "ingresses/native")).is_some());
}

fn unregister(cluster: &ControlPlane, bridge: &mut Server, says: &[&str]) {
    wasmgate(&["unregister"]).env("KUBECONFIG", cluster.kubeconfig("admin")).run().success().says(says);
    bridge.process.wait_for_line("will not register it again");
    assert!(registered(cluster).is_empty());
}

#[test]
fn protobuf_reads_as_the_old_server_wrote_it() {
    let cluster = ControlPlane::start(Kubernetes::V1_21);
    let mut full = ingress("native");
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "1", "controller": true, "blockOwnerDeletion": false});
    let resource = json!({"resource": {"apiGroup": "example.com", "kind": "Bucket", "name": "b"}});
    let paths = json!([{"backend": resource}, {"backend": {"serviceName": "shop", "servicePort": "http"}}]);
    json_patch::merge(
        &mut full,
        &json!({
            "metadata": {"annotations": {"empty": ""}, "ownerReferences": [owner], "finalizers": ["x.example/a"]},
            "spec": {"ingressClassName": "c", "tls": [{"hosts": ["shop.example"], "secretName": "s"}]},
        }),
    );
    full["spec"]["rules"].as_array_mut().unwrap().push(json!({"http": {"paths": paths}}));
    cluster.create(&path(OLD, "default", "ingresses"), &full);
    let native = path(OLD, "default", "ingresses/native");
    let addresses =
        json!([{"ip": "192.0.2.1", "ports": [{"port": 443, "protocol": "TCP"}]}, {"hostname": "lb.example"}]);
    let status = json!({"status": {"loadBalancer": {"ingress": addresses}}});
    let mut expected = accepted(cluster.send("PATCH", &format!("{native}/status"), &status));
    json_patch::merge(
        &mut expected["metadata"],
        &json!({"creationTimestamp": null, "generation": null, "managedFields": null}),
    );

    let encoded = cluster
        .request_as("admin", "GET", &native)
        .header("accept", PROTOBUF)
        .send()
        .unwrap()
        .bytes()
        .unwrap();
    let mut decoded = wasmgate_bridge::decode_ingress(&encoded).unwrap();
    // JSON spells the absent port of a resource backend as 0.
    let port = "/spec/rules/1/http/paths/0/backend";
    for object in [&mut decoded, &mut expected] {
        json_patch::merge(object.pointer_mut(port).unwrap(), &json!({"servicePort": null}));
    }
    assert_eq!(decoded, expected);
    assert!(wasmgate_bridge::decode_ingress(&encoded[..encoded.len() / 2]).is_err());
}
