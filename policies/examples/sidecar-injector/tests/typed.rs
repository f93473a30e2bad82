//! The same kind of edit through k8s-openapi's types, which know nothing of newer fields.

use k8s_openapi::api::core::v1::{Container, PodSpec};
use wasmgate_sdk::{Request, json, testing::Case};

fn evaluate(request: Request) -> Result<(), String> {
    request.pod_spec().update(|spec: &mut PodSpec| {
        spec.containers[0].image = Some("nginx:1.29".to_owned());
        spec.containers.insert(0, Container { name: "sidecar".to_owned(), ..Container::default() });
        spec.host_network = None;
    })
}

#[test]
fn fields_that_the_types_do_not_know_survive() {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {
        "fromTheFuture": {"kept": true},
        "hostNetwork": true,
        "containers": [{"name": "web", "image": "nginx", "alsoNew": 1, "resources": {"newer": []}}],
    }});
    let expected = json!({
        "fromTheFuture": {"kept": true},
        "containers": [
            {"name": "sidecar"},
            {"name": "web", "image": "nginx:1.29", "alsoNew": 1, "resources": {"newer": []}},
        ],
    });
    assert_eq!(Case::create(pod).run(evaluate).object["spec"], expected);
}
