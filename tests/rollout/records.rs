//! Audit annotations, the decision log, and the room that an answer's text has.

use serde_json::{Value, json};

use super::{pod_security, privileged_pod};
use crate::support::guests::rules;
use crate::support::{Server, create_review, wait_for};

fn response(server: &Server, path: &str, object: &Value) -> Value {
    let answer =
        server.client.post(format!("{}{path}", server.url)).json(&create_review(object)).send().unwrap();
    answer.json::<Value>().unwrap()["response"].take()
}

#[test]
fn a_finding_is_annotated_and_logged_without_its_value() {
    let annotation = json!({"auditAnnotations": [{"key": "count", "valueExpression": "string(size(object.spec.containers))"}]});
    let cel =
        json!({"name": "cel", "module": "builtin:cel", "rules": rules("", "pods"), "settings": annotation});
    let images = json!({"name": "images", "module": "builtin:images"});
    let config = json!({"policies": [pod_security("monitor"), images, cel]});
    let server = Server::builder("serve").config(config).args(["--decision-log", "decisions"]).start();
    assert_eq!(
        response(&server, "/validate", &privileged_pod("fine", &[]))["auditAnnotations"],
        json!({"cel.count": "0"})
    );

    let mut pod = privileged_pod("web", &["app"]);
    pod["spec"]["containers"][0]["image"] = json!("private-image");
    let findings: Value = response(&server, "/validate", &pod)["auditAnnotations"]["findings"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let expected = json!([{"policy": "pss", "outcome": "would_deny", "codes": ["privileged"]}, {"policy": "images", "outcome": "denied", "codes": ["tag"]}]);
    assert_eq!(findings, expected);

    let log = wait_for("a line", || {
        std::fs::read_to_string(server.folder().join("decisions")).ok().filter(|it| it.ends_with('\n'))
    });
    let line: Value = log.parse().unwrap();
    assert_eq!(
        json!([line["operation"], line["object"]["name"], line["allowed"]]),
        json!(["CREATE", "web", false])
    );
    assert_eq!(line["policies"][1]["places"], json!(["spec.containers[0].image"]));
    assert!(
        line["policies"][1]["digest"].as_str().unwrap().starts_with("sha256:")
            && !log.contains("private-image"),
        "{log}"
    );
}

#[test]
fn a_log_that_cannot_be_written_costs_lines_and_no_verdict() {
    let flags = ["--decision-log", "/dev/full", "--metrics-listen", "127.0.0.1:0"];
    let server =
        Server::builder("serve").config(json!({"policies": [pod_security("monitor")]})).args(flags).start();
    (0..3).for_each(|_| {
        assert_eq!(response(&server, "/validate", &privileged_pod("web", &["app"]))["allowed"], true)
    });
    crate::support::wait_until("the lines are counted", || {
        super::monitoring::metrics(&server).contains("wasmgate_decision_log_dropped_total 3")
    });
}

#[test]
fn a_refusal_lists_its_violations_and_both_phases_warnings_fit_together() {
    let names: Vec<_> = (0..60).map(|at| format!("container-{at}")).collect();
    let pod = privileged_pod("web", &Vec::from_iter(names.iter().map(String::as_str)));
    let defaults =
        json!({"name": "defaults", "module": "builtin:pod-defaults", "settings": {"requests": {"cpu": "1"}}});
    let server = Server::with_config(json!({"policies": [defaults, pod_security("monitor")]}));
    let lengths = ["/mutate", "/validate"].map(|path| {
        response(&server, path, &pod)["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it.as_str().unwrap().len())
            .sum::<usize>()
    });
    assert!(lengths[0] + lengths[1] <= 4096 && lengths.iter().all(|length| *length > 1000), "{lengths:?}");

    let server = Server::with_config(json!({"policies": [pod_security("enforce")]}));
    let message = server.review("/validate", &create_review(&privileged_pod("web", &["a", "b"]))).message;
    assert!(
        message.starts_with("2 violations:\n- pss: spec.containers[0]") && message.lines().count() == 3,
        "{message}"
    );
}
