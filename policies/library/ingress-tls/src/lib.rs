use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate);

fn evaluate(request: Request) {
    let spec = request.object().get("spec");
    let entries: Vec<Node> = spec.get("tls").children().collect();
    if entries.is_empty() && spec.exists() {
        return spec
            .get("tls")
            .with_code("no-tls")
            .deny("add an entry with the hosts and the Secret of their certificate");
    }
    // An entry without hosts is for all of them.
    if entries.iter().any(|entry| entry.get("hosts").children().next().is_none()) {
        return;
    }
    let covered: Vec<String> =
        entries.iter().flat_map(|entry| entry.get("hosts").children()).filter_map(Node::string).collect();
    for node in spec.get("rules").children().map(|rule| rule.get("host")) {
        let Some(host) = node.string().filter(|host| !host.is_empty()) else { continue };
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        if !covered.iter().any(|it| *it == host || Some(it) == wildcard.as_ref()) {
            node.with_code("host-without-tls").deny("add it to the hosts of an entry in spec.tls");
        }
    }
}
