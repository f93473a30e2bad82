//! What the server does with good and bad requests, flags and files.

use reqwest::Version;
use serde_json::json;

use crate::support::guests::{self, config_map, denial, replying};
use crate::support::{Run, Server, case_file, client_trusting, create_review, wait_until, wasmgate};

#[test]
fn speaks_both_http_versions_and_both_review_versions() {
    let server = Server::start();
    let builder = || client_trusting(&server.cert_dir.join("ca.crt"));
    for (client, version) in
        [(builder().http1_only(), Version::HTTP_11), (builder().http2_prior_knowledge(), Version::HTTP_2)]
    {
        let request = client.build().unwrap().post(format!("{}/mutate?timeout=10s", server.url));
        let response = request.json(&case_file("review-pod")).send().unwrap();
        assert_eq!((response.version(), response.status().as_u16()), (version, 200));
    }
    let mut review = case_file("review-pod");
    review["apiVersion"] = json!("admission.k8s.io/v1beta1");
    review["request"]["resource"] = json!(null);
    for path in ["/mutate", "/validate"] {
        let verdict = server.review(path, &review);
        assert!(verdict.allowed && verdict.patch.is_none() && verdict.warnings.is_empty(), "{verdict:?}");
    }
}

#[test]
fn bad_requests_are_refused_and_the_server_lives_on() {
    let server = Server::start();
    let review = create_review(&config_map("c")).to_string();
    let with_data = |data: String| review.replace(r#"{"a":"1"}"#, &data).into_bytes();
    let bodies = [
        (Vec::new(), 400, "expected a value"),
        (review.as_bytes()[..review.len() / 2].to_vec(), 400, "not JSON"),
        (b"\xff\xfe".to_vec(), 400, "invalid UTF-8"),
        (b"[]".to_vec(), 400, "apiVersion"),
        (br#"{"apiVersion":"admission.k8s.io/v1","request":null}"#.to_vec(), 400, "no request"),
        (review.replace("CREATE", "MAKE").into_bytes(), 400, "request.operation"),
        (with_data("[".repeat(100_000)), 400, "nested more than 128"),
        (with_data(format!("[{}0]", "0,".repeat(1_100_000))), 400, "JSON values"),
        (with_data(format!(r#"{{"a":"{}"}}"#, "x".repeat(8 << 20))), 413, "larger than 7 MiB"),
    ];
    for (body, status, cause) in bodies {
        let response = server.client.post(format!("{}/mutate", server.url)).body(body).send().unwrap();
        assert_eq!(response.status(), status, "{cause}");
        let text = response.text().unwrap();
        assert!(text.contains(cause), "{text}");
    }
    assert_eq!(server.client.get(format!("{}/mutate", server.url)).send().unwrap().status(), 405);
    assert!(server.create(&config_map("c")).allowed);
}

#[test]
fn an_update_of_a_large_object_passes() {
    let mut object = config_map("large");
    object["data"]["values.yaml"] = json!("podCIDR: 10.0.0.0/16\nname: ${NAME}\n".repeat(42_000));
    let verdict = Server::start().update(&object, &object);
    assert!(verdict.allowed && verdict.warnings.is_empty(), "{:?}", verdict.warnings);
}

#[test]
fn a_bad_config_stops_the_start_with_file_key_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("text.wasm"), "hello").unwrap();
    std::fs::write(folder.path().join("empty.wasm"), wat::parse_str("(module)").unwrap()).unwrap();
    let needy = r#"(module (import "env" "socket" (func)) (func (export "wasmgate_evaluate")))"#;
    std::fs::write(folder.path().join("needy.wasm"), wat::parse_str(needy).unwrap()).unwrap();
    let dns = |keys: &str| format!("policies: [{{name: dns, module: 'builtin:coredns-loop', {keys}}}]");
    let module = |name: &str| format!("policies: [{{name: m, module: '{name}'}}]");
    let configs = [
        ("policies: [".to_owned(), &["line 1"][..]),
        ("polices: []".to_owned(), &["unknown field `polices`"]),
        ("cluster: {clusterDNS: kube-dns}".to_owned(), &["cluster.clusterDNS", "IP address"]),
        (dns("mode: audit"), &["policies[0].mode", "`monitor`"]),
        (dns("settings: {upstream: []}"), &["policies[0] (dns)", "settings", "unknown field `upstream`"]),
        (dns("settings: {upstreams: [127.0.0.1]}"), &["upstreams", "127.0.0.1"]),
        (
            dns("rules: [{operations: [CREATE], apiGroups: [''], resources: [Pod]}]"),
            &["rules[0].resources", "Pod"],
        ),
        (dns("objectSelector: {matchLabels: {'a b': c}}"), &["objectSelector.matchLabels", "label key"]),
        (dns("matchConditions: [{name: c, expression: 'object.'}]"), &["matchConditions[0].expression"]),
        (dns("matchConditions: [{name: c, expression: 'obj.kind == 1'}]"), &["`obj` is not defined"]),
        (
            dns(&format!("matchConditions: [{{name: c, expression: '{}1 > 0'}}]", "1+".repeat(2000))),
            &["matchConditions[0]"],
        ),
        (dns("limits: {timeMs: 0}"), &["limits.timeMs"]),
        (module("builtin:dns"), &["no built-in \"dns\"", "coredns-loop"]),
        (module("gone.wasm"), &["policies[0] (m): module: gone.wasm", "No such file"]),
        (module("text.wasm"), &["text.wasm", "not a WebAssembly module"]),
        (module("empty.wasm"), &["empty.wasm", "wasmgate_evaluate"]),
        (module("needy.wasm"), &["needy.wasm", "env::socket"]),
    ];
    for (config, causes) in configs {
        std::fs::write(folder.path().join("config.yaml"), config).unwrap();
        let mut serve = wasmgate(&["serve", "--listen", "127.0.0.1:0", "--config", "config.yaml"]);
        serve.current_dir(&folder).run().exits(2).says(&["config.yaml"]).says(causes);
    }
}

#[test]
fn files_reload_and_a_bad_one_never_replaces_a_good_one() {
    let config = |mode: &str| format!("policies: [{{name: guest, module: m.wasm, mode: {mode}}}]");
    let server =
        Server::builder("serve").file("m.wasm", replying(&denial("first"))).config(config("enforce")).start();
    let write = |name: &str, bytes: &[u8]| std::fs::write(server.folder().join(name), bytes).unwrap();
    let message = || server.create(&config_map("c")).message;
    assert_eq!(message(), r#"guest: metadata.name = "c": first"#);

    write("m.wasm", &replying(&denial("second")));
    wait_until("the new module serves", || message().contains("second"));
    for (count, (name, bytes)) in
        [("m.wasm", &guests::echo()[..40]), ("config.yaml", b"")].into_iter().enumerate()
    {
        write(name, bytes);
        wait_until("the fault is logged", || {
            server.log().matches("kept the last good config").count() > count
        });
        assert!(message().contains("second"));
    }

    write("m.wasm", &replying(&denial("third")));
    write("config.yaml", config("monitor").as_bytes());
    wait_until("the fixed files serve", || server.create(&config_map("c")).warns("would have denied"));
}
