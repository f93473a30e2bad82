//! legacy-apis beside Kubernetes 1.21, which serves most old versions and their successors.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::legacy::{collection, comparable, config, dry_run, run_policy};
use crate::support::{ControlPlane, Kubernetes, Server, cases, wait_until};

const V1_INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";

#[test]
fn the_webhook_rewrites_an_ingress_and_changes_nothing_else() {
    let cluster = ControlPlane::start(Kubernetes::V1_21);
    let without_webhook = write_everything(&cluster);
    let _webhook = Server::builder("serve").config(config()).register(&cluster).start();
    kubectl_has_its_old_ingress_rewritten(&cluster);
    for (with, without) in write_everything(&cluster).iter().zip(&without_webhook) {
        assert_eq!(with, without);
    }
    let warned = cluster.apply(pod_security_policy(), &["--dry-run=server"]);
    warned.success().says(&["blocks an upgrade", "Pod Security Admission"]);
}

#[test]
fn generated_ingresses_convert_as_the_api_server_does() {
    let (cluster, server) = (&ControlPlane::start(Kubernetes::V1_21), &Server::with_config(config()));
    let (mut runner, ingresses) = (TestRunner::deterministic(), ingresses());
    for number in 0..150 {
        let mut old = ingresses.new_tree(&mut runner).unwrap().current();
        old["metadata"] = json!({"name": format!("generated-{number}"), "namespace": "default"});
        cluster.create(&collection(&old), &old);
        let oracle = cluster.get(&format!("{V1_INGRESSES}/generated-{number}")).unwrap();
        let ours = server.create(&old).object;
        assert_eq!((&ours["apiVersion"], &ours["spec"]), (&oracle["apiVersion"], &oracle["spec"]), "{old}");
    }
}

fn ingresses() -> impl Strategy<Value = Value> {
    let one_of = |values: Value| prop::sample::select(values.as_array().unwrap().clone());
    let without_nulls = |mut map: Value| {
        map.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        map
    };
    let service = (one_of(json!(["shop", "cart-2"])), one_of(json!([1, 80, 65535, "web", "h2c", "8-a"])))
        .prop_map(|(name, port)| json!({"serviceName": name, "servicePort": port}));
    let resource = json!({"resource": {"apiGroup": "example.com", "kind": "Bucket", "name": "icons"}});
    let backend = prop_oneof![4 => service, 1 => Just(resource)];
    let lenient = (
        one_of(json!([null, "", "/", "/a//b", "/img/(.*)"])),
        one_of(json!([null, "ImplementationSpecific"])),
    );
    let strict = (one_of(json!(["/", "/api/"])), one_of(json!(["Exact", "Prefix"])));
    let path =
        (prop_oneof![lenient, strict], backend.clone()).prop_map(move |((path, path_type), backend)| {
            without_nulls(json!({"path": path, "pathType": path_type, "backend": backend}))
        });
    let http = prop::collection::vec(path, 1..4).prop_map(|paths| json!({"paths": paths}));
    let rule =
        (one_of(json!([null, "shop.example.com", "*.example.com"])), prop::option::weighted(0.8, http))
            .prop_map(move |(host, http)| without_nulls(json!({"host": host, "http": http})));
    let routes = (prop::option::of(backend), prop::option::of(prop::collection::vec(rule, 1..4)))
        .prop_filter("an Ingress routes something", |(backend, rules)| backend.is_some() || rules.is_some());
    let tls = one_of(json!([null, [{"secretName": "shop.tls"}], [{"hosts": ["*.example.com"]}, {}]]));
    let version = one_of(json!(["extensions/v1beta1", "networking.k8s.io/v1beta1"]));
    (version, routes, tls, one_of(json!([null, "edge"]))).prop_map(
        move |(version, (backend, rules), tls, class)| {
            let spec = json!({"ingressClassName": class, "backend": backend, "tls": tls, "rules": rules});
            json!({"apiVersion": version, "kind": "Ingress", "spec": without_nulls(spec)})
        },
    )
}

#[test]
fn other_kinds_convert_as_the_api_server_does() {
    let (cluster, server) = (&ControlPlane::start(Kubernetes::V1_21), &Server::with_config(config()));
    let mut compared = 0;
    for old in cases("legacy-kinds").iter().filter(|old| is_stored_by(cluster, old)) {
        let outcome = run_policy(server, old);
        let new = outcome.object.unwrap();
        if !outcome.warns && is_stored_by(cluster, &new) {
            let ours = dry_run(cluster, &new);
            cluster.create(&collection(old), old);
            assert_eq!(ours, comparable(cluster.get(&address(&new)).unwrap()));
            delete(cluster, old);
            compared += 1;
        }
    }
    assert!(compared >= 20, "only {compared} samples are served in both versions");
}

fn kubectl_has_its_old_ingress_rewritten(cluster: &ControlPlane) {
    // The API server would store this port as a name, so a number shows that the patch took effect.
    let path = json!({"path": "/", "backend": {"serviceName": "shop", "servicePort": "8080"}});
    let mut ingress = json!({
        "apiVersion": "extensions/v1beta1", "kind": "Ingress", "metadata": {"name": "live"},
        "spec": {"rules": [{"host": "*.example.com", "http": {"paths": [path]}}]},
    });
    let (stored, backend) = (format!("{V1_INGRESSES}/live"), "/spec/rules/0/http/paths/0/backend");
    let preview = || cluster.apply(&ingress, &["--dry-run=server"]).success();
    wait_until("the webhook is called", || preview().stderr.contains("legacy: changed"));
    assert_eq!(preview().json().pointer(backend).unwrap()["servicePort"], 8080);
    assert_eq!(cluster.get(&stored), None);

    for port in [8080, 9090] {
        ingress.pointer_mut(backend).unwrap()["servicePort"] = port.to_string().into();
        cluster.apply(&ingress, &[]).success().says(&["legacy: changed", "networking.k8s.io/v1"]);
        let expected = json!({"service": {"name": "shop", "port": {"number": port}}});
        assert_eq!(cluster.get(&stored).unwrap().pointer(backend), Some(&expected));
    }
}

/// Creates, updates and deletes each old object that 1.21 takes, and returns its answers.
fn write_everything(cluster: &ControlPlane) -> Vec<Value> {
    let is_repaired = |case: &Value| case["object"]["kind"] == "Ingress" && case["expect"] == "repaired";
    let shared =
        cases("legacy").into_iter().filter(|case| !is_repaired(case)).map(|case| case["object"].clone());
    let objects = shared.chain(cases("legacy-kinds")).chain([pod_security_policy()]);
    let mut answers = Vec::new();
    for object in objects.filter(|object| is_stored_by(cluster, object)) {
        let (status, created) = cluster.send("POST", &collection(&object), &object);
        if status != 201 {
            answers.push(json!({"refused": object}));
            continue;
        }
        let (status, updated) =
            cluster.send("PATCH", &address(&object), &json!({"metadata": {"labels": {"a": "b"}}}));
        assert_eq!(status, 200, "{updated}");
        answers.push(json!({"created": comparable(created), "updated": comparable(updated)}));
        delete(cluster, &object);
    }
    assert!(answers.iter().filter(|answer| answer.get("updated").is_some()).count() >= 50);
    answers
}

fn pod_security_policy() -> Value {
    let any = json!({"rule": "RunAsAny"});
    json!({"apiVersion": "policy/v1beta1", "kind": "PodSecurityPolicy", "metadata": {"name": "open"},
        "spec": {"seLinux": any, "runAsUser": any, "fsGroup": any, "supplementalGroups": any}})
}

fn is_stored_by(cluster: &ControlPlane, object: &Value) -> bool {
    object["metadata"]["name"].is_string()
        && cluster.get(&format!("{}?limit=1", collection(object))).is_some()
}

fn address(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap())
}

fn delete(cluster: &ControlPlane, object: &Value) {
    // Some old versions orphan by default, which waits for a garbage collector.
    let path = format!("{}?propagationPolicy=Background", address(object));
    cluster.request_as("admin", "DELETE", &path).send().unwrap().error_for_status().unwrap();
    wait_until(&path, || cluster.get(&address(object)).is_none());
}
