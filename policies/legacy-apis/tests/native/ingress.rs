use super::*;

const OLD: &str = "extensions/v1beta1";
const V1: &str = "networking.k8s.io/v1";

fn with_path(api_version: &str, path: Value) -> Value {
    object(api_version, "Ingress", json!({"rules": [{"host": "*.example.com", "http": {"paths": [path]}}]}))
}

fn old_backend() -> Value {
    json!({"serviceName": "shop", "servicePort": 80})
}

fn new_backend() -> Value {
    json!({"service": {"name": "shop", "port": {"number": 80}}})
}

#[test]
fn converted_cases_equal_the_oracle() {
    let is_wanted = |case: &&Value| case["object"]["kind"] == "Ingress" && case["expect"] == "converted";
    let cases = shared_cases();
    assert!(cases.iter().any(|case| is_wanted(&case)));
    for case in cases.iter().filter(is_wanted) {
        assert_eq!(converted(&case["object"]), case["expected"], "{}", case["name"]);
    }
}

#[test]
fn unknown_fields_and_key_order_survive() {
    let spec =
        json!({"a": 1, "backend": {"b": 2, "serviceName": "shop", "servicePort": "web", "c": 3}, "z": 4});
    assert_eq!(
        converted(&object(OLD, "Ingress", spec))["spec"].to_string(),
        r#"{"a":1,"defaultBackend":{"b":2,"service":{"name":"shop","port":{"name":"web"}},"c":3},"z":4}"#
    );
}

#[test]
fn every_half_migrated_form_is_fixed() {
    let whole = with_path(V1, json!({"pathType": "ImplementationSpecific", "backend": new_backend()}));
    assert!(upgrade(&whole).is_silent());
    let backends = [
        old_backend(),
        new_backend(),
        json!({"service": {"name": "shop"}, "servicePort": 80}),
        json!({"service": {"name": "shop", "port": 80}}),
        json!({"serviceName": "shop", "servicePort": "80", "service": {"name": "shop"}}),
    ];
    for api_version in [OLD, "networking.k8s.io/v1beta1", V1] {
        for backend in &backends {
            assert_eq!(converted(&with_path(api_version, json!({"backend": backend}))), whole);
        }
        for key in ["backend", "defaultBackend"] {
            let result = converted(&object(api_version, "Ingress", json!({key: old_backend()})));
            assert_eq!(result["spec"], json!({"defaultBackend": new_backend()}));
        }
    }
}

#[test]
fn a_resource_backend_from_a_go_client_gains_no_service() {
    let resource = json!({"kind": "Bucket", "name": "icons"});
    let ingress = object(OLD, "Ingress", json!({"backend": {"servicePort": 0, "resource": resource}}));
    assert_eq!(converted(&ingress)["spec"], json!({"defaultBackend": {"resource": resource}}));
}

#[test]
fn faults_are_denied_at_their_place_in_the_input() {
    let port = |port: Value| json!({"backend": {"serviceName": "shop", "servicePort": port}});
    let faults = [
        (json!({"path": "shop", "backend": old_backend()}), "path"),
        (json!({"pathType": "Prefix", "backend": old_backend()}), "path"),
        (json!({"path": "/a//b", "pathType": "Exact", "backend": old_backend()}), "path"),
        (json!({"path": "/", "pathType": "prefix", "backend": old_backend()}), "pathType"),
        (json!({"backend": {"servicePort": 80}}), "backend.serviceName"),
        (
            json!({"backend": {"serviceName": "a", "servicePort": 80, "service": {"name": "b"}}}),
            "backend.serviceName",
        ),
        (json!({"backend": {"serviceName": "a", "servicePort": 80, "resource": {}}}), "backend.resource"),
        (port(Value::Null), "backend.servicePort"),
        (port(json!(70000)), "backend.servicePort"),
        (port(json!("70000")), "backend.servicePort"),
        (port(json!(80.5)), "backend.servicePort"),
        (port(json!("HTTP")), "backend.servicePort"),
    ];
    for (path, place) in faults {
        assert_denied_at(&with_path(OLD, path), &format!("spec.rules[0].http.paths[0].{place}"));
    }
    let two_defaults =
        json!({"backend": {"serviceName": "a", "servicePort": 1}, "defaultBackend": new_backend()});
    assert_denied_at(&object(V1, "Ingress", two_defaults), "spec.backend");
}

#[test]
fn a_v1_write_delivered_as_an_old_version_is_left_alone() {
    let written = json!({"group": "networking.k8s.io", "version": "v1", "kind": "Ingress"});
    let case = Case::create(with_path(OLD, json!({"backend": old_backend()})));
    assert!(run(case.request("requestKind", written)).is_silent());
}
