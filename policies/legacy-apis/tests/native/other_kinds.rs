use super::*;

#[test]
fn a_webhook_keeps_its_lenient_defaults() {
    let with = |webhooks| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": "MutatingWebhookConfiguration",
            "webhooks": webhooks})
    };
    let webhook = json!({"name": "a", "sideEffects": "None"});
    let expected = json!([{"name": "a", "sideEffects": "None", "failurePolicy": "Ignore", "matchPolicy": "Exact",
        "timeoutSeconds": 30, "admissionReviewVersions": ["v1beta1"]}]);
    assert_eq!(converted(&with(json!([webhook])))["webhooks"], expected);
    assert_denied_at(&with(json!([webhook, webhook])), "webhooks[1].name");
    assert_denied_at(&with(json!([{"name": "a", "sideEffects": "Some"}])), "webhooks[0].sideEffects");
}

#[test]
fn a_signing_request_needs_its_signer() {
    let with = |spec| object("certificates.k8s.io/v1beta1", "CertificateSigningRequest", spec);
    let usages = |usages| {
        converted(&with(json!({"signerName": "a.io/b", "usages": usages})))["spec"]["usages"].clone()
    };
    assert_eq!(usages(Value::Null), json!(["digital signature", "key encipherment"]));
    assert_eq!(usages(json!(["any", "any"])), json!(["any"]));
    assert_denied_at(&with(json!({})), "spec.signerName");
    assert_denied_at(&with(json!({"signerName": "a.io/b", "usages": ["all"]})), "spec.usages[0]");
}

#[test]
fn topology_becomes_a_node_name_and_a_zone() {
    let topology = json!({"kubernetes.io/hostname": "n", "topology.kubernetes.io/zone": "z"});
    let slice = json!({"apiVersion": "discovery.k8s.io/v1beta1", "kind": "EndpointSlice",
        "endpoints": [{"topology": topology}, {"topology": {"rack": "7"}}]});
    let expected = json!([{"nodeName": "n", "zone": "z"}, {"deprecatedTopology": {"rack": "7"}}]);
    assert_eq!(converted(&slice)["endpoints"], expected);
    assert_eq!(upgrade(&slice).warnings[0].path, "endpoints[1].topology");
}

#[test]
fn an_event_that_v1_forbids_is_denied() {
    let event = json!({"apiVersion": "events.k8s.io/v1beta1", "kind": "Event", "eventTime": "t", "action": "a",
        "reason": "r", "reportingController": "c", "reportingInstance": "i", "type": "Normal"});
    for (key, value) in [("action", json!("")), ("type", json!("Info")), ("deprecatedCount", json!(2))] {
        let mut event = event.clone();
        event[key] = value;
        assert_denied_at(&event, key);
    }
}

#[test]
fn zero_shares_keep_their_meaning() {
    let level = |version, limited| {
        let api_version = format!("flowcontrol.apiserver.k8s.io/{version}");
        object(&api_version, "PriorityLevelConfiguration", json!({"limited": limited}))
    };
    let shares = |count| level("v1", json!({"nominalConcurrencyShares": count}));
    assert_eq!(converted(&level("v1beta1", json!({"assuredConcurrencyShares": 5}))), shares(5));
    assert_eq!(converted(&level("v1beta2", json!({"assuredConcurrencyShares": 0}))), shares(30));
    let mut zero = level("v1beta3", json!({"nominalConcurrencyShares": 0}));
    assert_eq!(converted(&zero), shares(30));
    zero["metadata"]["annotations"] =
        json!({"flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares": ""});
    assert_eq!(converted(&zero), shares(0));
}

#[test]
fn an_access_review_keeps_its_groups() {
    let review = object("authorization.k8s.io/v1beta1", "SubjectAccessReview", json!({"group": ["devs"]}));
    assert_eq!(converted(&review)["spec"], json!({"groups": ["devs"]}));
}

#[test]
fn an_exported_autoscaler_keeps_its_behavior() {
    let mut autoscaler = object("autoscaling/v2beta1", "HorizontalPodAutoscaler", json!({}));
    let text = r#"{"ScaleUp":null,"ScaleDown":{"Policies":[{"Type":"Pods","Value":1}]}}"#;
    autoscaler["metadata"]["annotations"] = json!({"autoscaling.alpha.kubernetes.io/behavior": text});
    let spec = json!({"behavior": {"scaleDown": {"policies": [{"type": "Pods", "value": 1}]}}});
    assert_eq!(converted(&autoscaler), object("autoscaling/v2", "HorizontalPodAutoscaler", spec));
}

#[test]
fn going_down_gives_the_old_body() {
    let has_no_defaults = |case: &Value| {
        ["hpa-v2beta1-all-metric-kinds", "pdb-empty-selector"].iter().any(|name| case["name"] == *name)
    };
    let cases: Vec<_> = shared_cases().into_iter().filter(has_no_defaults).collect();
    assert_eq!(cases.len(), 2);
    for old in cases.iter().map(|case| &case["object"]) {
        assert_eq!(convert_to(old["apiVersion"].as_str().unwrap(), &converted(old)).object, *old);
    }
}
