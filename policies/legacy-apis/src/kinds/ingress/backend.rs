//! `serviceName` and `servicePort`, to and from `service`.

use wasmgate_sdk::{Node, Value};

use crate::conversion::Conversion;
use crate::draft::Draft;

pub fn is_old(backend: Node) -> bool {
    let port = backend.at("service.port");
    backend.get("serviceName").exists()
        || backend.get("servicePort").exists()
        || (port.exists() && !port.is_object())
}

/// Reads a port number that was written in quotes. A port's name cannot be all digits.
pub fn quoted_number(port: &str) -> Option<u64> {
    port.bytes().all(|byte| byte.is_ascii_digit()).then(|| port.parse().ok())?
}

pub fn up(backend: &mut Draft, conversion: &mut Conversion) {
    // Go clients write `servicePort: 0` beside a resource backend.
    for key in ["serviceName", "servicePort"] {
        if backend.is_blank(key) {
            backend.take(key);
        }
    }
    conversion.relocate(backend, "serviceName", "service.name");

    let mut place = backend.input.get("servicePort");
    if backend.get("service.port").is_some_and(|port| !port.is_object()) {
        place = backend.input.at("service.port");
        conversion.relocate(backend, "service.port", "servicePort");
        conversion.warn(place, "v1 takes a number or a name under port, so the value moved there");
    }
    if let Some(number) = quoted_number(backend.text("servicePort")) {
        backend.put("servicePort", number);
        conversion.warn(place, "in quotes this is a port name, which needs a letter; it became port.number");
    }
    let (field, rival) = match backend.get("servicePort") {
        None => return,
        Some(Value::String(_)) => ("service.port.name", "service.port.number"),
        Some(_) => ("service.port.number", "service.port.name"),
    };
    if !backend.is_blank(rival) {
        conversion.refuse(place, format!("this disagrees with {rival}, which replaces it; keep one"));
    }
    conversion.relocate(backend, "servicePort", field);
}

pub fn down(backend: &mut Draft) {
    backend.relocate("service.name", "serviceName");
    let name = backend.text("service.port.name");
    if name.is_empty() {
        backend.relocate("service.port.number", "servicePort");
    } else if quoted_number(name).is_none() && !backend.has("service.port.number") {
        // Old servers did not validate ports under a wildcard host. An invalid one stays, since it would not survive
        // a round trip.
        backend.relocate("service.port.name", "servicePort");
    }
}
