use serde_json::{Value, json};
use wasmgate_schema::without;

use crate::{catalog_of, paths, pod, swagger, unknown};

/// The spec after every removal, and the effects.
#[track_caller]
fn dropped(spec: Value) -> (Value, Vec<&'static str>) {
    let (catalog, pod) = (catalog_of(swagger()), pod(spec));
    let removals: Vec<_> =
        unknown(&catalog, &pod).into_iter().map(|field| field.removal.expect("it can be dropped")).collect();
    let rest = without(&pod, removals.iter());
    assert_eq!(paths(&catalog, &rest), [""; 0]);
    (rest["spec"].clone(), removals.iter().filter_map(|removal| removal.effect).collect())
}

#[test]
fn a_newer_field_goes_alone() {
    let spec = json!({"hostUsers": false, "hostPID": true, "securityContext": {"appArmorProfile": {}}});
    assert_eq!(dropped(spec), (json!({"hostPID": true, "securityContext": {}}), vec![]));
    let probe = |probe| json!({"containers": [{"name": "a", "livenessProbe": probe}]});
    assert_eq!(dropped(probe(json!({"exec": {}, "grace": 1}))), (probe(json!({"exec": {}})), vec![]));
}

#[test]
fn a_parent_that_needs_the_field_goes_with_it() {
    let from_file = json!({"name": "x", "valueFrom": {"fileKeyRef": {}, "other": {}}});
    let probe = json!({"grpc": {"port": 1}, "periodSeconds": 5, "newer": 1});
    let (spec, effects) = dropped(json!({
        "containers": [{"name": "a", "livenessProbe": probe, "env": [from_file, {"name": "kept"}, from_file]}],
        "volumes": [{"name": "a", "projected": {"sources": [{"podCertificate": {}}, {"secret": {}}]}}],
    }));
    let volume = json!({"name": "a", "projected": {"sources": [{"secret": {}}]}});
    assert_eq!(spec, json!({"containers": [{"name": "a", "env": [{"name": "kept"}]}], "volumes": [volume]}));
    assert_eq!(effects.len(), 6);
}

#[test]
fn a_change_of_meaning_is_named() {
    let sidecar = json!({"initContainers": [{"name": "a", "restartPolicy": "Always"}]});
    assert!(dropped(sidecar).1[0].contains("no longer a sidecar"));
    assert_eq!(
        dropped(json!({"volumes": [{"name": "a", "image": {}}]})).1,
        ["the volume is now an emptyDir"]
    );
}

#[test]
fn a_slip_or_a_needed_field_stays() {
    let set = |spec| json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec});
    for (object, reason) in [
        (pod(json!({"securityContxt": {}})), "looks like a slip"),
        (pod(json!({"securityContext": {}, "runAsUser": 1})), "looks like a slip"),
        (
            pod(json!({"containers": [{"title": "a"}]})),
            "spec.containers[0] would still lack its required field name",
        ),
        (json!({"apiVersion": "v1", "kind": "Pod", "sops": {}}), "cannot be decrypted"),
        (set(json!({"selector": {"app": "shop"}})), "an empty spec.selector"),
        (set(json!({"metrics": [{"newer": 1}]})), "an empty spec.metrics[0]"),
        (set(json!({"metrics": [{"type": "Newer", "newer": {}}]})), "spec.metrics[0].type asks for it"),
    ] {
        let refusal =
            unknown(&catalog_of(swagger()), &object).remove(0).removal.expect_err(reason).to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}
