use super::targets::on;
use super::*;

#[test]
fn a_version_that_the_target_does_not_serve_is_denied_with_what_to_write() {
    for (api_version, kind, release, advice) in [
        ("batch/v1", "CronJob", "1.20", "came in 1.21; write it for batch/v1beta1"),
        ("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "1.24", "came in 1.26"),
        ("authorization.k8s.io/v1beta1", "SelfSubjectRulesReview", "1.7", "came in 1.8"),
        ("apps/v1beta1", "DaemonSet", "1.34", "write it for apps/v1"),
        ("extensions/v1", "Ingress", "1.34", "write it for networking.k8s.io/v1"),
        ("v1", "Deployment", "1.99", "write it for apps/v1"),
        ("core/v1", "Pod", "1.34", "write it for v1"),
        ("v1beta3", "Pod", "1.99", "write it for v1"),
        ("apps/v2", "Deployment", "1.34", "write it for apps/v1"),
        ("extensions/v1beta1", "HorizontalPodAutoscaler", "1.34", "1.6 removed this version"),
        ("settings.k8s.io/v1alpha1", "PodPreset", "1.34", "1.20 removed this kind"),
        ("resource.k8s.io/v1alpha2", "ResourceClaim", "1.34", "1.31 removed this version"),
        ("coordination.k8s.io/v1alpha1", "LeaseCandidate", "1.34", "1.32 removed this version"),
    ] {
        let verdict = on(release, &object(api_version, kind, json!({})));
        assert!(matches!(&verdict.denials[..], [it] if it.message.contains(advice)), "{kind}: {verdict:?}");
    }
}

#[test]
fn a_version_that_a_cluster_may_serve_gets_only_a_warning() {
    for (api_version, kind, release) in [
        ("admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicy", "1.29"),
        ("resource.k8s.io/v1beta1", "ResourceClaim", "1.34"),
        ("apps/v2", "Deployment", "1.99"),
    ] {
        let verdict = on(release, &object(api_version, kind, json!({})));
        assert!(!verdict.is_denied() && !verdict.changed && verdict.warnings.len() == 1, "{verdict:?}");
    }
}

#[test]
fn served_versions_and_other_groups_pass_in_silence() {
    for (api_version, kind) in [
        ("autoscaling/v1", "HorizontalPodAutoscaler"),
        ("v1", "Event"),
        ("v1", "Config"),
        ("audit.k8s.io/v1", "Event"),
        ("serving.knative.dev/v1", "Service"),
        ("policy/v1beta1", "Eviction"),
    ] {
        assert!(upgrade(&object(api_version, kind, json!({}))).is_silent(), "{api_version} {kind}");
    }
}

#[test]
fn what_an_api_server_sends_is_served_whatever_the_stated_release() {
    let case = Case::create(object("networking.k8s.io/v1", "Ingress", json!({})));
    let case =
        case.cluster(json!({"kubeVersion": "1.18"})).request("options", json!({"kind": "CreateOptions"}));
    assert!(run(case).is_silent());
}

#[test]
fn an_old_jobs_own_selector_stays_its_own() {
    let job = |spec| converted(&object("extensions/v1beta1", "Job", spec))["spec"].take();
    let selector = json!({"matchLabels": {"a": "b"}});
    assert_eq!(job(json!({"selector": selector})), json!({"manualSelector": true, "selector": selector}));
    assert_eq!(job(json!({"autoSelector": true, "completions": 1})), json!({"completions": 1}));
}

#[test]
fn alpha_subjects_name_the_same_users() {
    let mut binding = object("rbac.authorization.k8s.io/v1alpha1", "RoleBinding", json!({}));
    binding["subjects"] =
        json!([{"apiVersion": "v1", "kind": "ServiceAccount", "name": "a"}, {"kind": "User", "name": "*"}]);
    let expected =
        json!([{"kind": "ServiceAccount", "name": "a"}, {"kind": "Group", "name": "system:authenticated"}]);
    assert_eq!(converted(&binding)["subjects"], expected);
}

#[test]
fn idle_metadata_is_dropped_once_the_target_lacks_it() {
    for api_version in ["batch/v1", "extensions/v1beta1"] {
        let mut job = object(api_version, "Job", json!({"template": {"metadata": {"clusterName": ""}}}));
        job["metadata"]["initializers"] = json!({"pending": []});
        assert_eq!(converted(&job), object("batch/v1", "Job", json!({"template": {"metadata": {}}})));
        assert_eq!(on("1.15", &job).object["metadata"], job["metadata"]);
    }
}

#[test]
fn a_removed_field_that_had_an_effect_is_named_and_kept() {
    let service = object("v1", "Service", json!({"topologyKeys": ["*"]}));
    let verdict = upgrade(&service);
    assert!(!verdict.changed && !verdict.is_denied());
    assert_eq!(verdict.warnings[0].path, "spec.topologyKeys");
    assert!(on("1.21", &service).is_silent());
}
