use serde_json::json;
use wasmgate_schema::{Catalog, Lookup, impossible_kind, is_only_a_file};

use crate::{as_v3, catalog_of, crd, pod, swagger};

fn answer(catalog: &Catalog, api_version: &str, kind: &str) -> String {
    match catalog.find(api_version, kind) {
        Lookup::Found(_) => "found".to_owned(),
        Lookup::Unserved(unserved) => format!("{}: {}", unserved.key, unserved.hint.unwrap_or_default()),
        Lookup::NotCovered => "not covered".to_owned(),
    }
}

#[test]
fn a_document_speaks_only_for_what_it_covers() {
    let (v2, v3) = (catalog_of(swagger()), catalog_of(as_v3(&swagger())));
    assert_eq!((v2.release(), v3.release()), (Some("v1.21.2"), None));
    for (api_version, kind, in_v2, in_v3) in [
        ("v1", "Pod", "found", "found"),
        ("v1", "pod", "kind: did you mean Pod?", "kind: did you mean Pod?"),
        ("v1", "Gadget", "kind: ", "kind: "),
        ("v1", "ReplicaSet", "apiVersion: it is served in apps/v1", "apiVersion: it is served in apps/v1"),
        ("apps/v2", "ReplicaSet", "apiVersion: it is served in apps/v1", "not covered"),
        ("example.com/v1", "Widget", "not covered", "not covered"),
        // Scale is in the document of apps/v1 too.
        ("autoscaling/v1", "HorizontalPodAutoscaler", "not covered", "not covered"),
    ] {
        assert_eq!([answer(&v2, api_version, kind), answer(&v3, api_version, kind)], [in_v2, in_v3]);
    }
}

#[test]
fn a_crd_speaks_only_for_its_kind() {
    let mut catalog = Catalog::default();
    assert_eq!(catalog.add_crds([&crd(json!({})), &pod(json!({}))]), 1);
    assert_eq!(answer(&catalog, "example.com/v1", "Widget"), "found");
    assert_eq!(answer(&catalog, "example.com/v0", "Widget"), "apiVersion: it is served in example.com/v1");
    assert_eq!(answer(&catalog, "example.com/v1", "Gadget"), "not covered");
}

#[test]
fn a_misspelt_built_in_kind_needs_no_document() {
    for (api_version, kind, meant) in [
        ("extensions/v1beta1", "INGRESS", Some("Ingress")),
        ("networking.k8s.io/v1beta1", "Ingres", Some("Ingress")),
        ("apps/v1", "Deploymnet", Some("Deployment")),
        ("v1", "Configmap", Some("ConfigMap")),
        ("extensions/v1beta1", "Gadget", None),
    ] {
        let hint = impossible_kind(api_version, kind).expect(kind).hint;
        assert_eq!(hint, meant.map(|meant| format!("did you mean {meant}?")));
    }
    for (api_version, kind) in [
        ("extensions/v1beta1", "Ingress"),
        ("extensions/v1beta1", "IngressList"),
        ("example.com/v1", "INGRESS"),
        ("scheduling.k8s.io/v1alpha1", "Workload"),
        ("v1", "Route"),
    ] {
        assert_eq!(impossible_kind(api_version, kind), None, "{kind}");
    }
}

#[test]
fn configuration_files_are_not_for_a_cluster() {
    assert!(is_only_a_file(
        &json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"})
    ));
    assert!(!is_only_a_file(
        &json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"})
    ));
}
