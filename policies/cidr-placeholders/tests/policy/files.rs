//! Files held in strings.

use wasmgate_sdk::json;

use crate::support::*;

/// Each is a file's name, the key that its `@` stands under, and its text.
const FILES: [(&str, &str, &str); 20] = [
    ("10-net.conf", "subnet", r#"{"ipam":{"ranges":[[{"subnet":"@","label":"${NAME}"}]]}}"#),
    ("10-net.conf", "subnet", "\u{feff}{\r\n\t\"ipam\" : {\r\n\t\t\"subnet\" : @\r\n\t}\r\n}"),
    ("10-net.conflist", "dst", r#"{"plugins": [{"ipam": {"routes": [{"dst": "@"}]}, "range": "${R}"}]}"#),
    ("static.json", "address", r#"{"ipam": {"type": "static", "addresses": [{"address": "@"}]}}"#),
    ("net-conf.json", "IPv6Network", r#"{"Network": "10.244.0.0/16", "IPv6Network": "@"}"#),
    ("ClusterConfiguration", "podSubnet", "networking:\n  dnsDomain: ${DOMAIN}\n  podSubnet: @ # ${NOTE}\n"),
    (
        "kubeadm.yaml",
        "serviceSubnet",
        "kind: InitConfiguration\n---\nnetworking: {serviceSubnet: @, a: $B}\n",
    ),
    ("config", "nonMasqueradeCIDRs", "nonMasqueradeCIDRs:\n- 10.0.0.0/8\n# - ${OLD}\n- @\nother:\n- ${Y}\n"),
    ("config", "nonMasqueradeCIDRs", "nonMasqueradeCIDRs: [fd00::/8,\n  @]\nother: ${Y}\n"),
    ("config", "addresses", "address-pools:\n- name: ${NAME}\n  addresses:\n  - @\n  protocol: ${P}\n"),
    ("config", "clusterCIDR", "clusterCIDR: >-\n  @\nmode: ${MODE}\n"),
    ("config", "clusterCIDR", "clusterCIDR: &pods\n  \"@\"\n"),
    ("subnet.env", "FLANNEL_NETWORK", "FLANNEL_MTU=${MTU}\nFLANNEL_NETWORK=@\n"),
    ("net.toml", "pod_cidrs", "[net]\nname = \"${N}\"\npod_cidrs = [\"10.0.0.0/8\", \"@\"]\n"),
    ("kubelet.env", "--pod-cidr", "KUBELET_ARGS=\"--v=2 --pod-cidr=@\"\n"),
    ("cluster-pool-ipv4-cidr", "cluster-pool-ipv4-cidr", "10.0.0.0/8 @"),
    ("ds.yaml", "POD_CIDR", "apiVersion: v1\nenv:\n- name: POD_CIDR\n  value: @\n- name: B\n  value: ${Y}\n"),
    ("ds.yaml", "--cluster-cidr", "apiVersion: v1\ncommand:\n- proxy\n- --cluster-cidr\n- @\n"),
    (
        "addon.yaml",
        "subnet",
        "data:\n  a.sh: |\n    cidr=$A\n  a.conf: |\n    {\"ipam\": {\"subnet\": \"@\"}}\n",
    ),
    ("addon.json", "range", r#"{"config": "{\"name\": \"é\",\n\"ipam\": {\"range\": \"@\"}}"}"#),
];

#[test]
fn every_token_form_is_found_in_every_format() {
    for (name, key, text) in FILES {
        for flaw in TOKENS.into_iter().chain(["10.200..0/24", "/32"]) {
            assert_denied(&config_map(name, &text.replace('@', flaw)), key, flaw);
        }
        assert_silent(&config_map(name, &text.replace('@', "fd00:10:244::/56")));
    }
}

#[test]
fn node_files_are_checked() {
    let (name, key, text) = FILES[0];
    assert_denied(&node_file(name, &text.replace('@', "${POD_CIDR}")), key, "${POD_CIDR}");
}

#[test]
fn a_bare_word_for_host_local_is_refused_only_on_a_node() {
    let conf = |allocator: &str, subnet: &str| {
        json!({"ipam": {"type": allocator, "ranges": [[{"subnet": subnet}]]}, "name": "PODS"}).to_string()
    };
    for word in ["SUBNET", "POD_CIDR", "POD-RANGE-1"] {
        let text = conf("host-local", word);
        assert_denied(&node_file("10-bridge.conf", &text), "subnet", word);
        assert_warned(&config_map("10-bridge.conf", &text), "subnet", word);
        assert_warned(&node_file("pod.json", &json!({"config": text}).to_string()), "subnet", word);
        assert_silent(&node_file("10-bridge.conf.template", &text));
    }
    for (allocator, subnet) in [
        ("host-local", "usePodCidr"),
        ("host-local", "USEPODCIDR"),
        ("host-local", "FD00::/64"),
        ("cloud", "PUBLIC"),
    ] {
        assert_silent(&node_file("10-bridge.conf", &conf(allocator, subnet)));
    }
}

#[test]
fn only_an_ipam_subnet_may_not_be_empty() {
    assert_denied(&config_map("a.conf", r#"{"ipam": {"subnet": ""}}"#), "subnet", r#""""#);
    assert_denied(&config_map("a.conf", r#"{"ipam": {"subnet": , "type": "host-local"}}"#), "subnet", ",");
    assert_silent(&config_map("a.conf", r#"{"ipam": {"range": ""}, "subnet": "", "podCIDR": ""}"#));
    assert_silent(&config_map("a.yaml", "ipam:\n  subnet:\n    size: 24\npodSubnet: ''\n"));
}

#[test]
fn comments_are_ignored() {
    let texts = [
        "# podCIDR: ${POD_CIDR}\npodCIDR: 10.0.0.0/24 # not ${POD_CIDR} or 10.200.${i}.0/24\n",
        "{\n// \"podCIDR\": \"${X}\",\n/* \"podCIDR\":\n\"${X}\" */ \"podCIDR\": 10.0.0.0/8 // ${X}\n}",
        "; pod_cidr = ${X}\npod_cidr = 10.0.0.0/8\n",
        "{\"_comment\": \"podCIDR=${X}\"}",
    ];
    for text in texts {
        assert_silent(&config_map("config", text));
    }
    assert_silent(&config_map("pod-cidrs", "# from: ${SOURCE}\n10.0.0.0/8\n"));
}

#[test]
fn scripts_templates_and_documents_are_exempt() {
    let text = "podCIDR: ${POD_CIDR}\n";
    for name in [
        "up.sh",
        "a.py",
        "a.yaml.j2",
        "a.tpl.yaml",
        "a.conf.in",
        "cni_template",
        "initScript",
        "README",
        "a.md",
    ] {
        assert_silent(&config_map(name, text));
    }
    for start in ["#!/usr/bin/env bash", "set -eu", "cat <<END", "## template: jinja"] {
        assert_silent(&config_map("setup", &format!("{start}\n{text}")));
    }
    assert_silent(&config_map("net.env", "PODS=10.0.0.0/8\nPOD_CIDR=${PODS}\n"));
    assert_silent(&config_map("rules", "- record: free\n  expr: free{a=\"b\",pod_cidr=\"$pod_cidr\"}\n"));
}

#[test]
fn a_manifest_in_a_string_has_the_exemptions_of_an_object() {
    let exempt = [
        "apiVersion: v1\nargs: [--cidr=$(PODS)]\ncommand: [proxy]\nenv: [{name: PODS, value: 10.0.0.0/8}]\n",
        "apiVersion: v1\nargs:\n- |\n  proxy --cidr=${X}\ncommand: [sh, -c]\n",
        "apiVersion: kyverno.io/v1\nkind: Policy\ncidr: '{{ x }}'\n",
        "apiVersion: v1\nannotations:\n  wasmgate.dev/allow-cidr-placeholders: \"true\"\ncidr: ${X}\n",
    ];
    for text in exempt {
        assert_silent(&config_map("addon.yaml", text));
        assert_denied(&config_map("addon.yaml", &format!("{text}---\npodCIDR: $Z\n")), "podCIDR", "$Z");
    }
}

#[test]
fn a_file_whose_reader_may_expand_it_only_warns() {
    assert_warned(&config_map("app.yaml", "allowed-cidr: ${X}"), "allowed-cidr", "${X}");
    assert_warned(&config_map("app", "allowed-cidr: ${POD_CIDR}\n"), "allowed-cidr", "${POD_CIDR}");
    assert_warned(&config_map("application.properties", "app.pod-cidr=${X}\n"), "pod-cidr", "${X}");
    assert_warned(&config_map("run", "proxy --cluster-cidr=$X\n"), "--cluster-cidr", "$X");
    assert_warned(&config_map("cni_network_config", r#"{"ipam": {"subnet": "__X__"}}"#), "subnet", "__X__");
    assert_denied(&config_map("app.yaml", "allowed-cidr: <office>\n"), "allowed-cidr", "<office>");
}
