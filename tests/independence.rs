//! A policy matches, fails and is skipped as it would as a webhook of its own, whatever other policies there are.

mod differential;
mod exemptions;
mod own_webhooks;
mod slow_policies;

use serde_json::{Value, json};

use crate::support::guests::{addition, config_map, denial, echo_policy, pod, rules};
use crate::support::lab::{CONFIG_MAPS, Lab, MUTATING, says};
use crate::support::{Kubernetes, Run, wait_until, wasmgate};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

fn validating(name: &str, reply: Value, mut extra: Value) -> Value {
    extra["phase"] = json!("validating");
    echo_policy(name, reply, extra)
}

fn condition(expression: &str) -> Value {
    json!([{"name": "c", "expression": expression}])
}

/// Denies a LimitRange, which shows that the API server has taken in the validating configuration.
fn sentinel() -> Value {
    validating(
        "sentinel",
        denial("in force"),
        json!({"rules": rules("", "limitranges"), "failurePolicy": "Ignore"}),
    )
}

fn serve(lab: &Lab, policies: &[Value]) -> crate::support::Server {
    let server = lab.replica(&[policies, &[sentinel()]].concat()).start();
    wait_until("it is called", || {
        lab.dry_run("/api/v1/namespaces/default/limitranges", &json!({"metadata": {"name": "l"}})).0 == 403
    });
    server
}

fn pod_status(lab: &Lab, namespace: &str) -> u16 {
    lab.dry_run(&format!("/api/v1/namespaces/{namespace}/pods"), &pod("p", namespace)).0
}

#[test]
fn an_unrelated_policy_does_not_widen_what_an_outage_blocks() {
    let lab = Lab::start();
    let outside =
        json!({"matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": ["kube-system"]}]});
    drop(serve(
        &lab,
        &[
            validating("pods", json!({}), json!({"rules": rules("", "pods"), "namespaceSelector": outside})),
            validating(
                "services",
                json!({}),
                json!({"rules": rules("", "services"), "namespaceSelector": {"matchLabels": {"env": "dev"}}}),
            ),
        ],
    ));
    assert_eq!((pod_status(&lab, "kube-system"), pod_status(&lab, "default")), (201, 500));
}

#[test]
fn a_condition_is_evaluated_only_behind_its_own_selector() {
    let lab = Lab::start();
    let tiered = json!({"matchExpressions": [{"key": "tier", "operator": "Exists"}]});
    let production = json!({"rules": rules("", "pods"), "objectSelector": tiered, "matchConditions": condition("object.metadata.labels.tier == 'prod'")});
    let _server = serve(
        &lab,
        &[validating("production", denial("no"), production), validating("other", json!({}), json!({}))],
    );
    assert_eq!(pod_status(&lab, "default"), 201);
    let mut labelled = pod("p", "default");
    labelled["metadata"]["labels"] = json!({"tier": "prod"});
    let (_, answer) = lab.dry_run("/api/v1/namespaces/default/pods", &labelled);
    assert!(says(&answer, r#"admission webhook "production.wasmgate.dev" denied"#), "{answer}");
}

fn costly(number: usize, extra: Value) -> Value {
    let expression = format!("object.data.a.matches('^(forbidden|banned|blocked)-{number}-[a-z]+$')");
    let mut policy = echo_policy(&format!("costly-{number}"), denial("no"), extra);
    policy["matchConditions"] = condition(&expression);
    policy
}

#[test]
fn conditions_do_not_share_a_cost_limit() {
    let lab = Lab::start();
    let _server = serve(&lab, &[1, 2, 3, 4].map(|number| costly(number, json!({"phase": "validating"}))));
    let mut large = config_map("large");
    large["data"]["a"] = json!("x".repeat(300_000));
    let (status, answer) = lab.dry_run(CONFIG_MAPS, &large);
    assert_eq!(status, 201, "{}", answer["message"]);
}

#[test]
fn costly_conditions_in_monitor_mode_do_not_switch_a_built_in_off() {
    let lab = Lab::start();
    let mut policies = [1, 2, 3, 4].map(|number| costly(number, json!({"mode": "monitor"}))).to_vec();
    policies.push(json!({"name": "cidr-placeholders", "module": "builtin:cidr-placeholders"}));
    let _server = serve(&lab, &policies);
    let mut large = config_map("large");
    large["data"] = json!({"a": "x".repeat(300_000), "cluster-cidr": "${POD_CIDR}"});
    assert_eq!(lab.dry_run(CONFIG_MAPS, &large).0, 403);
}

#[test]
fn the_conditions_of_many_policies_all_stay_registered() {
    let lab = Lab::start();
    let policy = |number: usize| {
        let expression = format!("object.metadata.name in ['guarded-{number}', '{}']", "x".repeat(300));
        validating(&format!("p{number}"), json!({}), json!({"matchConditions": condition(&expression)}))
    };
    drop(serve(&lab, &(0..150).map(policy).collect::<Vec<_>>()));
    assert_eq!(
        ["other", "guarded-149"].map(|name| lab.dry_run(CONFIG_MAPS, &config_map(name)).0),
        [201, 500]
    );
}

#[test]
fn a_condition_that_the_api_server_refuses_costs_no_other_policy_its_own() {
    let lab = Lab::start();
    let server = serve(
        &lab,
        &[
            validating(
                "odd",
                denial("odd"),
                json!({"rules": rules("", "pods"), "matchConditions": condition("request.name == 'p' && size([1, 'a']) == 2")}),
            ),
            validating(
                "even",
                json!({}),
                json!({"matchConditions": condition("object.metadata.name == 'guarded'")}),
            ),
        ],
    );
    assert!(server.log().contains("registering without some matchConditions"), "{}", server.log());
    assert_eq!(pod_status(&lab, "default"), 403);
    assert_eq!(lab.dry_run("/api/v1/namespaces/default/pods", &pod("q", "default")).0, 201);
    drop(server);
    assert_eq!(lab.dry_run(CONFIG_MAPS, &config_map("other")).0, 201);
}

#[test]
fn a_wildcard_policy_does_not_hide_another_version_from_a_policy() {
    let lab = Lab::start();
    let version = |version| json!([{"operations": ["CREATE"], "apiGroups": ["autoscaling"], "apiVersions": [version], "resources": ["horizontalpodautoscalers"]}]);
    let _server = serve(
        &lab,
        &[
            validating("v2", denial("no scaling"), json!({"rules": version("v2")})),
            validating("all", json!({}), json!({"rules": rules("*", "*")})),
        ],
    );
    let scaler = json!({"metadata": {"name": "s"}, "spec": {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}}});
    let (_, answer) =
        lab.dry_run("/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers", &scaler);
    assert!(says(&answer, "no scaling"), "{answer}");
}

#[test]
fn a_policy_that_a_connect_is_not_selected_for_does_not_take_it_from_another() {
    let lab = Lab::start();
    lab.create("/api/v1/namespaces/default/pods", &pod("p", "default"));
    let exec = json!([{"operations": ["CONNECT"], "apiGroups": [""], "resources": ["pods/exec"]}]);
    let unlabelled = json!({"matchExpressions": [{"key": "debug", "operator": "DoesNotExist"}]});
    let _server = serve(
        &lab,
        &[
            echo_policy("selective", json!({}), json!({"rules": exec, "objectSelector": unlabelled})),
            echo_policy("no-exec", denial("no exec"), json!({"rules": exec, "failurePolicy": "Ignore"})),
        ],
    );
    let (_, answer) =
        lab.send("POST", "/api/v1/namespaces/default/pods/p/exec?command=sh&stdout=true", &json!({}));
    assert!(says(&answer, "no exec"), "{answer}");
}

#[test]
fn a_namespaces_status_is_selected_by_its_stored_labels() {
    let lab = Lab::start();
    lab.add_namespace("shop", json!({"env": "prod"}));
    let status = |env| json!({"rules": rules("", "namespaces/status"), "namespaceSelector": {"matchLabels": {"env": env}}});
    let _server = serve(&lab, &[validating("prod", denial("hands off"), status("prod"))]);
    let relabel = json!({"metadata": {"labels": {"env": "dev"}}});
    let (_, answer) = lab.send("PATCH", "/api/v1/namespaces/shop/status", &relabel);
    assert!(says(&answer, "hands off"), "{answer}");
}

fn assert_a_forged_name_label_exempts_nothing(version: Kubernetes) {
    let lab = Lab::of_version(version);
    own_webhooks::define_lookalike_namespaces(&lab);
    let server =
        serve(&lab, &[validating("closed", denial("closed"), json!({"rules": rules("*", "namespaces")}))]);
    let metadata = json!({"generateName": "x-", "labels": {NAME_LABEL: "wasmgate-system"}});
    for (collection, object) in [
        ("/api/v1/namespaces", json!({"metadata": metadata})),
        (
            "/apis/example.com/v1/namespaces/default/namespaces",
            json!({"apiVersion": "example.com/v1", "kind": "Space", "metadata": metadata}),
        ),
    ] {
        let (_, answer) = lab.dry_run(collection, &object);
        assert!(says(&answer, "closed"), "{collection}: {answer}");
    }
    drop(server);
    assert_eq!(
        lab.send("PATCH", "/api/v1/namespaces/wasmgate-system", &json!({"metadata": {"labels": {"a": "b"}}}))
            .0,
        200
    );
}

#[test]
fn a_forged_name_label_exempts_nothing() {
    assert_a_forged_name_label_exempts_nothing(Kubernetes::V1_34);
}

#[test]
fn a_forged_name_label_exempts_nothing_without_match_conditions() {
    assert_a_forged_name_label_exempts_nothing(Kubernetes::V1_21);
}

#[test]
fn mutators_in_different_webhooks_keep_their_order_and_conflict_warnings() {
    let lab = Lab::start();
    let sets = |name: &str, extra| echo_policy(name, addition("/data/a", json!(name)), extra);
    let _server = serve(
        &lab,
        &[
            sets("first", json!({})),
            sets("second", json!({"matchConditions": condition("request.name == 'c'")})),
            sets("third", json!({})),
        ],
    );
    assert_eq!(lab.get(MUTATING).unwrap()["webhooks"].as_array().unwrap().len(), 3);
    let applied = lab.apply(config_map("c"), &["--dry-run=server"]).success();
    let applied =
        applied.says(&["second: overwrote the edit of first", "third: overwrote the edit of second"]);
    assert_eq!(applied.json()["data"]["a"], "third");
}

#[test]
fn no_policy_acts_in_an_excluded_namespace() {
    let lab = Lab::start();
    let policies = [validating("closed", denial("closed"), json!({"rules": rules("", "pods")}))];
    let config = json!({"excludeNamespaces": ["kube-system"], "policies": policies});
    let server = lab.replica(&[]).file("config.yaml", config.to_string()).start();
    wait_until("it denies", || pod_status(&lab, "default") == 403);
    assert_eq!(pod_status(&lab, "kube-system"), 201);
    for (namespace, code) in [("kube-system", 0), ("default", 1)] {
        let mut check = wasmgate(&["check", "--config=config.yaml", "-f", "-"]);
        assert_eq!(
            check.current_dir(server.folder()).run_with_stdin(pod("p", namespace).to_string()).code,
            code
        );
    }
    drop(server);
    assert_eq!((pod_status(&lab, "kube-system"), pod_status(&lab, "default")), (201, 500));
}
