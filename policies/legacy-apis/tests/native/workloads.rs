use super::*;

fn template() -> Value {
    json!({"metadata": {"labels": {"app": "shop"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}})
}

#[test]
fn exactly_the_defaults_that_differ_are_written_out() {
    let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
    let unlimited = json!({
        "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}},
        "revisionHistoryLimit": i32::MAX, "progressDeadlineSeconds": i32::MAX,
    });
    let expectations = [
        ("extensions/v1beta1", "Deployment", unlimited),
        ("apps/v1beta1", "Deployment", json!({"revisionHistoryLimit": 2})),
        ("extensions/v1beta1", "DaemonSet", on_delete.clone()),
        ("apps/v1beta1", "StatefulSet", on_delete),
        ("extensions/v1beta1", "ReplicaSet", json!({})),
    ];
    for (api_version, kind, mut spec) in expectations {
        let result = converted(&object(api_version, kind, json!({"template": template()})));
        spec["template"] = template();
        spec["selector"] = json!({"matchLabels": {"app": "shop"}});
        assert_eq!(result["spec"], spec, "{kind} of {api_version}");
        assert_eq!(result["metadata"]["labels"], json!({"app": "shop"}));
    }
}

#[test]
fn stated_values_win() {
    let with_strategy = |strategy| {
        let spec = json!({"template": template(), "strategy": strategy, "revisionHistoryLimit": 0});
        converted(&object("extensions/v1beta1", "Deployment", spec))["spec"].clone()
    };
    assert_eq!(with_strategy(json!({"type": "Recreate"}))["strategy"], json!({"type": "Recreate"}));
    let spec = with_strategy(json!({"rollingUpdate": {"maxUnavailable": 0}}));
    assert_eq!(spec["strategy"]["rollingUpdate"], json!({"maxUnavailable": 0, "maxSurge": 1}));
    assert_eq!(spec["revisionHistoryLimit"], 0);
}

#[test]
fn a_selector_that_cannot_work_is_denied() {
    let unlabelled = json!({"template": {"spec": template()["spec"]}});
    assert_denied_at(&object("extensions/v1beta1", "Deployment", unlabelled), "spec.selector");
    let stray = json!({"selector": {"matchLabels": {"app": "other"}}, "template": template()});
    assert_denied_at(&object("apps/v1beta1", "Deployment", stray), "spec.selector.matchLabels.app");
}

#[test]
fn a_partial_apply_gains_no_fields() {
    let parts = [
        json!({"replicas": 3}),
        json!({"template": {"metadata": template()["metadata"]}}),
        json!({"template": {"spec": template()["spec"]}}),
    ];
    for spec in parts {
        let verdict = convert_to("apps/v1", &object("extensions/v1beta1", "Deployment", spec.clone()));
        assert_eq!(verdict.object, object("apps/v1", "Deployment", spec));
    }
    let port = object("extensions/v1beta1", "Ingress", json!({"backend": {"servicePort": 81}}));
    assert_eq!(
        convert_to("networking.k8s.io/v1", &port).object["spec"],
        json!({"defaultBackend": {"service": {"port": {"number": 81}}}})
    );
}
