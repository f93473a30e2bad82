//! Never changes a field that is set, and sets none that would contradict one.

use wasmgate_sdk::{Node, Operation, Request, Value, json, policy};

policy!(evaluate);

fn evaluate(request: Request) {
    let (pod, is_new) = (request.pod(), request.operation() == Operation::Create);
    let context = pod.at("spec.securityContext");
    // A mirror Pod only reports what a kubelet runs.
    if !pod.exists() || pod.at("metadata.annotations").get("kubernetes.io/config.mirror").exists() {
        return;
    }
    let containers: Vec<Node> = if is_new {
        request.containers().collect()
    } else {
        let known = request.old_object().at("spec.ephemeralContainers").children().count();
        pod.at("spec.ephemeralContainers").children().skip(known).collect()
    };
    let is_linux = !pod.at("spec.os.name").is("windows");
    // The API server refuses a seccomp field that differs from its annotation.
    let has_seccomp_annotation =
        pod.at("metadata.annotations").children().any(|it| it.key().contains("seccomp.security.alpha"));
    let inherited = |container: Node, field| {
        Some(container.get("securityContext").get(field))
            .filter(|own| own.exists())
            .unwrap_or(context.get(field))
    };
    let is_root = |container: &Node| inherited(*container, "runAsUser").i64() == Some(0);
    let fill_inherited = |field, code, value: Value, suits: &dyn Fn(&Node) -> bool| {
        let lacking: Vec<_> = containers.iter().filter(|it| !inherited(**it, field).exists()).collect();
        if is_new && !lacking.is_empty() && lacking.iter().all(|it| suits(it)) {
            return fill(context.get(field), code, &value);
        }
        lacking
            .into_iter()
            .filter(|it| suits(it))
            .for_each(|it| fill(it.get("securityContext").get(field), code, &value));
    };
    fill_inherited("runAsNonRoot", "runAsNonRoot", json!(true), &|container| !is_root(container));
    if !is_linux {
        return;
    }
    let profile = json!({"type": "RuntimeDefault"});
    fill_inherited("seccompProfile", "seccompProfile_restricted", profile, &|_| !has_seccomp_annotation);
    for own in
        containers.iter().map(|it| it.get("securityContext")).filter(|own| !own.get("privileged").is_true())
    {
        fill(own.at("capabilities.drop"), "capabilities_restricted", &json!(["ALL"]));
        if !own.at("capabilities.add").children().any(|it| it.is("SYS_ADMIN") || it.is("CAP_SYS_ADMIN")) {
            fill(own.get("allowPrivilegeEscalation"), "allowPrivilegeEscalation", &json!(false));
        }
    }
}

fn fill(field: Node, code: &str, value: &Value) {
    if !field.exists() {
        field.set(value);
        field
            .with_code(code)
            .explain(&format!("set {} to {value}, as the restricted level needs", field.key()));
    }
}
