//! Nobody gains a right through the bridge.

use reqwest::Identity;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::json;

use super::{Bridged, NEW, OLD, bridged, grant, ingress, namespace, path};
use crate::support::{ControlPlane, Server, client_trusting, wait_until};

#[test]
fn callers_keep_their_own_rights() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "rights");
    let all = path(OLD, "rights", "ingresses");
    let rule = |group, verb| json!({"apiGroups": [group], "resources": ["ingresses"], "verbs": [verb]});
    grant(cluster, "rights", "alice", &[rule("extensions", "*")]);
    wait_until("the current group refuses alice", || {
        let response = cluster.request_as("alice", "POST", &all).json(&ingress("shop")).send().unwrap();
        assert_eq!(response.status(), 403);
        response.text().unwrap().contains(r#"in API group \"networking.k8s.io\""#)
    });
    assert_eq!(cluster.get(&path(NEW, "rights", "ingresses/shop")), None);

    cluster.create(&all, &ingress("shop"));
    grant(cluster, "rights", "alice", &[rule("networking.k8s.io", "patch")]);
    let request = |method| cluster.request_as("alice", method, &format!("{all}/shop"));
    wait_until("the right to patch is enough to patch", || {
        let request = request("PATCH").header("content-type", "application/merge-patch+json");
        request.body(r#"{"spec": {"backend": {"servicePort": 81}}}"#).send().unwrap().status() == 200
    });
    assert_eq!(request("GET").send().unwrap().status(), 403);
}

#[test]
fn only_the_front_proxy_is_believed() {
    let Bridged { cluster, bridge } = &*bridged();
    let all = format!("{}{}", bridge.url, path(OLD, "direct", "ingresses"));
    let status = |request: RequestBuilder| request.send().unwrap().status().as_u16();
    let proxy = front_proxy(cluster, bridge);
    assert_eq!(status(as_master(bridge.client.get(&all))), 401);
    assert_eq!(status(as_master(proxy.get(&all))), 200);
    assert_eq!(status(proxy.get(&all)), 401);
    let token = std::fs::read_to_string(cluster.folder().join("admin.token")).unwrap();
    let alice = proxy.get(&all).header("x-remote-user", "alice").bearer_auth(token.trim());
    assert_eq!(
        status(alice.header("impersonate-user", "admin").header("impersonate-group", "system:masters")),
        403
    );
    for rest in ["/a%2F..%2F..%2Fnetworkpolicies", "/a%3Fwatch=1", "//status", "/a/scale", "/a/status/more"] {
        assert_eq!(status(as_master(proxy.get(format!("{all}{rest}")))), 404, "{rest}");
    }
}

#[test]
fn the_uid_and_the_extras_of_a_caller_are_passed_on() {
    let Bridged { cluster, bridge } = &*bridged();
    let all = format!("{}{}", bridge.url, path(OLD, "direct", "ingresses"));
    let proxy = front_proxy(cluster, bridge);
    // An admission policy tells what the API server takes the caller for.
    namespace(cluster, "direct");
    let admission = "/apis/admissionregistration.k8s.io/v1/validatingadmission";
    let rule = json!({"operations": ["CREATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["ingresses"], "resourceNames": ["who"]});
    let who = "'caller ' + request.userInfo.uid + ' ' + request.userInfo.extra['example.com/team'][0]";
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "messageExpression": who}]});
    cluster.create(&format!("{admission}policies"), &json!({"metadata": {"name": "who"}, "spec": spec}));
    let spec = json!({"policyName": "who", "validationActions": ["Deny"]});
    cluster
        .create(&format!("{admission}policybindings"), &json!({"metadata": {"name": "who"}, "spec": spec}));
    wait_until("the uid and the extras arrive", || {
        let request = as_master(proxy.post(format!("{all}?dryRun=All"))).header("x-remote-uid", "42");
        let request = request.header("x-remote-extra-example.com%2Fteam", "blue").json(&ingress("who"));
        request.send().unwrap().text().unwrap().contains("caller 42 blue")
    });
}

#[test]
fn the_config_map_is_followed() {
    let Bridged { cluster, bridge } = &*bridged();
    let proxy = front_proxy(cluster, bridge);
    let status =
        || proxy.get(format!("{}/apis", bridge.url)).header("x-other-user", "alice").send().unwrap().status();
    assert_eq!(status(), 401);
    let change = json!({"data": {"requestheader-username-headers": r#"["X-Remote-User","X-Other-User"]"#}});
    cluster.send(
        "PATCH",
        "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication",
        &change,
    );
    wait_until("the bridge follows the ConfigMap", || status() == 200);
}

fn as_master(request: RequestBuilder) -> RequestBuilder {
    request.header("x-remote-user", "admin").header("x-remote-group", "system:masters")
}

fn front_proxy(cluster: &ControlPlane, bridge: &Server) -> Client {
    let pem = ["front-proxy.crt", "front-proxy.key"]
        .map(|name| std::fs::read(cluster.folder().join(name)).unwrap());
    client_trusting(&bridge.cert_dir.join("ca.crt"))
        .identity(Identity::from_pem(&pem.concat()).unwrap())
        .build()
        .unwrap()
}
