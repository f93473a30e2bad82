//! The commands that read what a cluster has in force, and `check` with old objects from files.

use serde_json::{Value, json};

use super::{deployment_of, pod_security, privileged_pod, run_on};
use crate::files::Folder;
use crate::support::guests::rules;
use crate::support::lab::{Lab, POLICIES};
use crate::support::{Output, Run, scenarios, wait_until, wasmgate};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

fn in_cluster(lab: &Lab, folder: &Folder, args: &[&str]) -> Output {
    wasmgate(args).current_dir(&folder.0).env("KUBECONFIG", lab.kubeconfig("admin")).run()
}

#[test]
fn commands_read_what_is_in_force() {
    let lab = Lab::start();
    let folder = Folder::of(&[("in.json", &deployment_of(&privileged_pod("old", &["app"])).to_string())]);
    in_cluster(&lab, &folder, &["check", "--in-force", "-f", "in.json"]).exits(2).says(&["not registered"]);
    lab.apply(folder.read("in.json"), &[]).success();
    let _server = lab.replica(&[pod_security("enforce")]).start();
    wait_until("it acts", || {
        lab.dry_run(DEPLOYMENTS, &deployment_of(&privileged_pod("new", &["app"]))).0 == 403
    });
    scenarios!(
        check_takes_config_and_exceptions_and_updates(&lab),
        a_new_module_keeps_its_mode_and_its_digest(&lab)
    );
}

fn check_takes_config_and_exceptions_and_updates(lab: &Lab) {
    let mut scaled = deployment_of(&privileged_pod("old", &["app"]));
    scaled["spec"]["replicas"] = json!(3);
    let folder = Folder::of(&[
        ("old.json", &scaled.to_string()),
        ("new.json", &deployment_of(&privileged_pod("new", &["app"])).to_string()),
    ]);
    let check = |file| in_cluster(lab, &folder, &["check", "--in-force", "-f", file]);
    check("old.json").success();
    check("new.json").exits(1);
    let spec = json!({"policies": ["pss"], "names": ["new"]});
    lab.apply(json!({"apiVersion": "wasmgate.dev/v1", "kind": "WasmPolicyException", "metadata": {"name": "e"}, "spec": spec}), &[]).success();
    assert!(check("new.json").success().stdout.contains("waived by the exception e"));
    assert!(in_cluster(lab, &folder, &["audit", "--in-force"]).exits(1).stdout.contains("pss"));
}

fn a_new_module_keeps_its_mode_and_its_digest(lab: &Lab) {
    let folder = Folder::of(&[]);
    let ship = |version: &str, flags: &[&str]| {
        let description =
            json!({"abi": 1, "name": "mine", "summary": version, "rules": rules("", "pods")}).to_string();
        let module = format!(
            r#"(module (@custom "wasmgate.policy" {description:?}) (memory (export "memory") 1) (func (export "wasmgate_evaluate")))"#
        );
        std::fs::write(folder.0.path().join("m.wasm"), wat::parse_str(module).unwrap()).unwrap();
        in_cluster(lab, &folder, &[&["policy", "manifest", "m.wasm"], flags].concat()).success().stdout
    };
    let mode = || lab.get(&format!("{POLICIES}/mine")).unwrap()["spec"]["mode"].take();
    for (version, flags, expected) in [
        ("1", &["--mode", "monitor"][..], "monitor"),
        ("2", &[], "monitor"),
        ("3", &["--mode", "enforce"], "enforce"),
    ] {
        lab.apply(ship(version, flags), &["--server-side"]).success();
        assert_eq!(mode(), expected);
    }
    lab.wait_for_reason("mine", "Loaded");
    lab.apply(ship("4", &[]).split("---").next().unwrap(), &["--server-side"]).success();
    assert!(
        lab.wait_for_reason("mine", "BadModule")["message"]
            .as_str()
            .unwrap()
            .contains("the policy pins sha256:")
    );
}

#[test]
fn old_manifests_make_a_write_an_update() {
    let rule = json!({"validations": [{"expression": "oldObject == null || object.spec.replicas >= oldObject.spec.replicas"}]});
    let config = json!({"policies": [{"name": "p", "module": "builtin:cel", "rules": rules("apps", "deployments"), "settings": rule}]});
    let mut old = deployment_of(&privileged_pod("web", &["app"]));
    let new = old.to_string();
    old["spec"]["replicas"] = json!(3);
    let folder =
        Folder::of(&[("c.yaml", &config.to_string()), ("old/a.json", &old.to_string()), ("new.json", &new)]);
    folder.run(&["check", "--config", "c.yaml", "-f", "new.json"]).success();
    folder.run(&["check", "--config", "c.yaml", "-f", "new.json", "--old", "old"]).exits(1);
}

#[test]
fn a_namespace_selector_that_cannot_be_decided_is_not_checked() {
    let mut policy = pod_security("enforce");
    policy["namespaceSelector"] = json!({"matchLabels": {"env": "prod"}});
    let report =
        run_on(&["check"], &json!({"policies": [policy]}), &privileged_pod("web", &["app"])).exits(2).stdout;
    assert!(report.contains("needs the labels of the Namespace \"default\""), "{report}");
    policy["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"] = json!("shop");
    run_on(&["check"], &json!({"policies": [policy]}), &privileged_pod("web", &["app"])).success();
}

#[test]
fn fail_on_chooses_what_fails() {
    let labels =
        json!({"name": "labels", "module": "builtin:default-metadata", "settings": {"labels": {"a": "b"}}});
    for (policy, codes) in
        [(pod_security("enforce"), [1, 1, 1]), (labels, [0, 1, 1]), (pod_security("monitor"), [0, 0, 1])]
    {
        let run = |level| {
            run_on(
                &["check", "--fail-on", level],
                &json!({"policies": [policy]}),
                &privileged_pod("web", &["app"]),
            )
            .code
        };
        assert_eq!(["refused", "changed", "warning"].map(run), codes, "{policy}");
    }
}

#[test]
fn a_preview_counts_a_workload_once_and_its_exceptions_cover_no_more_than_is_there() {
    let pod = privileged_pod("web", &["app"]);
    let mut objects = vec![deployment_of(&pod), privileged_pod("fine", &[])];
    objects.extend((0..50).map(|at| {
        let owner = json!({"kind": "ReplicaSet", "name": "web-5d4", "controller": true});
        let metadata = json!({"name": format!("web-5d4-{at}"), "labels": {"pod-template-hash": "5d4"}, "ownerReferences": [owner]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]})
    }));
    let images = json!({"name": "images", "module": "builtin:images", "settings": {"requireDigest": true}, "mode": "monitor"});
    let config = |policies: Value| json!({"policies": policies}).to_string();
    let folder = Folder::of(&[
        ("all.json", &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()),
        ("more.json", &deployment_of(&privileged_pod("web", &["app", "extra"])).to_string()),
        ("old.yaml", &config(json!([images]))),
        ("new.yaml", &config(json!([images, pod_security("enforce")]))),
    ]);
    let preview = |flags: &[&str]| {
        folder.run(&[&["preview", "--current-config", "old.yaml", "-f", "all.json"], flags].concat())
    };
    assert_eq!(preview(&["--config", "old.yaml"]).success().stdout, "52 objects: nothing would change\n");
    let report = preview(&["--config", "new.yaml", "--write-exceptions", "e.yaml"]).exits(1).stdout;
    let lines: Vec<_> = report.lines().map(|line| line.split(": remove").next().unwrap().trim()).collect();
    let summary = "52 objects: the result would change for 1 workload";
    assert_eq!(
        lines,
        ["pss", "default", "Deployment web", "+ refused: container app: securityContext.privileged", summary]
    );
    let check = |file| folder.run(&["check", "--config", "new.yaml", "--policies", "e.yaml", "-f", file]);
    check("all.json").success();
    check("more.json").exits(1);
    preview(&["--write-exceptions", "f.yaml", "--expires", "2020-01-01T00:00:00Z"])
        .exits(2)
        .says(&["it has passed"]);
}

#[test]
fn written_exceptions_name_a_generated_object_and_replace_none_that_waives_something_else() {
    let written_for = |container: Value| {
        let template = json!({"spec": {"containers": [container]}});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "mig-"}, "spec": {"template": template}});
        let config = json!({"policies": [pod_security("enforce")]}).to_string();
        let folder = Folder::of(&[("job.json", &job.to_string()), ("c.yaml", &config)]);
        folder
            .run(&["preview", "--current-config", "c.yaml", "-f", "job.json", "--write-exceptions", "e.yaml"])
            .success();
        folder.run(&["check", "--config", "c.yaml", "--policies", "e.yaml", "-f", "job.json"]).success();
        wasmgate_loader::read_one_document(&std::fs::read(folder.0.path().join("e.yaml")).unwrap()).unwrap()
    };
    let first = written_for(json!({"name": "a", "securityContext": {"privileged": true}}));
    let second = written_for(json!({"name": "a", "ports": [{"containerPort": 1, "hostPort": 1}]}));
    assert_eq!(first["spec"]["names"], json!(["mig-*"]));
    assert_ne!(first["metadata"]["name"], second["metadata"]["name"]);
}

#[test]
fn a_converted_manifest_is_judged_in_its_new_version_and_a_patch_only_by_what_it_states() {
    let mut old = deployment_of(&privileged_pod("web", &["app"]));
    old["apiVersion"] = json!("extensions/v1beta1");
    let converter = json!({"name": "legacy-apis", "module": "builtin:legacy-apis"});
    run_on(&["fix"], &json!({"policies": [converter, pod_security("enforce")]}), &old)
        .exits(1)
        .says(&["pss"]);

    let sidecar = "Object{spec: Object.spec{template: Object.spec.template{spec: Object.spec.template.spec{containers: [{'name': 'side', 'image': 's:1'}]}}}}";
    let settings = json!({"mutations": [{"applyConfiguration": {"expression": sidecar}}]});
    let policies = [settings, json!({"validations": [{"expression": "object.spec.replicas <= 20"}]})];
    let policies = policies.iter().zip(["a", "b"]).map(|(settings, name)| {
        json!({"name": name, "module": "builtin:cel", "rules": rules("apps", "deployments"), "settings": settings})
    });
    let containers = json!([{"name": "app", "workingDir": "/w"}]);
    let patch = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "default"}, "spec": {"template": {"spec": {"containers": containers}}}});
    let folder = Folder::of(&[
        ("config", &json!({"policies": Vec::from_iter(policies)}).to_string()),
        ("k/kustomization.yaml", "resources: [web.yaml]\npatches: [{path: patch.yaml}]\n"),
        ("k/web.yaml", &deployment_of(&privileged_pod("web", &["app"])).to_string()),
        ("k/patch.yaml", &patch.to_string()),
    ]);
    let summary =
        folder.run(&["check", "--config", "config", "-f", "k", "-o", "json"]).json()["summary"].take();
    assert_eq!(json!([summary["refused"], summary["changed"]]), json!([0, 1]));
}
