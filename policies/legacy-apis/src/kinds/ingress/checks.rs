//! What v1 refuses. The beta versions checked neither secret names nor the rules of a wildcard host.

use std::net::Ipv4Addr;

use wasmgate_sdk::Node;

use super::backend::quoted_number;
use crate::conversion::Conversion;

pub fn check(ingress: Node, conversion: &mut Conversion) {
    let spec = ingress.get("spec");
    let annotation = ingress.at("metadata.annotations").get("kubernetes.io/ingress.class");
    if let (Some(annotated), Some(named)) = (annotation.string(), spec.get("ingressClassName").string())
        && annotated != named
    {
        conversion
            .invalid(annotation, "spec.ingressClassName names another class; keep the one that you mean");
    }

    // Rules are replaced whole by an apply, but a default backend can be applied field by field.
    if !conversion.may_be_partial {
        let defaults = [spec.get("backend"), spec.get("defaultBackend")];
        for backend in defaults.into_iter().filter(|backend| backend.exists()) {
            check_backend(backend, conversion);
        }
        if !defaults.into_iter().any(Node::exists) && spec.get("rules").children().next().is_none() {
            conversion.invalid(spec.get("rules"), "an Ingress needs a rule or a default backend; add one");
        }
    }
    for tls in spec.get("tls").children() {
        let secret = tls.get("secretName");
        if secret.string().is_some_and(|name| !name.is_empty() && !is_subdomain(&name)) {
            let message = "v1 takes only the name of a Secret in the Ingress's own namespace; copy it there";
            conversion.invalid(secret, message);
        }
        tls.get("hosts").children().for_each(|host| check_host(host, conversion));
    }
    spec.get("rules").children().for_each(|rule| check_rule(rule, conversion));
}

fn check_rule(rule: Node, conversion: &mut Conversion) {
    let host = rule.get("host");
    if host.string().is_some_and(|name| name.parse::<Ipv4Addr>().is_ok()) {
        conversion.invalid(host, "a host cannot be an IP address; use a DNS name, or remove it to match any");
    } else if !host.is("") {
        check_host(host, conversion);
    }
    let paths = rule.at("http.paths");
    if rule.get("http").exists() && paths.children().next().is_none() {
        conversion.invalid(paths, "http needs at least one path; add one, or remove http");
    }
    for path in paths.children() {
        check_path(path, conversion);
        check_backend(path.get("backend"), conversion);
    }
}

fn check_host(host: Node, conversion: &mut Conversion) {
    if host.string().is_some_and(|name| !is_subdomain(name.strip_prefix("*.").unwrap_or(&name))) {
        conversion.invalid(host, "write a lower-case DNS name without a port; only its first label may be *");
    }
}

fn check_path(entry: Node, conversion: &mut Conversion) {
    let (place, path_type) = (entry.get("path"), entry.get("pathType"));
    let path = place.string().unwrap_or_default();
    let is_strict = path_type.is("Exact") || path_type.is("Prefix");
    if !is_strict && path_type.exists() && !path_type.is("ImplementationSpecific") {
        conversion.invalid(path_type, "use Exact, Prefix or ImplementationSpecific");
    }
    let is_unclean = ["//", "/./", "/../", "%2f", "%2F"].iter().any(|part| path.contains(part))
        || ["/.", "/.."].iter().any(|end| path.ends_with(end));
    if !path.starts_with('/') && (is_strict || !path.is_empty()) {
        conversion.invalid(place, "v1 needs an absolute path here; write one that starts with /");
    } else if is_strict && is_unclean {
        let message =
            "Exact and Prefix allow no //, %2F, . or ..; fix the path, or use ImplementationSpecific";
        conversion.invalid(place, message);
    }
}

fn check_backend(backend: Node, conversion: &mut Conversion) {
    let is_set = |place: &Node| place.exists() && !place.is("") && place.i64() != Some(0);
    let find = |paths: &[&str]| paths.iter().map(|path| backend.at(path)).find(is_set);
    let bare_port = Some(backend.at("service.port")).filter(|port| is_set(port) && !port.is_object());
    let name = find(&["serviceName", "service.name"]);
    let port = find(&["servicePort", "service.port.number", "service.port.name"]).or(bare_port);

    if backend.get("resource").exists() {
        if name.or(port).is_some() {
            conversion.invalid(backend.get("resource"), "a backend is a Service or a resource; keep one");
        }
        return;
    }
    let is_new = backend.get("service").exists();
    let missing = |old, new| backend.at(if is_new { new } else { old });
    match name {
        None => conversion.invalid(missing("serviceName", "service.name"), "name the backend's Service"),
        Some(name) if !name.string().is_some_and(|text| text.len() <= 63 && is_label(&text)) => {
            conversion.invalid(name, "write the bare name of a Service in the Ingress's own namespace");
        }
        Some(_) => {}
    }
    match port {
        None => conversion.invalid(
            missing("servicePort", "service.port"),
            "a Service backend needs a port; add the number or the name of one of its ports",
        ),
        Some(port) if !is_port(port) => conversion.invalid(
            port,
            "write a number from 1 to 65535, or a port name of up to 15 lower-case letters, digits and hyphens",
        ),
        Some(_) => {}
    }
}

fn is_port(port: Node) -> bool {
    let Some(text) = port.string() else { return matches!(port.i64(), Some(1..=65535)) };
    match (port.key().as_str(), quoted_number(&text)) {
        ("number", _) => false,
        ("servicePort" | "port", Some(number)) => (1..=65535).contains(&number),
        _ => {
            let has_letter = text.bytes().any(|byte| byte.is_ascii_lowercase());
            text.len() <= 15 && is_label(&text) && has_letter && !text.contains("--")
        }
    }
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_label(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
