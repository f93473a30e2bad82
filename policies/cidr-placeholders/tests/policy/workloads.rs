//! The opt-out, and objects that controllers make from templates.

use wasmgate_sdk::{Value, json};

use crate::support::*;

fn faulty_pod() -> Value {
    pod(json!({"env": [{"name": "POD_CIDR", "value": "${X}"}]}))
}

fn workload(kind: &str) -> Value {
    resource("apps/v1", kind, json!({"template": {"spec": faulty_pod()["spec"]}}))
}

fn opt_out(value: &str) -> Value {
    json!({"annotations": {"wasmgate.dev/allow-cidr-placeholders": value}})
}

#[test]
fn the_annotation_opts_an_object_out() {
    for mut object in [faulty_pod(), workload("Deployment"), config_map("pod-cidr", "${X}")] {
        object["metadata"] = opt_out("true");
        assert_silent(&object);
        object["metadata"] = opt_out("false");
        assert_denied(&object, "wasmgate.dev/allow-cidr-placeholders", "${X}");
    }
}

#[test]
fn the_annotation_on_a_template_covers_that_template_alone() {
    let mut deployment = workload("Deployment");
    deployment["spec"]["template"]["metadata"] = opt_out("true");
    assert_silent(&deployment);
    assert_silent(&resource("batch/v1", "CronJob", json!({"jobTemplate": {"spec": deployment["spec"]}})));
    deployment["metadata"]["annotations"] = json!({"example.com/cidr": "$Y"});
    assert_denied(&deployment, "cidr", "$Y");
}

#[test]
fn what_a_controller_makes_from_a_stored_template_is_never_refused() {
    for mut object in [faulty_pod(), workload("ReplicaSet"), workload("Job")] {
        object["metadata"]["ownerReferences"] = json!([{"name": "parent"}]);
        assert_denied(&object, "POD_CIDR", "${X}");
        object["metadata"]["ownerReferences"][0]["controller"] = json!(true);
        assert_warned(&object, "template", "${X}");
    }
    let mut clone = custom(json!({"cidr": "${X}"}));
    clone["metadata"]["annotations"] = json!({"cluster.x-k8s.io/cloned-from-name": "workers"});
    assert_warned(&clone, "template", "${X}");
}

#[test]
fn an_operators_deployment_is_still_refused() {
    let mut deployment = workload("Deployment");
    deployment["metadata"]["ownerReferences"] = json!([{"name": "parent", "controller": true}]);
    assert_denied(&deployment, "POD_CIDR", "${X}");
}
