//! Shutdown, overload, slow clients and slow policies, metrics and logs.

use std::io::Read;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::guests::{self, config_map, denial, echo_policy, pod, rules};
use crate::support::{PATIENCE, Server, client_trusting, create_review, wait_until};

#[test]
fn after_sigterm_it_answers_and_sends_clients_away_then_exits() {
    let mut server = Server::builder("serve").args(["--drain-seconds", "600"]).start();
    let client = client_trusting(&server.cert_dir.join("ca.crt")).http1_only().build().unwrap();
    let review = || {
        client.post(format!("{}/mutate", server.url)).json(&create_review(&config_map("c"))).send().unwrap()
    };
    assert_eq!(review().headers().get("connection"), None);

    server.process.signal("TERM");
    wait_until("it is not ready", || {
        client.get(format!("{}/readyz", server.url)).send().unwrap().status() == 503
    });
    for _ in 0..3 {
        let answer = review();
        assert_eq!(answer.status(), 200);
        assert_eq!(answer.headers()["connection"], "close");
    }
    server.process.signal("INT");
    server.process.wait().success();
}

#[test]
fn a_silent_connection_is_closed() {
    let server = Server::start();
    let mut connection = TcpStream::connect(server.address()).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(connection.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_looping_policy_holds_up_only_what_it_matches() {
    let policies = [
        json!({"name": "loops", "module": "loop.wasm", "failurePolicy": "Ignore", "limits": {"timeMs": 5000}}),
        echo_policy("strict", json!({"warnings": [{"message": "heard"}]}), json!({"rules": rules("", "*")})),
    ];
    let builder =
        Server::builder("serve").file("loop.wasm", guests::looping()).file("echo.wasm", guests::echo());
    let server = builder.config(json!({"policies": policies})).start();
    std::thread::scope(|scope| {
        let stuck: Vec<_> = (0..12).map(|_| scope.spawn(|| server.create(&config_map("c")))).collect();
        for _ in 0..20 {
            assert_eq!(server.create(&pod("p", "default")).warnings, ["strict: heard"]);
        }
        assert!(stuck.iter().any(|request| !request.is_finished()), "the others did not overtake");
        // Most never get a turn, yet each is answered, and the policy after the slow one has its say.
        for request in stuck {
            let verdict = request.join().unwrap();
            assert!(
                verdict.allowed && verdict.warns("ran out of time") && verdict.warns("heard"),
                "{verdict:?}"
            );
        }
    });
}

#[test]
fn overload_is_shed_and_the_server_recovers() {
    let config =
        "policies: [{name: loops, module: loop.wasm, failurePolicy: Ignore, limits: {timeMs: 4000}}]";
    let server = Server::builder("serve").file("loop.wasm", guests::looping()).config(config).start();
    let client = client_trusting(&server.cert_dir.join("ca.crt")).http1_only().build().unwrap();
    let object = config_map("large");
    // Trailing space counts against the memory for requests, and costs next to nothing to parse.
    let body = bytes::Bytes::from(create_review(&object).to_string() + &" ".repeat(6 << 20));
    let send = || {
        client.post(format!("{}/mutate", server.url)).body(body.clone()).send().map(|it| it.status().as_u16())
    };
    let statuses: Vec<u16> = std::thread::scope(|scope| {
        let requests: Vec<_> = (0..48).map(|_| scope.spawn(send)).collect();
        requests.into_iter().map(|request| request.join().unwrap().unwrap()).collect()
    });
    assert!(
        statuses.contains(&429) && statuses.iter().all(|status| [200, 408, 429].contains(status)),
        "{statuses:?}"
    );
    assert!(server.create(&pod("p", "default")).allowed);
}

#[test]
fn metrics_and_logs_name_policies_and_hold_no_contents() {
    let denies = json!({"denials": [{"path": "/data/a", "message": "no"}]});
    let policies = [
        echo_policy("denies", denies, json!({"rules": rules("", "*")})),
        echo_policy("fails", json!({"error": "private-text"}), json!({"failurePolicy": "Ignore"})),
    ];
    let mut server = Server::builder("serve")
        .file("echo.wasm", guests::echo())
        .config(json!({"policies": policies}))
        .args(["--metrics-listen", "127.0.0.1:0", "--log-format", "json", "--log-level", "debug"])
        .start();
    let mut object = config_map("c");
    object["data"]["a"] = json!("private-text");
    assert_eq!(server.create(&object).message, r#"denies: data.a = "private-text": no"#);
    object["kind"] = json!("Secret");
    assert_eq!(server.create(&object).message, "denies: data.a = (hidden): no");
    assert!(server.review("/validate", &create_review(&object)).allowed);

    let rest = server.process.wait_for_line("metrics are at ");
    let metrics = server.client.get(rest.split('"').next().unwrap()).send().unwrap().text().unwrap();
    for line in [
        r#"wasmgate_requests_total{phase="mutating",outcome="denied"} 2"#,
        r#"wasmgate_requests_total{phase="validating",outcome="allowed"} 1"#,
        r#"wasmgate_policy_evaluations_total{policy="denies",outcome="denied"} 2"#,
        r#"wasmgate_policy_evaluations_total{policy="fails",outcome="failed"} 1"#,
        r#"wasmgate_policy_duration_seconds_count{policy="denies"} 2"#,
        "wasmgate_failed_loads 0",
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in {metrics}");
    }
    assert!(!metrics.contains("wasmgate_certificate_expiry_timestamp_seconds 0\n"));
    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["policy"] == "fails" && line["level"] == "WARN"));
    assert!(!(metrics + &server.log()).contains("private-text"));
}

#[test]
fn a_stale_registration_runs_every_policy() {
    let policies = [echo_policy("closed", denial("no"), json!({}))];
    let server = Server::builder("serve")
        .file("echo.wasm", guests::echo())
        .config(json!({"policies": policies}))
        .start();
    assert!(!server.review("/mutate/ignore/0123", &create_review(&config_map("c"))).allowed);
}

#[test]
fn a_looping_policy_leaves_time_for_the_next() {
    let config = "policies: [{name: loops, module: loop.wasm, failurePolicy: Ignore, limits: {timeMs: 9000}},
        {name: cidr, module: 'builtin:cidr-placeholders'}]";
    let server = Server::builder("serve").file("loop.wasm", guests::looping()).config(config).start();
    let mut object = config_map("c");
    object["data"] = json!({"cluster-cidr": "${POD_CIDR}"});
    assert!(
        server
            .review("/mutate?timeout=8s", &create_review(&object))
            .message
            .starts_with("cidr: data.cluster-cidr")
    );
}

#[test]
fn it_gives_no_verdict_before_it_has_read_the_clusters_policies() {
    // Nothing answers at this port, which the test holds.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}}]});
    let builder =
        Server::builder("serve").file("kubeconfig", kubeconfig.to_string()).env("KUBECONFIG", "kubeconfig");
    let server = builder.args(["--register"]).listen();
    let review =
        server.client.post(format!("{}/validate", server.url)).json(&create_review(&config_map("c")));
    assert_eq!(review.send().unwrap().status(), 503);
    assert_eq!(server.client.get(format!("{}/readyz", server.url)).send().unwrap().status(), 503);
}
