use super::*;

pub fn on(release: &str, object: &Value) -> Verdict {
    run(Case::create(object.clone()).cluster(json!({"kubeVersion": release})))
}

fn bad_secret() -> Value {
    let spec = json!({"backend": {"serviceName": "a", "servicePort": 1}, "tls": [{"secretName": "certs/a"}]});
    object("extensions/v1beta1", "Ingress", spec)
}

#[test]
fn the_newest_version_that_the_target_serves_is_chosen() {
    let flow = |version| format!("flowcontrol.apiserver.k8s.io/{version}");
    let expectations = [
        ("Ingress", "extensions/v1beta1", "1.13", "extensions/v1beta1"),
        ("Ingress", "extensions/v1beta1", "1.18", "networking.k8s.io/v1beta1"),
        ("Ingress", "extensions/v1beta1", "v1.19.3-eks", "networking.k8s.io/v1"),
        ("Deployment", "extensions/v1beta1", "1.5", "extensions/v1beta1"),
        ("Deployment", "extensions/v1beta1", "1.6", "apps/v1beta1"),
        ("ReplicaSet", "extensions/v1beta1", "1.6", "extensions/v1beta1"),
        ("ReplicaSet", "extensions/v1beta1", "1.7", "extensions/v1beta1"),
        ("ReplicaSet", "extensions/v1beta1", "1.8", "apps/v1beta2"),
        ("ReplicaSet", "apps/v1beta1", "1.8", "apps/v1beta2"),
        ("DaemonSet", "extensions/v1beta1", "1.7", "extensions/v1beta1"),
        ("DaemonSet", "extensions/v1beta1", "1.8", "apps/v1beta2"),
        ("StatefulSet", "apps/v1beta1", "1.7", "apps/v1beta1"),
        ("CronJob", "batch/v2alpha1", "1.20", "batch/v1beta1"),
        ("Job", "extensions/v1beta1", "1.34", "batch/v1"),
        ("Role", "rbac.authorization.k8s.io/v1alpha1", "1.34", "rbac.authorization.k8s.io/v1"),
        ("ServiceCIDR", "networking.k8s.io/v1beta1", "1.34", "networking.k8s.io/v1"),
        ("SelfSubjectRulesReview", "authorization.k8s.io/v1beta1", "1.8", "authorization.k8s.io/v1"),
        ("CronJob", "batch/v1beta1", "1.20", "batch/v1beta1"),
        ("CronJob", "batch/v1beta1", "1.21", "batch/v1"),
        ("HorizontalPodAutoscaler", "autoscaling/v2beta1", "1.22", "autoscaling/v2beta2"),
        ("HorizontalPodAutoscaler", "autoscaling/v2beta1", "1.23", "autoscaling/v2"),
        ("FlowSchema", &flow("v1beta1"), "1.25", &flow("v1beta2")),
        ("FlowSchema", &flow("v1beta1"), "1.28", &flow("v1beta3")),
        ("PodSecurityPolicy", "extensions/v1beta1", "1.21", "policy/v1beta1"),
    ];
    for (kind, from, release, to) in expectations {
        let verdict = on(release, &object(from, kind, json!({"backend": {"resource": {}}})));
        assert_eq!(verdict.object["apiVersion"], to, "{kind} of {from} on {release}");
        assert_eq!(verdict.is_silent(), from == to, "{verdict:?}");
    }
}

#[test]
fn what_cannot_be_converted_is_denied_only_once_it_stops_working() {
    let policy = object("policy/v1beta1", "PodSecurityPolicy", json!({}));
    for (object, last, place) in [(policy, 24, "kind"), (bad_secret(), 21, "spec.tls[0].secretName")] {
        let served = on(&format!("1.{last}"), &object);
        assert!(!served.is_denied() && !served.changed);
        assert_eq!(served.warnings[0].path, place);
        assert!(on(&format!("1.{}", last + 1), &object).is_denied());
        assert_denied_at(&object, place);
    }
    assert_denied_at(&object("extensions/v1beta1", "PodSecurityPolicy", json!({})), "kind");
    assert_denied_at(&object("extensions/v1beta1", "ThirdPartyResource", json!({})), "kind");
}

#[test]
fn an_api_server_that_serves_the_old_version_has_only_its_ingresses_rewritten() {
    let live = |mut object: Value| {
        object["metadata"]["creationTimestamp"] = Value::Null;
        run(Case::create(object).request("options", json!({"kind": "CreateOptions"})))
    };
    assert!(live(object("batch/v1beta1", "CronJob", json!({}))).is_silent());
    assert!(live(object("extensions/v1beta1", "Ingress", json!({"backend": {"resource": {}}}))).changed);
    let verdict = live(bad_secret());
    assert!(!verdict.is_denied() && verdict.warnings.len() == 1);
}

#[test]
fn a_new_body_goes_back_to_the_old_one_where_there_is_no_v1() {
    let spec = json!({"defaultBackend": {"service": {"name": "a", "port": {"number": 1}}}});
    let verdict = on("1.18", &object("networking.k8s.io/v1beta1", "Ingress", spec));
    assert_eq!(verdict.object["spec"], json!({"backend": {"serviceName": "a", "servicePort": 1}}));
}

#[test]
fn convert_to_must_name_a_version_that_the_kind_can_reach() {
    let cron_job = object("batch/v1", "CronJob", json!({}));
    let misspelt = Case::create(cron_job.clone()).settings(json!({"convertTo": "batch/v7"}));
    assert!(misspelt.run_with_settings(legacy_apis::evaluate).failure.unwrap().starts_with("convertTo: "));
    assert!(convert_to("apps/v1", &cron_job).is_denied());
    assert!(convert_to("batch/v1", &cron_job).is_silent());
    assert!(convert_to("networking.k8s.io/v1", &bad_secret()).is_denied());
}
