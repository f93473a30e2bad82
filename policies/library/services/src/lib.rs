use std::net::IpAddr;

use serde::Deserialize;
use wasmgate_sdk::{Node, Request, policy};

policy!(evaluate, Settings);

const TYPES: [&str; 4] = ["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"];

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    types: Vec<String>,
    #[serde(rename = "externalIPs")]
    external_ips: Vec<IpAddr>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { types: TYPES[..2].iter().map(ToString::to_string).collect(), external_ips: Vec::new() }
    }
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _: Node) -> Result<(), String> {
        if self.types.is_empty() || self.types.iter().any(|it| !TYPES.contains(&it.as_str())) {
            return Err(format!("types: expected some of {}", TYPES.join(", ")));
        }
        Ok(())
    }
}

fn evaluate(request: Request, settings: &Settings) {
    let spec = request.object().get("spec");
    let kind =
        spec.get("type").string().filter(|kind| !kind.is_empty()).unwrap_or_else(|| TYPES[0].to_owned());
    if spec.exists() && !settings.types.contains(&kind) {
        spec.get("type").with_code("service-type").deny(&format!("use {}", settings.types.join(" or ")));
    }
    for address in spec.get("externalIPs").children() {
        if !address
            .string()
            .and_then(|it| it.parse().ok())
            .is_some_and(|it| settings.external_ips.contains(&it))
        {
            address
                .with_code("external-ip")
                .deny("remove it, since it would draw that address's traffic to this Service");
        }
    }
}
