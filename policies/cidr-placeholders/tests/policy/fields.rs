//! Typed fields, annotations and custom resources.

use wasmgate_sdk::json;

use crate::support::*;

#[test]
fn every_token_form_is_refused() {
    for token in TOKENS {
        assert_denied(&resource("v1", "Node", json!({"podCIDRs": ["fd00::/64", token]})), "podCIDRs", token);
        assert_denied(&custom(json!({"cidr": format!("10.0.0.0/8,{token}")})), "cidr", token);
        assert_denied(&custom(json!({"peer": format!("10.200.{token}.0/24")})), "peer", token);
    }
}

#[test]
fn a_slot_is_known_by_the_end_of_its_name() {
    let slots = "cidr CIDRs cidr_block cidrBlocks clusterPoolIPv4PodCIDRList toCIDRSet podSubnet SUBNETS \
        service-cluster-ip-range authorizedIPRanges sourceRange loadBalancerSourceRanges";
    for key in slots.split_whitespace() {
        assert_denied(&custom(json!({key: "${X}"})), key, "${X}");
    }
    let others =
        "cidrMaskSize subnetId range network address addresses except dst olm.skipRange resourceRange";
    for key in others.split(' ') {
        assert_silent(&custom(json!({key: "${X}", "cidrs": []})));
    }
    assert_silent(&custom(json!({"subnets": [{"zone": "${ZONE}", "cidr": "10.0.0.0/24"}]})));
}

#[test]
fn a_slot_is_known_by_its_context() {
    let block = json!({"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.1.0.0/16", "$DB"]}});
    let policy = resource("networking.k8s.io/v1", "NetworkPolicy", json!({"egress": [{"to": [block]}]}));
    assert_denied(&policy, "except", "$DB");
    assert_denied(&custom(json!({"toCIDRSet": [{"cidr": "::/0", "except": ["<db>"]}]})), "except", "<db>");
    assert_denied(&custom(json!({"ipam": {"routes": [{"dst": "${X}"}]}})), "dst", "${X}");
    let pool = resource("metallb.io/v1beta1", "IPAddressPool", json!({"addresses": ["192.0.2.1-${LAST}"]}));
    assert_denied(&pool, "addresses", "${LAST}");
}

#[test]
fn an_address_is_known_by_its_shape() {
    let addresses = [
        "${N}.0.0/16",
        "${N}.0/24",
        "10.0.0.0/${N}",
        "10.0.1${N}.0/24",
        "192.168.${N}.1",
        "fd00:10:${N}::/64",
    ];
    for address in addresses {
        assert_denied(&custom(json!({"peer": address})), "peer", "${N}");
    }
    let others =
        ["1.2.${N}", "1.0.0.${N}", "${N}/32", "10.0.0.1/${N}", "http://10.0.0.0/${N}", "v1.${N}.0/24"];
    for other in others {
        assert_silent(&custom(json!({"peer": other, "cidrs": []})));
    }
    assert_silent(&custom(json!({"version": "10.0.1.${BUILD}"})));
}

#[test]
fn holes_are_refused() {
    for hole in [
        "/32",
        "/",
        "10.200..0/24",
        "10.200..0",
        "10.0.0.0/",
        ".0.0/16",
        "10.0.0./24",
        "fd00::/",
        "fd00:::/64",
    ] {
        assert_denied(&custom(json!({"cidrs": format!("192.0.2.0/24, {hole}")})), "cidrs", hole);
    }
}

#[test]
fn a_slot_need_not_hold_a_valid_cidr() {
    let legal = [
        "",
        "auto",
        "none",
        "usePodCidr",
        "::/0",
        "::ffff:10.0.0.0/104",
        "fe80::1%eth0",
        "10.0.0.1",
        "192.168.1.",
        "10.0.0.1-10.0.0.9",
        "10.0.0.1..10.0.0.9",
        "subnet-0a1b",
        "/subscriptions/1/subnets/a",
        "net__a__b",
        "10.0.0.0/8,",
        "10.0.0.0/8 # was ${OLD}",
    ];
    for value in legal {
        assert_silent(&custom(json!({"subnet": value, "cidr": value})));
    }
}

#[test]
fn arguable_values_only_warn() {
    assert_warned(&custom(json!({"subnet": "${SUBNET_ID}"})), "subnet", "${SUBNET_ID}");
    assert_warned(&custom(json!({"subnet": "${CLUSTER}-private"})), "subnet", "${CLUSTER}");
    assert_warned(&custom(json!({"cidr": "POD_CIDR"})), "cidr", "POD_CIDR");
    assert_warned(&custom(json!({"cidr": "x.x.x.x/x"})), "cidr", "x.x.x.x/x");
    assert_warned(&config_map("allowed-cidr", "${X}"), "allowed-cidr", "${X}");
    assert_denied(&custom(json!({"podSubnet": "10.${NODE_ID}.0.0/16"})), "podSubnet", "${NODE_ID}");
}

#[test]
fn a_name_makes_a_slot_of_its_value() {
    let arguments =
        json!({"extraArgs": [{"name": "v", "value": "${V}"}, {"name": "cluster-cidr", "value": "${X}"}]});
    assert_denied(&custom(arguments), "cluster-cidr", "${X}");
    assert_denied(&custom(json!({"extraArgs": ["--pod-cidr", "${X}", "${Y}"]})), "--pod-cidr", "${X}");
    assert_denied(&custom(json!({"kube-proxy-arg": ["cluster-cidr=${X}"]})), "cluster-cidr", "${X}");
    assert_denied(&custom(json!({"tags": "cidr=${X},owner=${Y}"})), "cidr", "${X}");
}

#[test]
fn cluster_api_objects_are_checked_except_what_runs_on_the_machine() {
    let network = json!({"clusterNetwork": {"pods": {"cidrBlocks": ["${POD_CIDR:=192.168.0.0/16}"]}}});
    let cluster = resource("cluster.x-k8s.io/v1beta1", "Cluster", network);
    assert_denied(&cluster, "cidrBlocks", "${POD_CIDR:=192.168.0.0/16}");
    let config = |spec| resource("bootstrap.cluster.x-k8s.io/v1beta1", "KubeadmConfig", spec);
    let file = |path: &str| config(json!({"files": [{"path": path, "content": "podCIDR: ${X}\n"}]}));
    assert_denied(&file("/etc/kubernetes/kubelet.yaml"), "podCIDR", "${X}");
    assert_silent(&file("/etc/kubernetes/kubelet.yaml.tmpl"));
    assert_silent(&config(json!({
        "preKubeadmCommands": ["ip route add 10.200.${i}.0/24 dev eth0"],
        "kubeletExtraArgs": {"pod-cidr": "{{ ds.meta_data.pod_cidr }}"},
    })));
}

#[test]
fn helm_values_are_checked_except_what_the_chart_renders() {
    let release = |values| resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({"values": values}));
    assert_denied(&release(json!({"ipv4NativeRoutingCIDR": "${PODS}"})), "ipv4NativeRoutingCIDR", "${PODS}");
    assert_silent(&release(json!({"podCIDR": "{{ .Values.global.pods }}", "ipam": {"subnet": ""}})));
}

#[test]
fn flux_patches_are_expanded_only_with_post_build() {
    let patches = json!([{"patch": "- op: add\n  path: /spec/podCIDR\n  value: ${PODS}\n"}]);
    let kustomization = |spec| resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec);
    assert_silent(&kustomization(json!({"patches": patches, "postBuild": {"substituteFrom": []}})));
    assert_denied(&kustomization(json!({"patches": patches})), "podCIDR", "${PODS}");
}

#[test]
fn objects_that_are_templates_are_exempt() {
    let spec = json!({"cidr": "{{ request.object.spec.cidr }}", "args": ["--cidr=$(params.cidr)"]});
    for group in
        ["kyverno.io", "policies.kyverno.io", "tekton.dev", "triggers.tekton.dev", "argoproj.io", "kro.run"]
    {
        assert_silent(&resource(&format!("{group}/v1"), "Any", spec.clone()));
    }
    assert!(run(&resource("notkyverno.io/v1", "Any", spec.clone())).is_denied());
    assert_silent(&resource("v1", "Secret", spec));
    assert_silent(&custom(json!({"labels": {"cidr": "{{ $labels.cidr }}"}})));
}

#[test]
fn records_are_not_checked() {
    let mut object = custom(json!({"description": "Set podCIDR: ${X} first", "hint": "bad pod CIDR: ${X}"}));
    object["status"] = json!({"cidr": "${X}"});
    object["metadata"]["managedFields"] = json!([{"cidr": "${X}"}]);
    object["metadata"]["annotations"] = json!({
        "kapp.k14s.io/original": r#"{"cidr":"${X}"}"#,
        "kubernetes.io/change-cause": "kubectl set env ds/net POD_CIDR=${X}",
    });
    assert_silent(&object);
}

#[test]
fn messages_stay_short_and_few() {
    let verdict = run(&custom(json!({format!("{}\ncidr", "é".repeat(300)): "$X,".repeat(5000)})));
    assert_eq!(verdict.denials.len(), 50);
    assert!(
        verdict.denials.iter().all(|denial| denial.message.len() < 170 && !denial.message.contains('\n'))
    );
}

#[test]
fn an_exempt_object_stays_exempt_inside_another() {
    let wrapped = |api_version| {
        custom(json!({"manifests": [resource(api_version, "Policy", json!({"cidr": "{{x}}"}))]}))
    };
    assert_silent(&wrapped("kyverno.io/v1"));
    assert_denied(&wrapped("cilium.io/v2"), "cidr", "{{x}}");
}
