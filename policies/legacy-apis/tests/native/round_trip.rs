//! A stored object that goes down to any old version and up again is the same object.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

type Values = BoxedStrategy<Value>;

fn any_of<const N: usize>(values: [Value; N]) -> Values {
    prop::sample::select(values.to_vec()).boxed()
}

fn just(value: impl Into<Value>) -> Values {
    Just(value.into()).boxed()
}

fn maybe(values: Values) -> Values {
    prop_oneof![just(Value::Null), values].boxed()
}

fn list(items: Values) -> Values {
    prop::collection::vec(items, 1..3).prop_map(Value::from).boxed()
}

/// Leaves out nulls, as the API server does, and sometimes has a field from a later release.
fn map<const N: usize>(fields: [(&'static str, Values); N]) -> Values {
    let (mut keys, mut values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    keys.push("future");
    values.push(prop_oneof![4 => just(Value::Null), 1 => just(json!({"a": [1]}))].boxed());
    let present = |(_, value): &(&str, Value)| !value.is_null();
    values.prop_map(move |values| keys.iter().copied().zip(values).filter(present).collect()).boxed()
}

fn stored(api_version: &str, kind: &str, spec: Values, status: Values) -> Values {
    let annotations = any_of([
        json!({"deprecated.deployment.rollback.to": "3", "deprecated.daemonset.template.generation": "4"}),
        json!({"deprecated.deployment.rollback.to": "03"}),
        json!({"deprecated.daemonset.template.generation": "1"}),
        json!({"kubernetes.io/ingress.class": "other"}),
    ]);
    let metadata = map([
        ("uid", just("1f2e")),
        ("labels", maybe(just(json!({"team": "a"})))),
        ("annotations", maybe(annotations)),
        ("managedFields", just(json!([{"apiVersion": api_version, "fieldsV1": {"f:spec": {}}}]))),
    ]);
    let (api_version, kind) = (just(api_version), just(kind));
    map([
        ("apiVersion", api_version),
        ("kind", kind),
        ("metadata", metadata),
        ("spec", spec),
        ("status", status),
    ])
}

/// Includes what v1 refuses to create but keeps from the time of the beta versions.
fn ingress() -> Values {
    let port =
        prop_oneof![map([("number", just(80))]), map([("name", any_of([json!("web"), json!("8080")]))])];
    let service = map([("name", just("shop")), ("port", port.boxed())]);
    let resource = just(json!({"kind": "Bucket", "name": "icons"}));
    let backend = prop_oneof![map([("service", service)]), map([("resource", resource)])].boxed();
    let path = map([
        ("path", maybe(any_of([json!("/"), json!("relative")]))),
        ("pathType", any_of([json!("Prefix"), json!("ImplementationSpecific")])),
        ("backend", backend.clone()),
    ]);
    let spec = map([
        ("ingressClassName", maybe(just("nginx"))),
        ("defaultBackend", maybe(backend)),
        ("tls", maybe(just(json!([{"secretName": "certs/shop"}])))),
        ("rules", maybe(list(map([("http", maybe(map([("paths", list(path))])))])))),
    ]);
    let status = just(json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1", "ports": [{"port": 80}]}]}}));
    stored("networking.k8s.io/v1", "Ingress", spec, status)
}

fn workload(kind: &str) -> Values {
    let only = |kinds: &[&str], values| if kinds.contains(&kind) { values } else { just(Value::Null) };
    let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": 0}});
    let updates = any_of([rolling.clone(), json!({"type": "RollingUpdate"}), json!({"type": "OnDelete"})]);
    let pod = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"image": "a"}]}});
    let by_expression = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
    let spec = map([
        ("selector", any_of([json!({"matchLabels": {"app": "a"}}), by_expression])),
        ("template", just(pod)),
        ("strategy", only(&["Deployment"], any_of([rolling, json!({"type": "Recreate"})]))),
        ("progressDeadlineSeconds", only(&["Deployment"], any_of([json!(600), json!(i32::MAX)]))),
        ("revisionHistoryLimit", only(&["Deployment"], any_of([json!(0), json!(10)]))),
        ("updateStrategy", only(&["DaemonSet", "StatefulSet"], updates)),
    ]);
    stored("apps/v1", kind, spec, map([("replicas", just(1))]))
}

fn budget() -> Values {
    let term = |operator| json!({"key": "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match", "operator": operator});
    let selector = map([
        ("matchLabels", maybe(just(json!({"app": "a"})))),
        ("matchExpressions", maybe(list(any_of([term("Exists"), term("DoesNotExist")])))),
    ]);
    let spec =
        map([("selector", maybe(selector)), ("unhealthyPodEvictionPolicy", maybe(just("AlwaysAllow")))]);
    stored("policy/v1", "PodDisruptionBudget", spec, map([("currentHealthy", just(2))]))
}

fn autoscaler() -> Values {
    let metrics = |key: &'static str, types: Values| {
        let amounts = map([
            ("type", types),
            ("value", maybe(just("2k"))),
            ("averageValue", maybe(just("30"))),
            ("averageUtilization", maybe(just(70))),
        ]);
        let metric = map([("name", just("hits")), ("selector", maybe(just(json!({}))))]);
        let described = just(json!({"kind": "Service", "name": "shop"}));
        let of_resource = map([("name", just("cpu")), (key, amounts.clone())]);
        let of_metric = map([("metric", metric.clone()), (key, amounts.clone())]);
        let of_object = map([("describedObject", described), ("metric", metric), (key, amounts)]);
        let sources = [
            ("resource", of_resource.clone()),
            ("containerResource", of_resource),
            ("pods", of_metric.clone()),
            ("external", of_metric),
            ("object", of_object),
        ];
        list(prop::strategy::Union::new(sources.map(|source| map([source]))).boxed())
    };
    let types = any_of([json!("Utilization"), json!("Value"), json!("AverageValue")]);
    let behavior = just(json!({"scaleUp": {"tolerance": "50m"}}));
    let spec = map([("metrics", metrics("target", types)), ("behavior", maybe(behavior))]);
    let status = map([("currentMetrics", metrics("current", just(Value::Null)))]);
    stored("autoscaling/v2", "HorizontalPodAutoscaler", spec, status)
}

fn objects_with_their_old_versions() -> impl Strategy<Value = (Value, &'static [&'static str])> {
    const WORKLOADS: &[&str] = &["extensions/v1beta1", "apps/v1beta2", "apps/v1beta1"];
    let cron_job = stored("batch/v1", "CronJob", map([("timeZone", maybe(just("UTC")))]), map([]));
    let kinds: [(Values, &[&str], u32); 8] = [
        (ingress(), &["extensions/v1beta1", "networking.k8s.io/v1beta1"], 4),
        (workload("Deployment"), WORKLOADS, 2),
        (workload("ReplicaSet"), WORKLOADS, 1),
        (workload("DaemonSet"), &WORKLOADS[..2], 2),
        (workload("StatefulSet"), &WORKLOADS[1..], 1),
        (cron_job, &["batch/v1beta1"], 1),
        (budget(), &["policy/v1beta1"], 3),
        (autoscaler(), &["autoscaling/v2beta1", "autoscaling/v2beta2"], 6),
    ];
    let weighted = kinds.map(|(objects, versions, weight)| (weight, (objects, Just(versions))));
    prop::strategy::Union::new_weighted(weighted.into())
}

proptest! {
    #![proptest_config(Config {
        cases: 1000, rng_seed: RngSeed::Fixed(122), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn down_and_up_again_changes_nothing((stored, old_versions) in objects_with_their_old_versions()) {
        for old_version in old_versions {
            let down = convert_to(old_version, &stored);
            prop_assert!(!down.is_denied() && down.warnings.is_empty(), "{down:?}");
            prop_assert_eq!(&down.object["apiVersion"], old_version);
            prop_assert_eq!(&down.object["metadata"]["managedFields"], &stored["metadata"]["managedFields"]);
            prop_assert!(!convert_to(old_version, &down.object).changed);
            let up = convert_to(stored["apiVersion"].as_str().unwrap(), &down.object);
            prop_assert_eq!(&up.object, &stored, "by way of {}: {:?}", down.object, up.denials);
        }
    }
}
