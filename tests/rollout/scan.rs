//! The background scan, with two replicas.

use serde_json::{Value, json};

use super::{monitoring, privileged_pod};
use crate::support::lab::{Lab, POLICIES};
use crate::support::{Server, create_review, repo, wait_for, wait_until};

const REPORT: &str = "/apis/openreports.io/v1alpha1/namespaces/default/reports/wasmgate";
const EXCEPTIONS: &str = "/apis/wasmgate.dev/v1/wasmpolicyexceptions";
const PODS: &str = "/api/v1/namespaces/default/pods";

fn scans(server: &Server) -> Vec<String> {
    server.log().lines().filter(|line| line.contains("scanned")).map(str::to_owned).collect()
}

#[test]
fn reports_follow_their_causes_and_outlive_the_leader() {
    let lab = Lab::start();
    lab.apply(std::fs::read_to_string(repo("deploy/openreports.yaml")).unwrap(), &[]).success();
    lab.create("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": {"name": "default"}}));
    let names: Vec<_> = (0..510).map(|at| format!("c{at}")).collect();
    lab.create(PODS, &privileged_pod("many", &Vec::from_iter(names.iter().map(String::as_str))));
    lab.create(PODS, &privileged_pod("web", &["app"]));
    let flags = ["--scan-interval", "1s", "--metrics-listen", "127.0.0.1:0"];
    let first = lab.replica(&[]).args(flags).start();
    let leader = lab.replica(&[]).args(flags).cert_dir(&first.cert_dir).start();
    lab.define("pss", json!({"module": "builtin:pod-security", "mode": "monitor"}));
    let report_with =
        |count: usize| wait_for("the report", || lab.get(REPORT).filter(|it| it["summary"]["fail"] == count));
    let report = report_with(511);
    assert_eq!(report["results"].as_array().unwrap().len(), 500);
    let result = &report["results"][0];
    assert_eq!(
        json!([result["policy"], result["rule"], result["resources"][0]["name"]]),
        json!(["pss", "privileged", "many"])
    );
    wait_until("the policy's status has the count", || {
        lab.get(&format!("{POLICIES}/pss")).unwrap()["status"]["violations"] == 511
    });

    let exception = |name: &str, spec: Value| {
        lab.create(EXCEPTIONS, &json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicyException", "metadata": {"name": name}, "spec": spec}));
    };
    let has_reasons = |name: &str, reasons: [&str; 2]| {
        let conditions = lab.get(&format!("{EXCEPTIONS}/{name}")).unwrap()["status"]["conditions"].take();
        [0, 1].map(|at| conditions[at]["reason"].clone()) == reasons
    };
    exception("many", json!({"policies": ["pss"], "names": ["many"]}));
    exception("typo", json!({"policies": ["psp"]}));
    exception("bad", json!({"policies": ["pss"], "codes": []}));
    let report = report_with(1);
    wait_until("each exception has its status", || {
        has_reasons("many", ["Active", "InUse"])
            && has_reasons("typo", ["UnknownPolicy", "Unused"])
            && has_reasons("bad", ["InvalidSpec", "NotScanned"])
    });
    leader.review("/validate", &create_review(&privileged_pod("web", &["app"])));
    monitoring::queries_fit(&wait_for("a count", || {
        Some(monitoring::metrics(&leader)).filter(|it| it.contains("violations{policy=\"pss\"} 1\n"))
    }));

    let earlier = scans(&first).len();
    drop(leader);
    wait_until("the other replica scans twice", || scans(&first).len() >= earlier + 2);
    assert!(
        scans(&first)[earlier..].iter().all(|line| line.ends_with("1 violations, 0 reports changed")),
        "{}",
        first.log()
    );
    assert_eq!(lab.get(REPORT), Some(report));
    lab.send("DELETE", &format!("{PODS}/web"), &json!({}));
    wait_until("the report goes with its cause", || lab.get(REPORT).is_none());
}
