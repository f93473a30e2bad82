use wasmgate_sdk::{Request, policy};

policy!(evaluate);

fn evaluate(request: Request) {
    for container in request.containers() {
        let privileged = container.get("securityContext").get("privileged");
        if privileged.is_true() {
            privileged.deny("remove it, and add only the capabilities that the container needs");
        }
    }
}

#[test]
fn names_each_privileged_container() {
    use wasmgate_sdk::{json, testing::Case};

    let container = |privileged| json!({"securityContext": {"privileged": privileged}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod",
        "spec": {"initContainers": [container(true)], "containers": [container(false), {}, container(true)]}});
    let places: Vec<_> =
        Case::create(pod).run(evaluate).denials.into_iter().map(|denial| denial.path).collect();
    assert_eq!(
        places,
        [
            "spec.initContainers[0].securityContext.privileged",
            "spec.containers[2].securityContext.privileged"
        ]
    );
}
