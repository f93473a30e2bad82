//! Places for an IP address or a range of them.

use wasmgate_sdk::{Value, json};

use crate::support::*;

fn service(annotation: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "annotations": {annotation: value}}})
}

fn pool(range: &str) -> Value {
    resource("metallb.io/v1beta1", "IPAddressPool", json!({"addresses": [range]}))
}

#[test]
fn a_token_as_a_load_balancers_address_is_refused() {
    for token in TOKENS {
        assert_denied(&service("metallb.io/loadBalancerIPs", token), "real address", token);
        assert_denied(&service("io.cilium/lb-ipam-ips", &format!("192.0.2.1,{token}")), "lb-ipam-ips", token);
        assert_denied(&resource("v1", "Service", json!({"loadBalancerIP": token})), "loadBalancerIP", token);
    }
}

#[test]
fn a_token_as_the_cluster_dns_address_or_a_gateway_is_refused() {
    assert_denied(&node_file("kubelet.yaml", "clusterDNS:\n- ${DNS}\n"), "clusterDNS", "${DNS}");
    assert_denied(&pod(json!({"command": ["kubelet", "--cluster-dns=<dns>"]})), "cluster-dns", "<dns>");
    assert_denied(&custom(json!({"ipam": {"gateway": "${GW}"}})), "gateway", "${GW}");
}

#[test]
fn a_token_in_a_field_that_may_take_an_address_gets_a_warning() {
    for key in ["ip", "peerIP", "peerAddress", "static-ip", "nets", "remoteIpBlocks", "nameservers", "vip"] {
        assert_warned(&custom(json!({key: "${X}"})), key, "${X}");
    }
    assert_warned(&service("lbipam.cilium.io/ips", "{{ ip }}"), "ips", "{{ ip }}");
    assert_warned(&custom(json!({"peerIP": "10.0..1"})), "an address with a part missing", "10.0..1");
}

#[test]
fn other_tokens_near_addresses_pass() {
    for key in ["skip", "ownership", "tips", "address", "gateway"] {
        assert_silent(&custom(json!({key: "${X}"})));
    }
    assert_silent(&custom(json!({"ip": "http://${HOST}/ip"})));
    assert_silent(&pod(json!({"env": [{"name": "BIND_IP", "value": "${POD_IP}"}]})));
    assert_silent(&config_map("BIND_IP", "${POD_IP}"));
    assert_silent(&resource("v1", "Service", json!({"loadBalancerIP": "", "externalIPs": ["192.0.2.1"]})));
}

#[test]
fn a_range_that_lost_a_part_is_refused() {
    for range in
        ["192.0.2.10-", "-192.0.2.20", "-", ".200-.250", "10.0..1-10.0..9", "10.0.0.1 - ", "fd00::1-", ".200"]
    {
        assert_denied(&pool(range), "a part missing", range);
    }
    assert_denied(&custom(json!({"ipRange": "10.0.0.1-10.0.0.5,10.0.1.1-"})), "ipRange", "10.0.1.1-");
    assert_denied(&service("metallb.io/loadBalancerIPs", "192.168.1."), "a part missing", "192.168.1.");
}

#[test]
fn whole_ranges_and_other_dashes_pass() {
    for range in ["192.0.2.10-192.0.2.20", "192.0.2.10 - 192.0.2.20", "fd00::1-fd00::9"] {
        assert_silent(&pool(range));
    }
    for value in ["-", "- 10.0.0.1", "subnet-", "subnet-0a1b", "10.0.0.1-20", "192.168."] {
        assert_silent(&custom(json!({"subnets": value})));
    }
}

#[test]
fn a_controllers_own_template_of_a_service_is_admitted() {
    let service = "apiVersion: v1\nkind: Service\nspec:\n  loadBalancerIP: {{ .Address }}\n";
    assert_warned(&config_map("service", service), "loadBalancerIP", "{{ .Address }}");
    assert_silent(&config_map("service", &format!("{{{{ if .Address }}}}\n{service}{{{{ end }}}}\n")));
}

#[test]
fn a_token_as_a_cluster_ip_is_refused() {
    assert_denied(&resource("v1", "Service", json!({"clusterIP": "__DNS__"})), "clusterIP", "__DNS__");
    assert_silent(&resource("v1", "Service", json!({"clusterIP": "None"})));
}

#[test]
fn an_answer_that_coredns_fills_in_is_admitted() {
    for part in [".Group.host", "index .Match 1"] {
        let corefile =
            format!(".:53 {{\n template IN A {{\n answer \"a. 60 IN A 10.0.0.{{{{ {part} }}}}\"\n }}\n}}\n");
        assert_silent(&config_map("Corefile", &corefile));
    }
}

#[test]
fn a_variable_that_only_resembles_one_of_coredns_is_refused() {
    for token in ["{{ item.group.cidr }}", "{{ pool.match_range }}"] {
        assert_denied(&custom(json!({"cidr": token})), "cidr", token);
    }
}
