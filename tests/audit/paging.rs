use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{audit, audit_as, config, create_config_map, create_namespace};
use crate::support::guests::{denial, echo_policy};
use crate::support::{ControlPlane, wait_until};

fn names(report: &Value) -> Vec<&str> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["object"]["name"].as_str().unwrap())
        .collect()
}

fn fill(cluster: &ControlPlane, namespace: &str, count: usize, data: &Value) -> Vec<String> {
    create_namespace(cluster, namespace);
    let names: Vec<_> = (0..count).map(|number| format!("map-{number:03}")).collect();
    names.iter().for_each(|name| drop(create_config_map(cluster, namespace, name, data.clone())));
    names
}

fn empty(cluster: &ControlPlane, namespace: &str) {
    cluster.send("DELETE", &format!("/api/v1/namespaces/{namespace}/configmaps"), &json!({}));
}

pub fn each_object_is_seen_once_though_the_token_expires(cluster: &ControlPlane) {
    let stored = fill(cluster, "many", 260, &json!({}));
    let config = config(cluster, json!([echo_policy("all", denial(&"long ".repeat(190)), json!({}))]));
    let mut command = audit_as(cluster, "admin", &["-n", "many", "-o", "json", config]);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    stdout.read_line(&mut text).unwrap();

    // The findings fill the pipe before the last page, and the audit waits there while history is dropped.
    let page = "/api/v1/namespaces/many/configmaps?limit=1";
    let token = cluster.get(page).unwrap()["metadata"]["continue"].take();
    let (next_page, mut writes) = (format!("{page}&continue={}", token.as_str().unwrap()), 0);
    wait_until("a later token has expired", || {
        writes += 1;
        cluster.send(
            "PATCH",
            "/api/v1/namespaces/many",
            &json!({"metadata": {"labels": {"n": writes.to_string()}}}),
        );
        cluster.request_as("admin", "GET", &next_page).send().unwrap().status() == 410
    });
    create_config_map(cluster, "many", "new", json!({}));

    stdout.read_to_string(&mut text).unwrap();
    let ended = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&ended.stderr);
    assert_eq!(ended.status.code(), Some(1), "{stderr}");
    assert!(stderr.contains("250 objects so far") && !stderr.contains('\r'), "{stderr}");
    // The new object shows that the listing left its first snapshot.
    let expected: Vec<_> = stored.iter().map(String::as_str).chain(["new"]).collect();
    assert_eq!(names(&serde_json::from_str(&text).unwrap()), expected);
    empty(cluster, "many");
}

pub fn large_objects_shrink_the_page(cluster: &ControlPlane) {
    let stored = fill(cluster, "large", 6, &json!({"text": "x".repeat(1_000_000)}));
    let config = config(cluster, json!([echo_policy("all", denial("no"), json!({}))]));
    assert_eq!(names(&audit(cluster, "large", &[config]).exits(1).json()), stored);
    empty(cluster, "large");
}
