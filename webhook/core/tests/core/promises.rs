use serde_json::{Value, json};
use wasmgate_core::{Path, Reply, Report, Step, json::to_patch};

use crate::{chain, create, deny, policy, replace_with, update};

fn pod(images: &[&str]) -> Value {
    let containers: Vec<_> = images
        .iter()
        .enumerate()
        .map(|(n, image)| json!({"name": format!("c{n}"), "image": image}))
        .collect();
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": containers}})
}

/// Labels a Pod, hardens it and moves each image to a mirror.
fn hardens(object: &Value) -> Reply {
    let mut object = object.clone();
    object["metadata"]["labels"] = json!({"hardened": "yes"});
    object["spec"]["hostNetwork"] = json!(false);
    for container in object["spec"]["containers"].as_array_mut().unwrap() {
        container["image"] =
            json!(format!("mirror/{}", container["image"].as_str().unwrap().trim_start_matches("mirror/")));
    }
    replace_with(object)
}

#[test]
fn a_running_pod_takes_only_labels_and_the_image_being_changed() {
    let verdict =
        chain([policy("harden", json!({}), hardens)]).admit(&update(&pod(&["a", "b"]), &pod(&["a", "c"])));
    let mut expected = pod(&["a", "mirror/c"]);
    expected["metadata"]["labels"] = json!({"hardened": "yes"});
    assert_eq!(verdict.changed_object(), Some(expected));
    assert!(verdict.warnings().iter().any(|warning| warning.contains("did not change spec.hostNetwork")));
}

#[test]
fn replacing_a_pod_with_its_original_manifest_restores_what_is_stored() {
    let chain = chain([policy("harden", json!({}), hardens)]);
    let stored = chain.admit(&create(&pod(&["a"]))).changed_object().unwrap();
    assert_eq!(chain.admit(&update(&stored, &pod(&["a"]))).changed_object(), Some(stored));
}

#[test]
fn an_item_put_first_is_one_addition() {
    let prepends = policy("sidecar", json!({}), |object| {
        let mut object = object.clone();
        object["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "proxy"}));
        object["spec"]["containers"][2]["image"] = json!("z");
        replace_with(object)
    });
    assert_eq!(
        json!(to_patch(chain([prepends]).admit(&create(&pod(&["a", "b"]))).changes())),
        json!([
            {"op": "add", "path": "/spec/containers/0", "value": {"name": "proxy"}},
            {"op": "replace", "path": "/spec/containers/2/image", "value": "z"},
        ])
    );
}

fn denies_bad_images(object: &Value) -> Reply {
    let containers = object["spec"]["containers"].as_array().unwrap().iter().enumerate();
    let bad = containers.filter(|(_, container)| container["image"].as_str().unwrap().starts_with("bad"));
    let path = |index| {
        Path::from_keys(&["spec", "containers"]).join(Step::Index(index)).join(Step::Key("image".into()))
    };
    Reply {
        denials: bad.map(|(index, _)| Report::new(path(index), "use another")).collect(),
        ..Reply::default()
    }
}

#[test]
fn an_update_is_refused_only_for_a_fault_that_it_brings_in() {
    let chain = chain([policy("images", json!({"existingFaults": "warn"}), denies_bad_images)]);
    for (new, allowed) in [
        (&["bad", "good"][..], true),
        (&["good", "bad"], false),
        (&["bad", "bad"], false),
        (&["bad2"], false),
    ] {
        assert_eq!(chain.admit(&update(&pod(&["bad"]), &pod(new))).is_allowed(), allowed, "{new:?}");
    }
}

#[test]
fn removing_a_finalizer_is_no_cover_for_a_new_fault() {
    let chain = chain([policy("images", json!({}), denies_bad_images)]);
    let mut old = pod(&["bad"]);
    old["metadata"]["finalizers"] = json!(["a"]);
    assert!(chain.admit(&update(&old, &pod(&["bad"]))).findings.is_empty());
    assert!(!chain.admit(&update(&old, &pod(&["bad", "good"]))).is_allowed());
    old["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
    assert!(!chain.admit(&update(&old, &pod(&["bad", "good"]))).is_allowed());
    assert!(!chain.admit(&update(&old, &pod(&["bad", "bad2"]))).is_allowed());
    assert!(!chain.admit(&update(&pod(&["bad"]), &pod(&["bad", "good"]))).is_allowed());
}

#[test]
fn a_validating_policy_sees_the_mutated_object_and_may_not_edit() {
    let sees = policy("sees", json!({"phase": "validating"}), |object| {
        if object["spec"]["hostNetwork"] == false { Reply::default() } else { deny() }
    });
    assert!(chain([sees, policy("harden", json!({}), hardens)]).admit(&create(&pod(&["a"]))).is_allowed());
    let verdict =
        chain([policy("edits", json!({"phase": "validating"}), hardens)]).admit(&create(&pod(&["a"])));
    assert!(!verdict.is_allowed() && verdict.findings[0].message.contains("needs `phase: mutating`"));
}

#[test]
fn a_webhook_admits_what_the_cluster_needs() {
    let chain = chain([policy("all", json!({}), |_| deny())]).protecting("own");
    for (api_version, kind, namespace, allowed) in [
        ("v1", "Pod", "own", true),
        ("v1", "Event", "default", true),
        ("coordination.k8s.io/v1", "Lease", "default", true),
        ("wasmgate.dev/v1", "WasmPolicy", "", true),
        ("example.com/v1", "Event", "default", false),
        ("v1", "Pod", "default", false),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace}});
        assert_eq!(chain.admit(&create(&object)).is_allowed(), allowed, "{object}");
    }
}

#[test]
fn neither_a_failure_nor_a_ban_on_updates_keeps_a_deletion_from_finishing() {
    let mut new = pod(&["a"]);
    new["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
    let mut old = new.clone();
    old["metadata"]["finalizers"] = json!(["a"]);
    let chain = chain([
        policy("fails", json!({}), |_| replace_with(json!(1))),
        policy("bans", json!({}), |_| deny()),
    ]);
    assert!(chain.admit(&update(&old, &new)).is_allowed());
    new["spec"] = pod(&["b"])["spec"].clone();
    assert!(!chain.admit(&update(&old, &new)).is_allowed());
}

#[test]
fn many_changes_under_a_long_key_become_one() {
    let key = "k".repeat(50_000);
    let object =
        move |item: u8| json!({"apiVersion": "v1", "kind": "Thing", "spec": {&key: vec![item; 4000]}});
    let (before, after) = (object(0), object(1));
    let verdict = chain([policy("all", json!({}), move |_| replace_with(object(1)))]).admit(&create(&before));
    assert_eq!(verdict.changes().len(), 1);
    assert_eq!(verdict.changed_object(), Some(after));
}

#[test]
fn every_policy_is_heard_when_the_warnings_do_not_all_fit() {
    let adds = |number| {
        policy(&format!("p{number}"), json!({}), move |object| {
            let mut object = object.clone();
            (0..20).for_each(|key| object[format!("added-by-{number}-{key}")] = json!("x".repeat(100)));
            replace_with(object)
        })
    };
    let warnings = chain((0..10).map(adds)).admit(&create(&pod(&["a"]))).warnings();
    assert!(warnings.concat().len() < 4096 && warnings.last().unwrap().contains("more from"));
    assert!(
        (0..10)
            .all(|number| warnings.iter().any(|warning| warning.starts_with(&format!("p{number}: changed"))))
    );
}
