//! `workloads`: a policy about Pods judges the templates of the kinds that make them.

use serde_json::{Value, json};

use crate::files::Folder;
use crate::support::lab::{Lab, VALIDATING, says};
use crate::support::{Run, Server, wait_until, wasmgate};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

fn deployment(image: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": image}]}});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}

fn images() -> Value {
    json!({"name": "images", "module": "builtin:images", "settings": {"registries": ["mirror.example"]}})
}

/// The place and the level of each finding.
fn check(policies: Value, object: &Value) -> Vec<String> {
    let folder = Folder::of(&[
        ("config.yaml", &json!({"policies": policies}).to_string()),
        ("in.json", &object.to_string()),
    ]);
    let report = folder.run(&["check", "--config", "config.yaml", "-f", "in.json", "-o", "json"]).json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|it| format!("{} {}", it["level"], it["message"]).replace('"', "").replace(" images:", ""))
        .collect()
}

#[test]
fn a_place_is_mapped_back_into_each_kind_of_workload() {
    let template = deployment("nginx:1")["spec"]["template"].take();
    for (api_version, kind) in [
        ("v1", "ReplicationController"),
        ("apps/v1", "DaemonSet"),
        ("apps/v1", "StatefulSet"),
        ("batch/v1", "Job"),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "spec": {"template": template}});
        assert!(
            check(json!([images()]), &object)[0]
                .starts_with("refused spec.template.spec.containers[0].image"),
            "{kind}"
        );
    }
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": template}}}});
    assert!(
        check(json!([images()]), &cron_job)[0]
            .starts_with("refused spec.jobTemplate.spec.template.spec.containers[0]")
    );
    for (workloads, count) in [(json!(false), 0), (json!(["jobs"]), 0), (json!(["cronjobs"]), 1)] {
        let mut policy = images();
        policy["workloads"] = workloads;
        assert_eq!(check(json!([policy]), &cron_job).len(), count);
    }
}

#[test]
fn a_template_is_judged_as_the_pod_that_the_mutators_make_of_it() {
    let mirror = json!({"name": "mirror", "module": "builtin:pod-defaults", "settings": {"registryMirrors": {"docker.io": "mirror.example"}}});
    assert_eq!(check(json!([mirror, images()]), &deployment("nginx:1")), [""; 0]);
    let restricted =
        json!({"name": "pss", "module": "builtin:pod-security", "settings": {"level": "restricted"}});
    assert_eq!(check(json!([restricted]), &deployment("nginx:1")).len(), 4);
    assert_eq!(
        check(
            json!([{"name": "fill", "module": "builtin:pod-security-defaults"}, restricted]),
            &deployment("nginx:1")
        ),
        [""; 0]
    );

    let patch =
        "[JSONPatch{op: 'add', path: '/spec/containers/0', value: {'name': 'proxy', 'image': 'envoy:1'}}]";
    let rules = json!([{"operations": ["CREATE"], "apiGroups": [""], "resources": ["pods"]}]);
    let inject = json!({"name": "inject", "module": "builtin:cel", "rules": rules, "settings": {"mutations": [{"jsonPatch": {"expression": patch}}]}});
    let findings = check(json!([inject, images()]), &deployment("nginx:1"));
    assert!(
        findings[0].starts_with("refused spec.template.spec.containers: ") && findings[0].contains("proxy"),
        "{findings:?}"
    );
    assert!(
        findings[1].starts_with("refused spec.template.spec.containers[0].image = \\nginx"),
        "{findings:?}"
    );
}

#[test]
fn selectors_and_conditions_are_matched_against_the_pod() {
    for (key, value, count) in [
        ("objectSelector", json!({"matchLabels": {"app": "web"}}), 1),
        ("objectSelector", json!({"matchLabels": {"app": "db"}}), 0),
        (
            "matchConditions",
            json!([{"name": "c", "expression": "object.spec.containers[0].name == 'app'"}]),
            1,
        ),
        ("matchConditions", json!([{"name": "c", "expression": "request.kind.kind != 'Pod'"}]), 0),
    ] {
        let mut policy = images();
        policy[key] = value;
        assert_eq!(check(json!([policy]), &deployment("nginx:1")).len(), count, "{policy}");
    }
}

#[test]
fn the_key_is_refused_where_it_could_do_nothing() {
    for (module, workloads, cause) in [
        ("ingress-tls", json!(true), "validating policy with a rule"),
        ("images", json!(["Job"]), "\"Job\" is not one of"),
    ] {
        let config = json!({"policies": [{"name": "p", "module": format!("builtin:{module}"), "workloads": workloads}]});
        Folder::of(&[("c.yaml", &config.to_string())])
            .run(&["check", "--config", "c.yaml", "-f", "c.yaml"])
            .exits(2)
            .says(&[cause]);
    }
}

#[test]
fn a_cluster_refuses_a_new_template_and_lets_an_old_workload_scale() {
    let lab = Lab::start();
    lab.create(DEPLOYMENTS, &deployment("nginx:1"));
    let mut narrowed = images();
    (narrowed["name"], narrowed["objectSelector"]) =
        (json!("narrowed"), json!({"matchLabels": {"app": "db"}}));
    let config = json!({"policies": [images(), narrowed]});
    let server = Server::builder("serve").config(&config).register(&lab).start();
    let patch =
        |spec: Value| lab.send("PATCH", &format!("{DEPLOYMENTS}/web?dryRun=All"), &json!({"spec": spec}));
    wait_until("a new template is refused", || {
        says(&patch(deployment("nginx:2")["spec"].take()).1, "spec.template.spec.containers[0].image")
    });
    assert_eq!(patch(json!({"replicas": 3})).0, 200);
    assert_eq!(patch(deployment("mirror.example/nginx:2")["spec"].take()).0, 200);
    assert_eq!(lab.dry_run("/apis/apps/v1/namespaces/kube-system/deployments", &deployment("nginx")).0, 201);

    // An outage must not block the workloads whose Pods a selector leaves out.
    let webhooks = lab.get(VALIDATING).unwrap()["webhooks"].take();
    let takes_deployments = |it: &&Value| it["rules"].to_string().contains("deployments");
    let policies: Vec<_> = webhooks
        .as_array()
        .unwrap()
        .iter()
        .filter(takes_deployments)
        .map(|it| &it["failurePolicy"])
        .collect();
    assert_eq!(policies, ["Fail", "Ignore"]);

    let mut audit = wasmgate(&["audit", "--skip", "helm", "--config", "config.yaml"]);
    std::fs::write(server.folder().join("config.yaml"), config.to_string()).unwrap();
    let report =
        audit.current_dir(server.folder()).env("KUBECONFIG", lab.kubeconfig("admin")).run().exits(1).stdout;
    assert!(
        report.contains("Deployment") && report.contains("spec.template.spec.containers[0].image"),
        "{report}"
    );
}
