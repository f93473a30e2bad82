//! Avoids a loop without editing the Corefile, by giving a CoreDNS Pod its own nameservers.

use std::net::IpAddr;

use node_resolvers::may_be_in;
use wasmgate_sdk::{Operation, Request};

use crate::code;
use crate::settings::{Settings, cluster_dns};

/// The API server refuses a Pod with more.
const MOST_NAMESERVERS: usize = 3;

pub fn set_nameservers(request: Request, settings: &Settings) {
    if request.operation() != Operation::Create || !is_coredns_with_node_resolvers(request) {
        return;
    }
    let spec = request.object().get("spec");
    let (policy, nameservers) = (spec.get("dnsPolicy"), spec.at("dnsConfig.nameservers"));
    let upstreams = settings.usable_upstreams(request.cluster(), policy);
    let own_choice = (nameservers.children())
        .filter_map(|server| Some(server.string()?.parse::<IpAddr>().ok()?.to_canonical()))
        .filter(|address| !address.is_loopback() && !address.is_unspecified())
        .filter(|address| Some(*address) != cluster_dns(request.cluster()));

    let mut servers = Vec::new();
    for address in own_choice.chain(upstreams.iter().filter_map(|upstream| upstream.nameserver())) {
        if servers.len() < MOST_NAMESERVERS && !servers.contains(&address) {
            servers.push(address);
        }
    }
    if !servers.is_empty() {
        policy.set("None");
        nameservers.set(servers);
        spec.with_code(code::POD_RESOLVERS)
            .explain("CoreDNS gets the configured upstreams in place of the node's resolv.conf");
    }
}

fn is_coredns_with_node_resolvers(request: Request) -> bool {
    let pod = request.object();
    let app = pod.at("metadata.labels.k8s-app");
    let policy = pod.at("spec.dnsPolicy");
    // On the host's network ClusterFirst, which is the default, falls back to Default.
    let falls_back = pod.at("spec.hostNetwork").is_true() && (policy.is("ClusterFirst") || !policy.exists());
    // Changing the mirror of a static pod would change nothing on the node.
    let is_mirror = pod.at("metadata.annotations").get("kubernetes.io/config.mirror").exists();
    (app.is("kube-dns") || app.is("coredns"))
        && may_be_in(request, "kube-system")
        && (policy.is("Default") || falls_back)
        && !is_mirror
}
