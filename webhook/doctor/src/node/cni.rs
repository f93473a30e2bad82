//! What a runtime or `host-local` would refuse in a CNI conf that holds no placeholder.

use std::net::IpAddr;

use serde_json::Value;

use crate::Diagnosis;

/// Calico puts the node's range in their place before it calls `host-local`.
const CALICO_WORDS: [&str; 2] = ["usePodCidr", "usePodCidrIPv6"];

pub fn check(path: &str, text: &str) -> Vec<Diagnosis> {
    let conf: Value = match serde_json::from_str(text) {
        Ok(conf) => conf,
        Err(error) => {
            let diagnosis = Diagnosis::fault("cni-syntax", format!("it is not valid JSON: {error}"));
            return vec![diagnosis.in_file(path).advise("Fix it, or move it out of this folder.")];
        }
    };
    let plugins = conf["plugins"].as_array().into_iter().flatten().chain([&conf]);
    let allocators = plugins.map(|plugin| &plugin["ipam"]).filter(|ipam| ipam["type"] == "host-local");
    let ranges = allocators.flat_map(|ipam| {
        ipam["ranges"].as_array().into_iter().flatten().filter_map(Value::as_array).flatten().chain([ipam])
    });
    let diagnosis = |subnet: &str| {
        let quoted = Value::from(subnet).to_string();
        let message = format!("the subnet {quoted} is not a CIDR, so no pod gets an address");
        Diagnosis::fault("invalid-cidr", message)
            .in_file(path)
            .at_line(super::line_of(text, &quoted))
            .advise("Write this node's pod range, which is usually its Node's spec.podCIDR.")
    };
    let subnets = ranges.filter_map(|range| range["subnet"].as_str());
    subnets.filter(|subnet| !is_usable(subnet)).map(diagnosis).collect()
}

fn is_usable(subnet: &str) -> bool {
    let parsed =
        subnet.split_once('/').map(|(address, bits)| (address.parse::<IpAddr>(), bits.parse::<u8>()));
    matches!(parsed, Some((Ok(IpAddr::V4(_)), Ok(..=32)) | (Ok(IpAddr::V6(_)), Ok(..=128))))
        || CALICO_WORDS.iter().any(|word| word.eq_ignore_ascii_case(subnet))
}
