use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate, Settings);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    share_within_namespace: bool,
}

impl wasmgate_sdk::Settings for Settings {}

fn evaluate(request: Request, settings: &Settings) {
    let own = (request.get("namespace").string(), request.object().at("metadata.name").string());
    for node in hosts(request.object()) {
        let Some(host) = node.string().filter(|host| !host.is_empty()) else { continue };
        let holders =
            request.find("networking.k8s.io/v1", "Ingress", None, ("spec.rules.host", (&*host).into()));
        let mut names =
            holders.map(|it| (it.at("metadata.namespace").string(), it.at("metadata.name").string()));
        if let Some((namespace, name)) =
            names.find(|it| it.0 != own.0 || (it.1 != own.1 && !settings.share_within_namespace))
        {
            let holder = format!("{}/{}", namespace.unwrap_or_default(), name.unwrap_or_default());
            let (reporter, remedy) = (
                node.with_code("duplicate-host"),
                format!("the Ingress {holder} has this host; choose another"),
            );
            // An Ingress that has the host already may still change its paths.
            if hosts(request.old_object()).any(|it| it.is(&host)) {
                reporter.warn(&remedy)
            } else {
                reporter.deny(&remedy)
            }
        }
    }
}

fn hosts(ingress: Node) -> impl Iterator<Item = Node> {
    ingress.at("spec.rules").children().map(|rule| rule.get("host"))
}
