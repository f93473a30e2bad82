//! What is registered with a real API server, and that it cannot lock the cluster.

use serde_json::{Value, json};

use crate::support::guests::{self, addition, config_map, denial, echo_policy, pod, rules};
use crate::support::lab::{CONFIG_MAPS, MUTATING, VALIDATING};
use crate::support::{ControlPlane, Kubernetes, Run, Server, wait_for, wait_until, wasmgate};

fn serve(cluster: &ControlPlane, policies: &[Value]) -> Server {
    let builder = Server::builder("serve").file("echo.wasm", guests::echo());
    builder.config(json!({"policies": policies})).register(cluster).start()
}

fn dry_run(cluster: &ControlPlane, collection: &str, object: &Value) -> (u16, Value) {
    cluster.send("POST", &format!("{collection}?dryRun=All"), object)
}

fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

#[test]
fn a_dead_fail_closed_wildcard_policy_cannot_lock_the_cluster() {
    for version in [Kubernetes::V1_34, Kubernetes::V1_21] {
        let cluster = ControlPlane::start(version);
        cluster.create("/api/v1/namespaces", &namespace("wasmgate-system", json!({})));
        let everything = json!([{"operations": ["*"], "apiGroups": ["*"], "resources": ["*/*"]}]);
        let policy =
            |phase| echo_policy(phase, denial("closed"), json!({"phase": phase, "rules": everything}));
        let server = serve(&cluster, &[policy("mutating"), policy("validating")]);
        wait_until("it denies", || dry_run(&cluster, CONFIG_MAPS, &config_map("c")).0 == 403);
        drop(server);
        let (status, answer) = dry_run(&cluster, CONFIG_MAPS, &config_map("c"));
        assert!(
            status == 500 && answer["message"].as_str().unwrap().contains("failed calling webhook"),
            "{answer}"
        );

        let leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
        cluster.create(leases, &json!({"metadata": {"name": "leader"}, "spec": {"holderIdentity": "a"}}));
        assert_eq!(
            cluster.send("PATCH", &format!("{leases}/leader"), &json!({"spec": {"holderIdentity": "b"}})).0,
            200
        );
        cluster.create("/api/v1/namespaces/wasmgate-system/pods", &pod("replacement", "wasmgate-system"));
        let event = json!({"metadata": {"name": "e"}, "involvedObject": {"namespace": "default"}});
        cluster.create("/api/v1/namespaces/default/events", &event);
        cluster.kubectl(&["auth", "can-i", "get", "pods"]).run().success();

        wasmgate(&["unregister"]).env("KUBECONFIG", cluster.kubeconfig("admin")).run().success();
        assert_eq!((cluster.get(MUTATING), cluster.get(VALIDATING)), (None, None));
        wait_until("writes work", || dry_run(&cluster, CONFIG_MAPS, &config_map("c")).0 == 201);
    }
}

#[test]
fn the_built_ins_register_narrowly_and_stay_in_step() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let mut server =
        Server::builder("serve").args(["--metrics-listen", "127.0.0.1:0"]).register(&cluster).start();
    let configuration = cluster.get(MUTATING).unwrap();
    let [webhook] = &configuration["webhooks"].as_array().unwrap()[..] else { panic!("{configuration}") };
    for (key, value) in
        [("failurePolicy", "Ignore"), ("sideEffects", "None"), ("reinvocationPolicy", "IfNeeded")]
    {
        assert_eq!(webhook[key], value);
    }
    for rule in webhook["rules"].as_array().unwrap() {
        let has = |key: &str, name: &str| rule[key].as_array().unwrap().contains(&json!(name));
        let catches_core =
            has("apiGroups", "") && ["*", "secrets", "events"].iter().any(|name| has("resources", name));
        assert!(
            !catches_core && !has("apiGroups", "*") && !has("apiGroups", "coordination.k8s.io"),
            "{rule}"
        );
    }
    assert_eq!(cluster.get(VALIDATING), None);
    assert!(!server.log().contains("registering without"), "{}", server.log());

    let metrics_url = server.process.wait_for_line("metrics are at ");
    let calls = || {
        let metrics = server.client.get(metrics_url.trim()).send().unwrap().text().unwrap();
        metrics.lines().filter(|line| line.starts_with("wasmgate_requests_total")).collect::<String>()
    };
    let mut bad = config_map("bad");
    bad["data"] = json!({"cluster-cidr": "${POD_CIDR}"});
    wait_until("it denies", || dry_run(&cluster, CONFIG_MAPS, &bad).0 == 403);
    let before = calls();
    cluster.create("/api/v1/namespaces/default/secrets", &json!({"metadata": {"name": "s"}}));
    cluster.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", &json!({"metadata": {"name": "r"}}));
    assert_eq!(calls(), before, "a Secret or a role reached the webhook");

    // Another writer's selector stays, and damage to ours is mended.
    let theirs = json!({"key": "control-plane", "operator": "DoesNotExist"});
    let mut edited = cluster.get(MUTATING).unwrap();
    edited["webhooks"][0]["namespaceSelector"]["matchExpressions"]
        .as_array_mut()
        .unwrap()
        .push(theirs.clone());
    edited["webhooks"][0]["timeoutSeconds"] = json!(1);
    assert_eq!(cluster.send("PUT", MUTATING, &edited).0, 200);
    let mended = wait_for("it is mended", || {
        cluster.get(MUTATING).filter(|it| it["webhooks"][0]["timeoutSeconds"] == 10)
    });
    assert_eq!(mended["webhooks"][0]["namespaceSelector"]["matchExpressions"][1], theirs);
    let second = Server::builder("serve")
        .cert_dir(&server.cert_dir)
        .args(["--url", &server.url])
        .register(&cluster)
        .start();
    assert_eq!(cluster.get(MUTATING).unwrap()["metadata"], mended["metadata"], "a replica wrote again");

    assert_eq!(cluster.send("DELETE", MUTATING, &json!({})).0, 200);
    wait_until("it is back", || cluster.get(MUTATING).is_some());
    wasmgate(&["unregister"]).env("KUBECONFIG", cluster.kubeconfig("admin")).run().success();
    for replica in [&server, &second] {
        wait_until("the replica gives up", || replica.log().contains("will not register it again"));
    }
    assert_eq!(cluster.get(MUTATING), None);

    drop(cluster);
    assert!(!server.create(&bad).allowed);
    assert_eq!(server.client.get(format!("{}/readyz", server.url)).send().unwrap().status(), 200);
}

#[test]
fn many_policies_share_two_calls_and_keep_their_order_and_selectors() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let step = |number: usize| {
        let failure_policy = ["Ignore", "Fail"][number % 2];
        let reply = json!({"patch": [
            {"op": "test", "path": "/data/a", "value": number.to_string()},
            {"op": "replace", "path": "/data/a", "value": (number + 1).to_string()},
        ]});
        let selector = json!({"matchLabels": {"counted": "yes"}});
        echo_policy(
            &format!("step-{number}"),
            reply,
            json!({"failurePolicy": failure_policy, "objectSelector": selector}),
        )
    };
    let mut policies: Vec<Value> = (1..=100).map(step).collect();
    policies.extend([
        echo_policy("production", denial("not here"), json!({
            "phase": "validating", "namespaceSelector": {"matchLabels": {"tier": "production"}}})),
        echo_policy("named", denial("not this"), json!({
            "phase": "validating", "matchConditions": [{"name": "n", "expression": "object.metadata.name.endsWith('-x') // why"}]})),
        echo_policy("lenient", addition("/metadata/labels", json!({"seen": "yes"})), json!({
            "failurePolicy": "Ignore", "rules": rules("", "pods")})),
    ]);
    let one_version = json!([{"operations": ["CREATE"], "apiGroups": ["autoscaling"], "apiVersions": ["v2"], "resources": ["*"]}]);
    policies.push(echo_policy(
        "scalers",
        denial("no scaling"),
        json!({"phase": "validating", "rules": one_version}),
    ));
    let _server = serve(&cluster, &policies);
    assert_eq!(cluster.get(MUTATING).unwrap()["webhooks"].as_array().unwrap().len(), 2);
    wait_until("it denies", || dry_run(&cluster, CONFIG_MAPS, &config_map("c-x")).0 == 403);

    let scaler = json!({"metadata": {"name": "s"}, "spec": {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}}});
    let (_, answer) =
        dry_run(&cluster, "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers", &scaler);
    assert!(answer["message"].as_str().is_some_and(|message| message.contains("no scaling")), "{answer}");

    let mut counted = config_map("counted");
    counted["metadata"]["labels"] = json!({"counted": "yes"});
    assert_eq!(cluster.create(CONFIG_MAPS, &counted)["data"]["a"], "101");
    assert_eq!(cluster.create(CONFIG_MAPS, &config_map("plain"))["data"]["a"], "1");
    assert_eq!(
        cluster.create("/api/v1/namespaces/default/pods", &pod("p", "default"))["metadata"]["labels"]["seen"],
        "yes"
    );
    cluster.create("/api/v1/namespaces", &namespace("shop", json!({"tier": "production"})));
    let (status, answer) =
        dry_run(&cluster, "/api/v1/namespaces/shop/configmaps", &json!({"metadata": {"name": "c"}}));
    assert!(status == 403 && answer["message"].as_str().unwrap().contains("production: "), "{answer}");
}

#[test]
fn a_term_added_to_one_webhook_does_not_pass_to_its_replacement() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    let _first = serve(&cluster, &[echo_policy("one", json!({}), json!({}))]);
    let mut edited = cluster.get(MUTATING).unwrap();
    edited["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"theirs": "yes"}});
    assert_eq!(cluster.send("PUT", MUTATING, &edited).0, 200);
    let _second = serve(&cluster, &[echo_policy("other", json!({}), json!({}))]);
    let webhook = &cluster.get(MUTATING).unwrap()["webhooks"][0];
    assert_eq!((&webhook["name"], &webhook["objectSelector"]), (&json!("other.wasmgate.dev"), &json!({})));
}

#[test]
fn a_later_webhooks_addition_is_mutated_too() {
    let cluster = ControlPlane::start(Kubernetes::V1_34);
    // It fails, and is skipped, until there is a second container.
    let lenient = json!({"failurePolicy": "Ignore", "rules": rules("", "pods")});
    let _ours = serve(
        &cluster,
        &[echo_policy("pins", addition("/spec/containers/1/image", json!("pinned")), lenient)],
    );
    let sidecar = addition("/spec/containers/-", json!({"name": "sidecar", "image": "floating"}));
    let config = json!({"policies": [echo_policy("injects", sidecar, json!({"rules": rules("", "pods")}))]});
    let theirs = Server::builder("serve").file("echo.wasm", guests::echo()).config(config).start();
    let ca = base64::Engine::encode(
        &base64::prelude::BASE64_STANDARD,
        std::fs::read(theirs.cert_dir.join("ca.crt")).unwrap(),
    );
    let configuration = json!({"metadata": {"name": "zz-injector"}, "webhooks": [{
        "name": "injector.example.com", "rules": rules("", "pods"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("{}/mutate", theirs.url), "caBundle": ca},
    }]});
    cluster.create(MUTATING.trim_end_matches("/wasmgate"), &configuration);
    wait_until("the sidecar is pinned", || {
        dry_run(&cluster, "/api/v1/namespaces/default/pods", &pod("p", "default")).1["spec"]["containers"][1]
            ["image"]
            == "pinned"
    });
}
