use std::net::IpAddr;

use node_resolvers::MOST_UPSTREAMS;
use serde::Deserialize;
use wasmgate_sdk::Node;

use crate::address::{DNS_PORT, Endpoint, Host, Transport};
use crate::code;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub(crate) upstreams: Vec<Upstream>,
    pub(crate) trust_os_image: bool,
    pub(crate) node_resolv_conf_loops: Option<bool>,
    pub(crate) cure_pod: bool,
}

/// A resolver outside the pod, whose text is safe to write into a Corefile as one word.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Upstream {
    pub text: String,
    pub endpoint: Endpoint,
    address: IpAddr,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, cluster: Node) -> Result<(), String> {
        if self.upstreams.len() > MOST_UPSTREAMS {
            return Err(format!("upstreams: CoreDNS takes at most {MOST_UPSTREAMS}"));
        }
        if let Some(upstream) = self.upstreams.iter().find(|upstream| upstream.is(cluster_dns(cluster))) {
            return Err(format!("upstreams: {} is the cluster DNS address, which would loop", upstream.text));
        }
        if self.cure_pod && !self.upstreams.iter().any(|upstream| upstream.nameserver().is_some()) {
            return Err("curePod: needs an entry in upstreams that speaks plain DNS on port 53".into());
        }
        Ok(())
    }
}

impl Settings {
    /// The upstreams, less the cluster DNS address, which may not have been known at load.
    pub(crate) fn usable_upstreams(&self, cluster: Node, warn_at: Node) -> Vec<&Upstream> {
        let (looping, usable): (Vec<_>, Vec<_>) =
            self.upstreams.iter().partition(|upstream| upstream.is(cluster_dns(cluster)));
        if let Some(Upstream { text, .. }) = looping.first() {
            warn_at.with_code(code::UNUSABLE_UPSTREAM).warn(&format!(
                "upstream {text} is the cluster DNS address and is not used; take it out of the settings"
            ));
        }
        usable
    }
}

impl Upstream {
    /// The address as a resolv.conf can hold it: with no port and no TLS.
    pub fn nameserver(&self) -> Option<IpAddr> {
        (self.endpoint.transport == Transport::Dns && self.endpoint.port == DNS_PORT).then_some(self.address)
    }

    pub fn is(&self, address: Option<IpAddr>) -> bool {
        address == Some(self.address)
    }
}

impl TryFrom<String> for Upstream {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let literal = Endpoint::literal(&text).filter(|endpoint| endpoint.port != 0);
        let Some(endpoint @ Endpoint { host: Host::Ip(address), .. }) = literal else {
            return Err(format!("{text:?} is not an IP address; write IP, IP:PORT, [IPv6]:PORT or tls://IP"));
        };
        if address.is_loopback() || address.is_unspecified() {
            return Err(format!("{text} is CoreDNS itself inside its pod; name a resolver outside it"));
        }
        if address.is_multicast() || address == IpAddr::from([255; 4]) {
            return Err(format!("{text} is not the address of one server"));
        }
        Ok(Self { text, endpoint, address })
    }
}

pub(crate) fn cluster_dns(cluster: Node) -> Option<IpAddr> {
    Some(cluster.get("clusterDNS").string()?.parse::<IpAddr>().ok()?.to_canonical())
}
