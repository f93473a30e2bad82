use std::sync::Arc;

use serde_json::{Value, json};
use wasmgate_core::{Chain, ClusterFacts, Inventory, Outcome, Review};

use crate::{create, deny, policy, update};

fn object(kind: &str, namespace: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "shop", "namespace": namespace, "labels": labels}, "n": 3})
}

fn outcome(description: Value, review: &Review) -> Option<Outcome> {
    let chain = Chain::new(
        vec![policy("p", description, |_| deny())],
        ClusterFacts::default(),
        Inventory::of_files(),
    );
    chain.add_manifest(&object("Namespace", "", json!({"tier": "gold"})), "default");
    chain.admit(review).runs.first().map(|run| run.outcome)
}

#[test]
fn rules_mean_what_they_mean_in_kubernetes() {
    let pod = create(&object("Pod", "shop", json!({})));
    let mut status = pod.document().root().to_value();
    status["request"]["subResource"] = json!("status");
    let status = Review::parse(status.to_string()).unwrap();
    let namespace = create(&object("Namespace", "", json!({})));
    for (resource, scope, expected) in [
        ("*", "*", [true, false, true]),
        ("*/*", "*", [true, true, true]),
        ("*/status", "*", [false, true, false]),
        ("pods/*", "*", [true, true, false]),
        ("*", "Cluster", [false, false, true]),
        ("*", "Namespaced", [true, false, false]),
    ] {
        let rules = json!({"rules": [{"operations": ["CREATE"], "apiGroups": [""], "resources": [resource], "scope": scope}]});
        let matched = [&pod, &status, &namespace].map(|review| outcome(rules.clone(), review).is_some());
        assert_eq!(matched, expected, "{resource} {scope}");
    }
}

#[test]
fn selectors_look_at_the_namespace_and_at_both_objects() {
    let gold = json!({"matchLabels": {"tier": "gold"}});
    let (plain, labelled) =
        (object("Pod", "other", json!({})), object("Pod", "other", json!({"tier": "gold"})));
    let by_name = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["other"]}]});
    for (key, selector, review, expected) in [
        ("namespaceSelector", &gold, create(&object("Pod", "shop", json!({}))), true),
        ("namespaceSelector", &gold, create(&labelled), false),
        ("namespaceSelector", &gold, create(&object("Node", "", json!({}))), true),
        ("namespaceSelector", &gold, create(&object("Namespace", "", json!({}))), false),
        ("namespaceSelector", &by_name, create(&plain), true),
        ("objectSelector", &gold, create(&plain), false),
        ("objectSelector", &gold, update(&labelled, &plain), true),
    ] {
        assert_eq!(
            outcome(json!({key: selector}), &review).is_some(),
            expected,
            "{key} {}",
            review.request()
        );
    }
}

#[test]
fn a_condition_that_errs_is_a_failure_unless_another_is_false() {
    let review = create(&object("Pod", "shop", json!({"app": "Web"})));
    for (expressions, expected) in [
        (
            &["object.n > 2 && oldObject == null", "'system:authenticated' in request.userInfo.groups"][..],
            Some(Outcome::Denied),
        ),
        (
            &["object.metadata.labels.exists(key, object.metadata.labels[key].lowerAscii().matches('^w'))"],
            Some(Outcome::Denied),
        ),
        (&["object.?spec.hostNetwork.orValue(false)"], None),
        (&["object.spec.hostNetwork"], Some(Outcome::Failed)),
        (&["object.spec.hostNetwork", "has(object.spec)"], None),
    ] {
        let conditions: Vec<_> =
            expressions.iter().map(|expression| json!({"name": "c", "expression": expression})).collect();
        assert_eq!(outcome(json!({"matchConditions": conditions}), &review), expected, "{expressions:?}");
    }
}

#[test]
fn a_namespace_that_the_watch_has_not_delivered_is_no_silent_miss() {
    let inventory = Arc::new(Inventory::default());
    inventory.start_watching();
    let selective = policy("p", json!({"namespaceSelector": {"matchLabels": {"tier": "gold"}}}), |_| deny());
    let chain = Chain::new(vec![selective], ClusterFacts::default(), inventory);
    let review = create(&object("Pod", "shop", json!({})));
    assert_eq!(chain.admit(&review).runs[0].outcome, Outcome::Failed);
}

#[test]
fn a_condition_sees_all_that_it_can_reach() {
    let mut pod = object("Pod", "shop", json!({"app": "web", "example.com/tier": "gold"}));
    pod["metadata"]["managedFields"] = json!([{"manager": "helm"}]);
    pod["spec"] = json!({"key": "app", "none": null, "names": ["a"], "nested": {"inner": {"deep": 1}}});
    for expression in [
        "size(object.metadata) == 4 && object.metadata.managedFields[0].manager == 'helm'",
        "object.metadata.labels['example.com/tier'] == 'gold' && !('tier' in object.metadata.labels)",
        "'app' in object.metadata.labels && 'a' in object.spec.names",
        "object.metadata.labels[object.spec.key] == 'web' && object.spec.key in object.metadata.labels",
        "has(object.spec.nested) && !has(object.spec.nested.deep) && object.spec.nested != null",
        "has(object.spec.nested) && object.spec.nested == {'inner': {'deep': 1}}",
        "object.spec.none == null && object.spec.nested != {}",
        "object.?spec.?nested.orValue({}).inner.deep == 1 && object[?'spec'].key.hasValue()",
        "[object.spec][0].nested.inner.deep == 1 && (true ? object.metadata : {}).name == 'shop'",
        "[object.spec].all(object, object.key == 'app') && object.kind == 'Pod'",
        "request.kind.kind == 'Pod' && !has(request.object) && size(request) > 5",
    ] {
        let conditions = json!({"matchConditions": [{"name": "c", "expression": expression}]});
        assert_eq!(outcome(conditions, &create(&pod)), Some(Outcome::Denied), "{expression}");
    }
}

#[test]
fn policies_run_in_order_whether_they_name_the_resource_or_not() {
    let taking = |(name, resources): (&str, &[&str])| {
        let rules = json!({"rules": [{"operations": ["*"], "apiGroups": ["*"], "resources": resources}]});
        policy(name, rules, |_| deny())
    };
    let chain = crate::chain(
        [("a", &["pods/*", "pods"][..]), ("b", &["*"]), ("c", &["services"]), ("d", &["nodes", "pods"])]
            .map(taking),
    );
    for (kind, expected) in [("Pod", "abd"), ("Service", "bc"), ("ConfigMap", "b")] {
        let verdict = chain.admit(&create(&object(kind, "shop", json!({}))));
        assert_eq!(verdict.runs.iter().map(|run| &*run.policy).collect::<String>(), expected);
    }
}

#[test]
fn a_selector_sees_the_label_that_an_earlier_policy_added() {
    let add =
        policy("add", json!({}), |_| crate::replace_with(object("Pod", "shop", json!({"tier": "gold"}))));
    let gold = policy("gold", json!({"objectSelector": {"matchLabels": {"tier": "gold"}}}), |_| deny());
    assert!(!crate::chain([add, gold]).admit(&create(&object("Pod", "shop", Value::Null))).is_allowed());
}

#[test]
fn a_comparison_that_is_settled_without_an_evaluation_gives_the_evaluations_answer() {
    let mut pod = object("Pod", "shop", json!({"app": "web", "a/b": "q\"uote"}));
    pod["spec"] = json!({"list": ["web"], "none": null});
    let review = create(&pod);
    let fields = [
        "object.metadata.labels.app",
        "object.metadata.labels['a/b']",
        "object.metadata.labels.absent",
        "object.n",
        "object.spec.list",
        "object.spec.list[0]",
        "object.spec.none",
        "oldObject.kind",
        "request.namespace",
    ];
    let tests = [
        "== 'web'",
        "== 'q\"uote'",
        "== '3'",
        "!= 'x'",
        "in ['x', 'shop']",
        "in ['x', object.metadata.labels.app]",
        "in []",
    ];
    let mut outcomes = std::collections::HashSet::new();
    for (field, test) in fields.iter().flat_map(|field| tests.map(|test| (field, test))) {
        for rest in ["", " && object.missing", " && true", " || true", " ? false : true"] {
            let of = |expression: String| {
                outcome(json!({"matchConditions": [{"name": "c", "expression": expression}]}), &review)
            };
            let expression = format!("{field} {test}{rest}");
            let evaluated = of(format!("[{expression}][0]"));
            assert_eq!(of(expression.clone()), evaluated, "{expression}");
            outcomes.insert(evaluated);
        }
    }
    assert_eq!(outcomes.len(), 3);
}
