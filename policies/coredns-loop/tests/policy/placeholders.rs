//! What a template tool left in a Corefile.

use wasmgate_sdk::json;
use wasmgate_sdk::testing::Case;

use crate::samples::outcome;
use crate::{config_map, create, evaluate};

fn block(line: &str) -> String {
    format!(".:53 {{\n {line}\n}}\n")
}

#[test]
fn a_token_in_the_clusters_corefile_is_refused() {
    for token in
        ["{{ dns }}", "{{.DNS}}", "${DNS}", "$DNS", "$(DNS)", "<dns>", "__DNS__", "%{DNS}%", "10.0.0.${N}"]
    {
        let lines = [
            "forward . X",
            "forward X 192.0.2.1",
            "kubernetes X in-addr.arpa",
            "bind X",
            "prometheus X:9153",
            "forward . tls://192.0.2.1 {\n tls_servername X\n }",
            "X",
            "hosts {\n X a.test\n }",
        ];
        for text in lines.map(block).into_iter().chain(["X:53 {\n cache\n}".to_owned()]) {
            let text = text.replace('X', token);
            let verdict = evaluate(create(&text));
            assert!(
                matches!(&verdict.denials[..], [only] if only.message.contains("placeholder")),
                "{text}: {verdict:?}"
            );
        }
    }
}

#[test]
fn a_forward_without_an_upstream_is_refused() {
    for line in ["forward .", "forward . {\n  force_tcp\n }", "forward 192.0.2.1"] {
        assert!(evaluate(create(&block(line))).denials[0].message.contains("an upstream"), "{line}");
    }
}

#[test]
fn an_upstream_with_a_part_missing_is_refused() {
    for upstream in ["10.0..2", "10.0.0.", ".53:53", ":53", "tls://"] {
        let verdict = evaluate(create(&block(&format!("forward . {upstream}"))));
        assert!(
            verdict.denials.iter().any(|it| it.message.contains("a part missing")),
            "{upstream}: {verdict:?}"
        );
    }
    assert!(
        evaluate(create(&block("forward 2.0.192. 192.0.2.1:53 [2001:db8::1]:53 2001:db8::"))).is_silent()
    );
}

#[test]
fn a_word_in_capitals_gets_a_warning() {
    for line in ["forward . UPSTREAMNAMESERVER", "kubernetes CLUSTER_DOMAIN REVERSE_CIDRS"] {
        assert_eq!(outcome(&evaluate(create(&block(line)))), "warned", "{line}");
    }
}

#[test]
fn another_corefile_gets_a_warning_and_an_annotated_one_nothing() {
    let mut object = config_map(json!({"Corefile": block("forward . ${DNS}")}));
    object["metadata"] = json!({"name": "edge", "namespace": "apps"});
    assert_eq!(outcome(&evaluate(Case::create(object.clone()))), "warned");
    object["metadata"]["annotations"] = json!({"wasmgate.dev/allow-cidr-placeholders": "true"});
    assert!(evaluate(Case::create(object)).is_silent());
}

#[test]
fn what_coredns_or_the_node_cache_expands_passes() {
    for line in [
        "forward . {$DNS} {%OTHER%}",
        "forward . __PILLAR__UPSTREAM__SERVERS__",
        "forward . [fe80::1%eth0]:53",
        "template IN A test {\n  answer \"{{ .Name }} 60 IN A 192.0.2.1\"\n }",
        "rewrite name regex ^(.*)\\.test\\.$ {1}.svc",
        "log . \"{remote} <{name}>\"",
    ] {
        assert!(evaluate(create(&block(line))).is_silent(), "{line}");
    }
}
