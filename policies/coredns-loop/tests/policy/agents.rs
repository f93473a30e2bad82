//! What the node agents publish.

use wasmgate_sdk::testing::{Case, Verdict};
use wasmgate_sdk::{Value, json};

use crate::samples::outcome;
use crate::{STOCK, config_map, corefile, evaluate};

fn node(upstreams: &str, loops: bool) -> Value {
    json!({"annotations": {
        "wasmgate.dev/agent-resolv-conf": "none",
        "wasmgate.dev/agent-upstreams": upstreams,
        "wasmgate.dev/agent-loops": loops.to_string(),
    }})
}

fn case(text: &str, nodes: &[Value]) -> Case {
    Case::create(config_map(json!({"Corefile": text})))
        .cluster(json!({"nodes": nodes, "clusterDNS": "10.96.0.10"}))
}

fn stock_on(nodes: &[Value]) -> Verdict {
    evaluate(case(STOCK, nodes))
}

#[test]
fn a_looping_node_file_gives_way_to_the_servers_that_every_node_lists() {
    let verdict = stock_on(&[node("192.0.2.1,203.0.113.66,fd00::1", true), node("fd00::1,192.0.2.1", false)]);
    assert_eq!(corefile(&verdict), STOCK.replace("/etc/resolv.conf", "192.0.2.1 fd00::1"));
    assert!(verdict.explanations[0].message.ends_with("192.0.2.1 fd00::1"));
}

#[test]
fn nodes_that_do_not_agree_get_a_warning_that_says_so() {
    for (other, cause) in
        [(node("192.0.2.1", false), "no DNS server in common"), (json!({}), "have not reported")]
    {
        let verdict = stock_on(&[node("203.0.113.66", true), other]);
        assert_eq!(outcome(&verdict), "warned");
        assert!(verdict.warnings[0].message.contains(cause), "{verdict:?}");
    }
}

#[test]
fn a_published_server_that_would_loop_or_is_no_address_is_not_used() {
    let verdict = stock_on(&[node("127.0.0.1,10.96.0.10,192.0.2.1\n},/etc/passwd", true)]);
    assert_eq!(outcome(&verdict), "warned");
}

#[test]
fn a_node_file_that_works_stays_and_replaces_a_looping_target() {
    let nodes = [node("192.0.2.1", false)];
    assert!(stock_on(&nodes).is_silent());
    assert_eq!(corefile(&evaluate(case(&STOCK.replace("/etc/resolv.conf", "127.0.0.53"), &nodes))), STOCK);
}

#[test]
fn a_setting_wins() {
    let verdict =
        evaluate(case(STOCK, &[node("192.0.2.1", true)]).settings(json!({"upstreams": ["192.0.2.9"]})));
    assert_eq!(corefile(&verdict), STOCK.replace("/etc/resolv.conf", "192.0.2.9"));
}

#[test]
fn what_the_owner_states_about_the_loop_wins() {
    assert!(
        evaluate(case(STOCK, &[node("192.0.2.1", true)]).settings(json!({"nodeResolvConfLoops": false})))
            .is_silent()
    );
    let mut annotated = node("192.0.2.1", false);
    annotated["annotations"]["wasmgate.dev/resolv-conf"] = "none".into();
    assert_eq!(corefile(&stock_on(&[annotated])), STOCK.replace("/etc/resolv.conf", "192.0.2.1"));
}
