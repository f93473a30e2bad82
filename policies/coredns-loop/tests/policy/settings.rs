//! Settings, and facts about the nodes.

use wasmgate_sdk::{Value, json};

use crate::samples::outcome;
use crate::{STOCK, corefile, create, evaluate};

fn annotated(word: &str) -> Value {
    json!({"osImage": "Ubuntu 16.04.7 LTS", "annotations": {"wasmgate.dev/resolv-conf": word}})
}

#[test]
fn unfit_upstreams_stop_the_load() {
    for upstream in [
        "127.0.0.1",
        "127.0.0.1:5353",
        "tls://[::1]:853",
        "::ffff:127.0.0.1",
        "0.0.0.0",
        "::",
        "10.96.0.10",
        "dns://10.96.0.10:53",
        "224.0.0.251",
        "dns.test",
        "",
        "192.0.2.1 192.0.2.2",
        "192.0.2.1\n}",
        "192.0.2.1#",
        "{$DNS}",
        "/etc/resolv.conf",
        "192.0.2.1:0",
        "192.0.2.1:65536",
        "https://192.0.2.1",
        "[fe80::1%1]:53",
    ] {
        let failure = evaluate(create(STOCK).settings(json!({"upstreams": [upstream]}))).failure;
        assert!(failure.is_some_and(|failure| failure.starts_with("upstreams")), "{upstream}");
    }
}

#[test]
fn other_bad_settings_name_their_key() {
    let servers = |count| (1..=count).map(|host| format!("192.0.2.{host}")).collect::<Vec<_>>();
    assert!(evaluate(create(STOCK).settings(json!({"upstreams": servers(15)}))).is_silent());
    for (settings, key) in [
        (json!({"upstreams": servers(16)}), "upstreams"),
        (json!({"upstream": []}), "upstream"),
        (json!({"trustOsImage": "yes"}), "trustOsImage"),
        (json!({"curePod": true, "upstreams": ["tls://192.0.2.1"]}), "curePod"),
    ] {
        let failure = evaluate(create(STOCK).settings(settings)).failure;
        assert!(failure.is_some_and(|failure| failure.starts_with(key)), "{key}");
    }
}

#[test]
fn a_cluster_dns_address_learnt_after_load_is_not_used_as_an_upstream() {
    let run = |upstreams: Value| {
        let settings =
            wasmgate_sdk::serde_json::from_value(json!({"upstreams": upstreams})).expect("settings");
        create(". {\n forward . ::1\n}").run(|request| coredns_loop::evaluate(request, &settings))
    };
    let verdict = run(json!(["10.96.0.10", "tls://192.0.2.1"]));
    assert_eq!(corefile(&verdict), ". {\n forward . tls://192.0.2.1\n}");
    assert!(verdict.warnings[0].message.contains("10.96.0.10"));
    assert!(run(json!(["10.96.0.10"])).is_denied());
}

#[test]
fn the_node_file_is_replaced_only_when_something_says_that_it_loops() {
    let (old, new) = (json!({"osImage": "Ubuntu 16.04.7 LTS"}), json!({"osImage": "Ubuntu 24.04.1 LTS"}));
    for (nodes, switch, expected) in [
        (json!([]), "nodeResolvConfLoops", "mutated"),
        (json!([]), "trustOsImage", "unchanged"),
        (json!([old]), "", "unchanged"),
        (json!([new]), "trustOsImage", "unchanged"),
        (json!([new, old]), "trustOsImage", "mutated"),
        (json!([annotated("none")]), "", "mutated"),
        (json!([annotated("/etc/resolv.conf")]), "trustOsImage", "unchanged"),
        (json!([annotated("nonsense")]), "trustOsImage", "unchanged"),
    ] {
        let mut settings = json!({"upstreams": ["192.0.2.53"]});
        if !switch.is_empty() {
            settings[switch] = json!(true);
        }
        let verdict = evaluate(create(STOCK).cluster(json!({"nodes": nodes})).settings(settings));
        assert_eq!(outcome(&verdict), expected, "{nodes} {switch}");
    }
}

#[test]
fn a_looping_node_file_spares_bound_servers_and_private_zones() {
    let settings = json!({"nodeResolvConfLoops": true, "upstreams": ["192.0.2.53"]});
    let run = |text| outcome(&evaluate(create(text).settings(settings.clone())));
    assert_eq!(run(". {\n bind 169.254.20.10\n forward . /etc/resolv.conf\n}"), "unchanged");
    assert_eq!(run("corp.test {\n forward . /etc/resolv.conf\n}"), "warned");
}

#[test]
fn without_upstreams_a_node_file_known_to_be_good_is_the_cure() {
    let run = |nodes: Value| {
        let case = create(&STOCK.replace("/etc/resolv.conf", "127.0.0.1"));
        evaluate(case.cluster(json!({"nodes": nodes})).settings(json!({"trustOsImage": true})))
    };
    assert_eq!(corefile(&run(json!([{"osImage": "Rocky Linux 9.4"}, annotated("/etc/resolv.conf")]))), STOCK);
    assert!(run(json!([{"osImage": "Rocky Linux 9.4"}, {"osImage": "Debian GNU/Linux 12"}])).is_denied());
    assert!(run(json!([])).is_denied());
}
