//! `check` and `fix` on a node's own files.

use crate::files::{Folder, GOOD, on_stdin, places};

const CNI: &str = "{\n  \"cniVersion\": \"1.0.0\",\n  \"type\": \"bridge\",\n  \"ipam\": {\"ranges\": [[{\"subnet\": VALUE}]]}\n}\n";
const KUBELET: &str =
    "kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\npodCIDR: VALUE\n";
const PROXY: &str =
    "kind: KubeProxyConfiguration\napiVersion: kubeproxy.config.k8s.io/v1alpha1\nclusterCIDR: VALUE\n";
const COREFILE: &str = "# DNS\n.:53 {\n    forward . 127.0.0.1 # upstream\n    loop\n}\n";
const CONFIG: &str = "\
policies:
- {name: dns, module: 'builtin:coredns-loop', settings: {upstreams: [192.0.2.53]}}
- {name: kubelet, module: 'builtin:kubelet-resolv-conf', settings: {path: /run/systemd/resolve/resolv.conf}}
";

#[test]
fn placeholders_are_found_whether_or_not_the_file_parses() {
    let folder = Folder::of(&[
        ("10-bridge.conf", &CNI.replace("VALUE", "\"${POD_CIDR}\"")),
        ("20-bare.conflist", &CNI.replace("VALUE", "${POD_CIDR}")),
        ("30-good.json", &CNI.replace("VALUE", "\"10.200.0.0/24\"")),
        ("kubeadm.yaml", &format!("{GOOD}---\n{}", KUBELET.replace("VALUE", "{{ pod_cidr }}"))),
        ("proxy.conf", &PROXY.replace("VALUE", "\"${CLUSTER_CIDR}\"")),
    ]);
    assert_eq!(
        places(&folder.run(&["check", "-f", ".", "-o", "json"]).exits(1), "refused"),
        ["./10-bridge.conf:4:36", "./20-bare.conflist:4:35", "./kubeadm.yaml:7:10", "./proxy.conf:3:15"]
    );
}

#[test]
fn standard_input_is_recognised_by_content() {
    for text in
        [CNI.replace("VALUE", "${POD_CIDR}"), KUBELET.replace("VALUE", "{{ pod_cidr }}"), COREFILE.to_owned()]
    {
        assert_eq!(on_stdin("fix", &text).exits(1).says(&["refused"]).stdout, text);
    }
    on_stdin("fix", ".:53\nforward . 127.0.0.1\n").exits(1).says(&["coredns-loop: \"127.0.0.1\": "]);
    on_stdin("check", &COREFILE.replace("127.0.0.1", "192.0.2.1")).success();
}

#[test]
fn a_node_file_that_is_broken_in_another_way_is_not_passed() {
    on_stdin("check", &CNI.replace("VALUE", "\"10.0.0.0/24\","))
        .exits(2)
        .says(&["not valid JSON", "<stdin>:4:"]);
    on_stdin("check", &KUBELET.replace("VALUE", "a: b")).exits(2).says(&["<stdin>:3:"]);
}

#[test]
fn repairs_keep_every_other_byte() {
    let kubelet = KUBELET.replace("VALUE", "10.200.0.0/24 # mine");
    let folder =
        Folder::of(&[("config", CONFIG), ("node/Corefile", COREFILE), ("node/kubelet.yaml", &kubelet)]);
    let fix = |more: &[&str]| folder.run(&[&["fix", "--config", "config", "-f"], more].concat());
    let repaired = COREFILE.replace("127.0.0.1", "192.0.2.53");
    assert_eq!(
        fix(&["node/Corefile"]).success().says(&["changed the file: ", "Corefile:3:15"]).stdout,
        repaired
    );
    fix(&["node"]).exits(2).says(&["use --write"]);
    fix(&["node", "--write"]).success();
    assert_eq!(folder.read("node/Corefile"), repaired);
    let added = "resolvConf: /run/systemd/resolve/resolv.conf\n";
    assert_eq!(
        folder.read("node/kubelet.yaml").split_once(added).map(|(a, b)| [a, b].concat()),
        Some(kubelet)
    );
}
