use super::*;

fn as_patch(object: &Value) -> Verdict {
    run(Case::create(object.clone()).request("options", json!({"patch": true})))
}

#[test]
fn a_patch_gains_no_defaults_and_need_not_be_whole() {
    let containers = json!({"template": {"spec": {"containers": [{"name": "a", "image": "a:2"}]}}});
    let mut webhooks =
        object("admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration", json!({}));
    webhooks["webhooks"] = json!([{"name": "a"}]);
    for (mut patch, api_version) in [
        (object("extensions/v1beta1", "Deployment", containers), "apps/v1"),
        (object("extensions/v1beta1", "Ingress", json!({"tls": []})), "networking.k8s.io/v1"),
        (webhooks, "admissionregistration.k8s.io/v1"),
        (
            object("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", json!({})),
            "apiextensions.k8s.io/v1",
        ),
    ] {
        let verdict = as_patch(&patch);
        patch["apiVersion"] = api_version.into();
        assert_eq!(verdict.object, patch);
        assert!(!verdict.is_denied() && verdict.warnings.is_empty(), "{verdict:?}");
    }
}

#[test]
fn a_patchs_made_up_type_is_no_fault() {
    assert!(as_patch(&object("v1", "Deployment", json!({}))).is_silent());
}
