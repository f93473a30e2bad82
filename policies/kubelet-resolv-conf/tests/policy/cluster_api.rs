use node_resolvers::SYSTEMD_FILE;
use wasmgate_sdk::testing::{Case, Verdict};
use wasmgate_sdk::{Value, json};

use crate::samples::outcome;
use crate::{STUB, evaluate, on};

fn object(kind: &str, version: &str, config: Value) -> Value {
    let (group, spec) = match kind {
        "KubeadmConfig" => ("bootstrap", config),
        "KubeadmConfigTemplate" => ("bootstrap", json!({"template": {"spec": config}})),
        "KubeadmControlPlane" => ("controlplane", json!({"kubeadmConfigSpec": config})),
        _ => ("controlplane", json!({"template": {"spec": {"kubeadmConfigSpec": config}}})),
    };
    json!({"apiVersion": format!("{group}.cluster.x-k8s.io/{version}"), "kind": kind, "spec": spec})
}

fn sections(names: &[&str], arguments: &Value) -> Value {
    let section = json!({"nodeRegistration": {"kubeletExtraArgs": arguments}});
    names.iter().map(|name| (format!("{name}Configuration"), section.clone())).collect()
}

fn joining(arguments: Value) -> Value {
    object("KubeadmConfig", "v1beta2", sections(&["join"], &arguments))
}

fn with_path(case: Case) -> Verdict {
    evaluate(case.settings(json!({"path": "/good"})))
}

#[test]
fn each_kind_gets_the_flag_in_the_shape_of_its_version() {
    let (map, list) = (json!({"resolv-conf": "/good"}), json!([{"name": "resolv-conf", "value": "/good"}]));
    for (kind, before, after) in [
        ("KubeadmConfig", &[][..], &["join"][..]),
        ("KubeadmConfig", &["init"], &["init"]),
        ("KubeadmConfigTemplate", &[], &["join"]),
        ("KubeadmControlPlane", &["init"], &["init", "join"]),
        ("KubeadmControlPlaneTemplate", &[], &["init", "join"]),
    ] {
        for (version, arguments) in [("v1beta1", &map), ("v1beta2", &list)] {
            let verdict = with_path(Case::create(object(kind, version, sections(before, &Value::Null))));
            assert_eq!(verdict.object, object(kind, version, sections(after, arguments)));
            assert!(with_path(Case::create(verdict.object)).is_silent());
        }
    }
}

#[test]
fn a_stub_is_repaired_without_a_second_entry() {
    let flag = |path| joining(json!([{"name": "resolv-conf", "value": path}]));
    assert_eq!(evaluate(Case::create(flag(STUB))).object, flag(SYSTEMD_FILE));
    assert!(with_path(Case::create(flag("/own"))).is_silent());
    assert_eq!(outcome(&with_path(Case::create(flag("")))), "warned");
}

#[test]
fn local_nodes_never_remove_a_path_and_add_one_only_when_trusted() {
    let systemd = joining(json!([{"name": "resolv-conf", "value": SYSTEMD_FILE}]));
    assert!(evaluate(on(&["Rocky Linux 9.4"], Case::create(systemd))).is_silent());
    let nodes = json!({"nodes": [{"annotations": {"wasmgate.dev/resolv-conf": "/local"}}]});
    assert!(evaluate(Case::create(joining(json!([]))).cluster(nodes)).is_silent());
}

#[test]
fn an_update_never_changes_what_is_stored() {
    for kind in
        ["KubeadmConfig", "KubeadmConfigTemplate", "KubeadmControlPlane", "KubeadmControlPlaneTemplate"]
    {
        for (arguments, expected) in [(json!({}), "unchanged"), (json!({"resolv-conf": STUB}), "warned")] {
            let manifest = object(kind, "v1beta1", sections(&["init", "join"], &arguments));
            assert_eq!(outcome(&with_path(Case::update(manifest.clone(), manifest.clone()))), expected);
            let stored = with_path(Case::create(manifest.clone())).object;
            assert_eq!(with_path(Case::update(stored.clone(), manifest)).object, stored);
        }
    }
}

#[test]
fn control_plane_machines_windows_pools_and_malformed_objects_are_left_alone() {
    let mut owned = joining(json!([]));
    owned["metadata"] = json!({"ownerReferences": [{"kind": "KubeadmControlPlane"}]});
    let windows =
        json!({"joinConfiguration": {"nodeRegistration": {"criSocket": "npipe:////./pipe/containerd"}}});
    for other in [
        owned,
        object("KubeadmConfigTemplate", "v1beta1", windows),
        object("KubeadmControlPlane", "v1beta1", json!("text")),
        joining(json!(1)),
    ] {
        assert!(with_path(Case::create(other.clone())).is_silent(), "{other}");
    }
}
