//! What passes a policy unseen carries nothing else along.

use serde_json::{Value, json};

use super::{condition, serve, validating};
use crate::support::guests::{config_map, denial, pod, rules};
use crate::support::lab::{CONFIG_MAPS, Lab, says};
use crate::support::{Server, repo, update_review};

const HELD: &str = "/api/v1/namespaces/default/configmaps/held";

fn lab_with_finalizers() -> Lab {
    let (lab, mut held) = (Lab::start(), config_map("held"));
    held["metadata"]["finalizers"] = json!(["example.com/a", "example.com/b"]);
    lab.create(CONFIG_MAPS, &held);
    lab
}

/// Only the pure removals get past a policy that refuses every update.
#[track_caller]
fn assert_only_pure_removals_pass(lab: &Lab) {
    let finalizers = |names: &[&str]| json!({"finalizers": names.iter().map(|it| format!("example.com/{it}")).collect::<Vec<_>>()});
    let mut annotated = finalizers(&["a"]);
    annotated["annotations"] = json!({"a": "b"});
    for (patch, status) in [
        (json!({"metadata": finalizers(&["b"])}), 200),
        (json!({"metadata": {"finalizers": null}}), 200),
        (json!({"metadata": finalizers(&["c"])}), 403),
        (json!({"metadata": finalizers(&["b", "a"])}), 403),
        (json!({"metadata": annotated}), 403),
        (json!({"metadata": finalizers(&["a"]), "data": {"a": "2"}}), 403),
        (json!({"metadata": finalizers(&["a"]), "data": null}), 403),
        (json!({"metadata": finalizers(&["a"]), "immutable": true}), 403),
    ] {
        let (found, answer) = lab.send("PATCH", &format!("{HELD}?dryRun=All"), &patch);
        // The API server itself refuses a new finalizer on an object that is being deleted.
        let found = if says(&answer, "no new finalizers") { 403 } else { found };
        assert_eq!(found, status, "{patch}: {answer}");
    }
}

#[test]
fn only_a_pure_removal_of_finalizers_passes_a_denial() {
    let lab = lab_with_finalizers();
    let _server = serve(&lab, &[validating("frozen", denial("frozen"), json!({}))]);
    assert_only_pure_removals_pass(&lab);
    assert_eq!(lab.send("DELETE", HELD, &json!({})).0, 200);
    assert_only_pure_removals_pass(&lab);
}

#[test]
fn only_a_pure_removal_of_finalizers_passes_a_failure() {
    let lab = lab_with_finalizers();
    let _server = serve(
        &lab,
        &[validating("fails", json!({"patch": [{"op": "remove", "path": "/absent"}]}), json!({}))],
    );
    assert_eq!(lab.send("DELETE", HELD, &json!({})).0, 200);
    assert_only_pure_removals_pass(&lab);
}

#[test]
fn only_a_pure_removal_of_finalizers_passes_a_condition_that_errs() {
    let lab = lab_with_finalizers();
    lab.add_namespace("going", json!({}));
    let errs = json!({"rules": rules("", "*/*"), "matchConditions": condition("object.metadata.labels.absent == 'x'")});
    let _server = serve(&lab, &[validating("errs", json!({}), errs)]);
    assert_only_pure_removals_pass(&lab);

    let mut namespace = lab.get("/api/v1/namespaces/going").unwrap();
    for (finalizers, status) in [(json!(["example.com/other"]), 403), (json!([]), 200)] {
        namespace["spec"]["finalizers"] = finalizers;
        assert_eq!(lab.send("PUT", "/api/v1/namespaces/going/finalize", &namespace).0, status);
    }
}

#[test]
fn an_existing_fault_does_not_excuse_another_privileged_container() {
    let module = repo("target/policies/no-privileged.wasm");
    let entry = json!({"name": "no-privileged", "module": module, "existingFaults": "warn", "rules": rules("", "pods")});
    let server = Server::with_config(json!({"policies": [entry]}));
    let with = |containers: &[(&str, &str, bool)]| {
        let container = |(name, image, privileged): &(&str, &str, bool)| json!({"name": name, "image": image, "securityContext": {"privileged": privileged}});
        let mut pod = pod("p", "default");
        pod["spec"]["containers"] = containers.iter().map(container).collect::<Value>();
        pod
    };
    let stored = with(&[("agent", "agent:1", true), ("app", "app:1", false)]);
    for (containers, allowed) in [
        (&[("agent", "agent:1", true), ("app", "app:2", false)][..], true),
        (&[("app", "app:1", false), ("agent", "agent:1", true)], true),
        (&[("shell", "agent:1", true), ("app", "app:1", false)], false),
        (&[("agent", "shell:1", true), ("app", "app:1", false)], false),
        (&[("agent", "agent:1", false), ("app", "app:1", true)], false),
        (&[("agent", "agent:1", true), ("app", "app:1", true)], false),
    ] {
        let verdict = server.review("/validate", &update_review(&stored, &with(containers)));
        assert_eq!(verdict.allowed, allowed, "{containers:?}: {verdict:?}");
    }
}

#[test]
fn an_object_that_the_policy_did_not_match_has_no_existing_fault() {
    let selected = json!({"objectSelector": {"matchLabels": {"tier": "prod"}}});
    for mut narrowed in
        [selected, json!({"matchConditions": condition("object.metadata.labels.tier == 'prod'")})]
    {
        narrowed["existingFaults"] = json!("warn");
        let config = json!({"policies": [validating("p", denial("no"), narrowed)]});
        let server =
            Server::builder("serve").file("echo.wasm", crate::support::guests::echo()).config(config).start();
        let of_tier = |tier: &str| {
            let mut object = config_map("c");
            object["metadata"]["labels"] = json!({"tier": tier});
            object
        };
        for (stored, allowed) in [("dev", false), ("prod", true)] {
            let verdict = server.review("/validate", &update_review(&of_tier(stored), &of_tier("prod")));
            assert_eq!(verdict.allowed, allowed, "{stored}: {verdict:?}");
        }
    }
}
