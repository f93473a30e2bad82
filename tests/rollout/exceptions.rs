//! What an exception waives, and what it does not.

use serde_json::{Value, json};

use super::{deployment_of, pod_security, privileged_pod, run_on};
use crate::support::{Server, create_review};

fn config(policy: Value, mut exception: Value) -> Value {
    (exception["name"], exception["policies"]) = (json!("e"), json!([policy["name"]]));
    json!({"policies": [policy], "exceptions": [exception]})
}

fn refusals(policy: Value, exception: &Value, object: &Value) -> usize {
    let report = run_on(&["check", "-o", "json"], &config(policy, exception.clone()), object).json();
    report["findings"].as_array().unwrap().iter().filter(|it| it["level"] == "refused").count()
}

#[test]
fn each_key_narrows_what_is_waived_in_a_workload_and_in_its_pods() {
    let mut pod = privileged_pod("web", &["agent", "app"]);
    let mut deployment = deployment_of(&pod);
    deployment["metadata"]["labels"]["tier"] = json!("top");
    pod["metadata"] = json!({"name": "web-5d4-x", "labels": {"app": "web", "pod-template-hash": "5d4"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d4", "controller": true}]});
    for (exception, left) in [
        (json!({}), 0),
        (json!({"containers": ["agent"]}), 1),
        (json!({"containers": ["agent"], "codes": ["hostPorts"]}), 2),
        (json!({"codes": ["privileged"], "namespaces": ["default"], "expires": "2999-01-01T00:00:00Z"}), 0),
        (json!({"expires": "2020-01-01T00:00:00Z"}), 2),
        (json!({"namespaces": ["other"]}), 2),
        (json!({"kinds": ["Deployment"], "names": ["web"]}), 0),
        (json!({"kinds": ["DaemonSet"], "names": ["web"]}), 2),
        (json!({"names": ["we*"]}), 0),
        (json!({"names": ["we"]}), 2),
        (json!({"kinds": ["Pod"], "names": ["web"]}), 2),
        (json!({"kinds": ["Pod"], "names": ["web-*"]}), 0),
        (json!({"objectSelector": {"matchLabels": {"tier": "top"}}}), 2),
        (json!({"objectSelector": {"matchLabels": {"app": "web"}}}), 0),
        (json!({"objectSelector": {"matchLabels": {"app": "db"}}}), 2),
    ] {
        for object in [&pod, &deployment] {
            assert_eq!(
                refusals(pod_security("enforce"), &exception, object),
                left,
                "{exception} on {}",
                object["kind"]
            );
        }
    }
}

#[test]
fn a_cron_job_is_waived_with_its_pods_and_a_job_made_by_hand_is_refused_at_once() {
    let mut pod = privileged_pod("nightly-29900000-x", &["app"]);
    let spec = json!({"template": {"spec": pod["spec"]}});
    let owned = |name, kind, owner| json!({"name": name, "ownerReferences": [{"kind": kind, "name": owner, "controller": true}]});
    let job = |name| json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": owned(name, "CronJob", "nightly"), "spec": spec});
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"jobTemplate": {"spec": spec}}});
    pod["metadata"] = owned("nightly-29900000-x", "Job", "nightly-29900000");
    let exception = json!({"kinds": ["CronJob"], "names": ["nightly"]});
    let left = [cron_job, job("nightly-29900000"), pod, job("manual")]
        .map(|it| refusals(pod_security("enforce"), &exception, &it));
    assert_eq!(left, [0, 0, 0, 1]);
}

#[test]
fn the_exception_that_lasts_longest_gets_the_credit() {
    let until =
        |name, year| json!({"name": name, "policies": ["pss"], "expires": format!("{year}-01-01T00:00:00Z")});
    let config = json!({"policies": [pod_security("enforce")], "exceptions": [until("old", 2998), until("renewed", 2999)]});
    let report = run_on(&["check"], &config, &privileged_pod("web", &["app"])).success().stdout;
    assert!(report.contains("the exception renewed"), "{report}");
}

#[test]
fn a_withheld_edit_is_not_reported_as_made() {
    let policy = json!({"name": "defaults", "module": "builtin:pod-security-defaults"});
    let pod =
        json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let report =
        run_on(&["check"], &config(policy, json!({"codes": ["allowPrivilegeEscalation"]})), &pod).stdout;
    assert!(report.contains("set drop") && !report.contains("set allowPrivilegeEscalation"), "{report}");
}

#[test]
fn a_volume_is_waived_only_if_no_other_container_mounts_it() {
    let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let container = |name, mounts: &[&str]| json!({"name": name, "securityContext": context, "volumeMounts": Vec::from_iter(mounts.iter().map(|it| json!({"name": it})))});
    let policy =
        json!({"name": "pss", "module": "builtin:pod-security", "settings": {"level": "restricted"}});
    let exception = json!({"containers": ["agent"], "codes": ["hostPathVolumes"]});
    for (source, of_app, left) in [("hostPath", &[][..], 0), ("hostPath", &["logs"], 1), ("nfs", &[], 1)] {
        let spec = json!({"containers": [container("agent", &["logs"]), container("app", of_app)], "volumes": [{"name": "logs", source: {"path": "/"}}]});
        assert_eq!(
            refusals(policy.clone(), &exception, &json!({"apiVersion": "v1", "kind": "Pod", "spec": spec})),
            left,
            "{spec}"
        );
    }
}

#[test]
fn a_thousand_waived_findings_cannot_hide_another() {
    let mut pod = privileged_pod("web", &["agent", "app"]);
    pod["spec"]["containers"][0]["securityContext"] =
        json!({"capabilities": {"add": vec!["NET_ADMIN"; 1000]}});
    assert!(refusals(pod_security("enforce"), &json!({"containers": ["agent"]}), &pod) > 0);
}

#[test]
fn the_writer_is_told_the_exception_and_its_expiry() {
    let server =
        Server::with_config(config(pod_security("enforce"), json!({"expires": "2999-01-01T00:00:00Z"})));
    let verdict = server.review("/validate", &create_review(&privileged_pod("web", &["app"])));
    assert!(
        verdict.allowed
            && verdict.warns("waived by the exception e until 2999-01-01T00:00:00Z: spec.containers[0]"),
        "{:?}",
        verdict.warnings
    );
}

#[test]
fn an_exception_withholds_the_edits_that_it_covers() {
    let policy = json!({"name": "defaults", "module": "builtin:pod-defaults", "settings": {"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}}});
    let (both, limit) = (
        json!({"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}}),
        json!({"limits": {"memory": "1Gi"}}),
    );
    for (exception, expected) in [
        (json!({}), json!([null, null])),
        (json!({"containers": ["agent"]}), json!([null, both])),
        (json!({"codes": ["request"]}), json!([limit, limit])),
        (json!({"containers": ["app"], "codes": ["request"]}), json!([both, limit])),
    ] {
        let fixed = run_on(
            &["fix"],
            &config(policy.clone(), exception.clone()),
            &privileged_pod("web", &["agent", "app"]),
        );
        let fixed =
            fixed.success().says(&["waived by the exception e with no expiry: did not change"]).json();
        assert_eq!(
            json!([0, 1].map(|at| &fixed["spec"]["containers"][at]["resources"])),
            expected,
            "{exception}"
        );
    }
}

#[test]
fn a_mistake_in_an_exception_is_named() {
    let pod = privileged_pod("web", &["app"]);
    for (exception, cause) in [
        (json!({"namespaces": []}), "exceptions[0]: namespaces: an empty list"),
        (json!({"expires": "next week"}), "expires: \"next week\" is not a time"),
        (json!({"kinds": ["pods"]}), "is not a kind"),
        (json!({"container": ["a"]}), "unknown field `container`"),
    ] {
        run_on(&["check"], &config(pod_security("enforce"), exception), &pod).exits(2).says(&[cause]);
    }
    let unknown =
        json!({"policies": [pod_security("enforce")], "exceptions": [{"name": "e", "policies": ["psp"]}]});
    run_on(&["check"], &unknown, &pod).exits(1).says(&["the exception e names the unknown policy \"psp\""]);
}
