use wasmgate_sdk::{Request, policy};

policy!(evaluate);

fn evaluate(request: Request) {
    let selector = request.object().at("spec.selector");
    if selector.children().next().is_none() {
        return;
    }
    let name = request.object().at("metadata.name").string();
    let namespace = request.get("namespace").string();
    for other in request.find("v1", "Service", namespace.as_deref(), ("spec.selector", selector.value())) {
        if let Some(other_name) = other.at("metadata.name").string().filter(|it| Some(it) != name.as_ref()) {
            let remedy = format!("the Service {other_name} selects the same Pods; add the ports to that one");
            return selector.with_code("duplicate-selector").deny(&remedy);
        }
    }
}
