//! Goes through every Ingress, as a module does that declares no keys.

use wasmgate_sdk::{Request, policy};

policy!(evaluate);

fn evaluate(request: Request) {
    for host in request.object().at("spec.rules").children().map(|rule| rule.get("host")) {
        let wanted = host.string().unwrap_or_default();
        let stored = request.list("networking.k8s.io/v1", "Ingress", None);
        if stored.flat_map(|it| it.at("spec.rules").children()).any(|rule| rule.get("host").is(&wanted)) {
            host.deny("another Ingress has this host");
        }
    }
}
