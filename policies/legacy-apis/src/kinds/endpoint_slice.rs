//! EndpointSlice.

use crate::conversion::Conversion;
use crate::draft::Draft;

pub fn convert(slice: &mut Draft, conversion: &mut Conversion) {
    if slice.text("addressType") == "IP" {
        let message = "v1 has no such type; write IPv4 or IPv6, with one slice for each family";
        conversion.invalid(slice.input.get("addressType"), message);
    }
    for mut endpoint in slice.items("endpoints") {
        promote(&mut endpoint, "kubernetes.io/hostname", "nodeName");
        promote(&mut endpoint, "topology.kubernetes.io/zone", "zone");
        if endpoint.is_blank("topology") {
            endpoint.take("topology");
        } else {
            conversion.relocate(&mut endpoint, "topology", "deprecatedTopology");
            let message = "v1 stores only a node name and a zone; the API server will drop the other keys";
            conversion.warn(endpoint.input.get("topology"), message);
        }
    }
}

fn promote(endpoint: &mut Draft, label: &str, field: &str) {
    let Some(value) = endpoint.get("topology").and_then(|topology| topology.get(label)).cloned() else {
        return;
    };
    if endpoint.get(field).is_none_or(|present| *present == value) {
        endpoint.reserve(field, "topology");
        endpoint.put(field, value);
        if let Some(topology) = endpoint.child("topology") {
            topology.fields.shift_remove(label);
        }
    }
}
