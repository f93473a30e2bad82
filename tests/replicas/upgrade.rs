//! Takes over what each release leaves in a cluster, as recorded in `tests/fixtures/releases`.

use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};

use super::rollout::{marker, under_steady_writes};
use crate::support::guests::{self, config_map};
use crate::support::lab::{Lab, MUTATING, POLICIES, VALIDATING, says};
use crate::support::{Process, Relay, Run, repo, wait_until, wasmgate};

/// Stores the release's objects, with its webhooks pointing at `url`.
fn restore(lab: &Lab, release: &str, url: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(repo(&format!("tests/fixtures/releases/{release}.json"))).unwrap();
    let objects: Vec<Value> = serde_json::from_str(&text.replace("https://127.0.0.1:8443", url)).unwrap();
    for object in &objects {
        lab.kubectl(&["create", "-f", "-"]).run_with_stdin(object.to_string()).success();
        if object["kind"] == "CustomResourceDefinition" {
            wait_until("WasmPolicy is served", || lab.get(POLICIES).is_some());
            lab.forget_discovery();
        } else if object["kind"] == "WasmPolicy" {
            let path = format!("{POLICIES}/{}/status", object["metadata"]["name"].as_str().unwrap());
            assert_eq!(lab.send("PATCH", &path, &json!({"status": object["status"]})).0, 200);
        }
    }
    objects
}

#[test]
fn what_the_first_release_left_is_taken_over_with_no_gap() {
    let (lab, service, folder) = (Lab::start(), Relay::start(), tempfile::tempdir().unwrap());
    let url = format!("https://{}", service.address);
    let left = restore(&lab, "0.1.0", &url);
    let of_kind = |kind: &'static str| left.iter().filter(move |object| object["kind"] == kind);
    let built_in = json!({"name": "cidr-placeholders", "module": "builtin:cidr-placeholders"});
    std::fs::write(folder.path().join("echo.wasm"), guests::echo()).unwrap();
    std::fs::write(folder.path().join("config.yaml"), json!({"policies": [marker(), built_in]}).to_string())
        .unwrap();

    // The old webhooks fail closed while nothing answers, and go on to the new replica as soon as it listens.
    wait_until("the old webhooks are in force", || says(&lab.probe(), "failed calling webhook"));
    let mut serve = wasmgate(&[
        "serve",
        "--register",
        "--config=config.yaml",
        "--cert-secret=wasmgate-tls",
        "--listen=127.0.0.1:0",
        "--url",
        &url,
    ]);
    serve.args(["--ca-lifetime=100y", "--cert-lifetime=100y"]);
    let mut replica = Process::spawn(serve.current_dir(&folder).env("KUBECONFIG", lab.kubeconfig("admin")));
    service.set_targets(&[replica.wait_for_line("listening on https://").trim()]);
    let mut forbidden = config_map("forbidden");
    forbidden["metadata"]["labels"] = json!({"forbidden": "yes"});
    wait_until("it answers", || {
        let (status, answer) = lab.dry_run(crate::support::lab::CONFIG_MAPS, &forbidden);
        assert_ne!(status, 201, "a write got past the policy");
        says(&answer, "guard: ")
    });
    let webhooks = || {
        [MUTATING, VALIDATING]
            .map(|path| lab.get(path).unwrap()["webhooks"].as_array().unwrap().clone())
            .concat()
    };
    under_steady_writes(&lab, &AtomicBool::new(true), || {
        wait_until("it has registered", || webhooks().iter().all(|it| it["name"] != "fail.wasmgate.dev"));
        assert_eq!(lab.define("second", json!({"module": "builtin:coredns-loop"}))["status"], "True");
    });

    let secret = lab.get("/api/v1/namespaces/wasmgate-system/secrets/wasmgate-tls").unwrap();
    assert_eq!(secret["data"], of_kind("Secret").next().unwrap()["data"]);
    for webhook in webhooks() {
        assert_eq!(webhook["clientConfig"]["caBundle"], secret["data"]["ca.crt"]);
        assert!(webhook["name"] != "ignore.wasmgate.dev", "{webhook}");
        let selects = webhook["objectSelector"].to_string().contains("forbidden");
        assert_eq!(selects, webhook["name"] == "guard.wasmgate.dev", "{webhook}");
    }
    for old in of_kind("WasmPolicy") {
        let now = lab.get(&format!("{POLICIES}/{}", old["metadata"]["name"].as_str().unwrap())).unwrap();
        assert_eq!((&now["spec"], &now["status"]), (&old["spec"], &old["status"]));
    }
}

#[test]
fn the_generated_crd_takes_all_that_the_first_releases_did() {
    /// Every field and every value that `old` allows is allowed by `new`, with the same default.
    fn assert_covers(new: &Value, old: &Value, place: &str) {
        for key in [
            "type",
            "default",
            "minimum",
            "maximum",
            "minLength",
            "format",
            "x-kubernetes-preserve-unknown-fields",
        ] {
            let same_number = new[key].as_f64().is_some() && new[key].as_f64() == old[key].as_f64();
            assert!(new[key] == old[key] || same_number, "{place}.{key}: {} was {}", new[key], old[key]);
        }
        let list = |schema: &Value, key: &str| schema[key].as_array().cloned().unwrap_or_default();
        assert!(list(new, "required").iter().all(|name| list(old, "required").contains(name)), "{place}");
        assert!(list(old, "enum").iter().all(|value| list(new, "enum").contains(value)), "{place}");
        assert_eq!(new["enum"].is_null(), old["enum"].is_null(), "{place}");
        for (name, property) in old["properties"].as_object().into_iter().flatten() {
            assert_covers(&new["properties"][name], property, &format!("{place}.{name}"));
        }
        for key in ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object()) {
            assert_covers(&new[key], &old[key], &format!("{place}[]"));
        }
    }
    let left: Value =
        std::fs::read_to_string(repo("tests/fixtures/releases/0.1.0.json")).unwrap().parse().unwrap();
    let new = json!(<wasmgate_cluster::WasmPolicy as kube::CustomResourceExt>::crd());
    let [new, old] = [&new, &left[0]].map(|crd| &crd["spec"]["versions"][0]);
    assert_covers(&new["schema"]["openAPIV3Schema"], &old["schema"]["openAPIV3Schema"], "");
    // Scripts read the columns by their position.
    let [new, old] = [new, old].map(|version| version["additionalPrinterColumns"].as_array().unwrap());
    assert_eq!(new[..old.len()], old[..]);
}

#[test]
fn the_charts_crds_are_the_generated_ones() {
    assert_crd_is_generated::<wasmgate_cluster::WasmPolicy>("wasm_policy/mod.rs");
    assert_crd_is_generated::<wasmgate_cluster::WasmPolicyException>("exception.rs");
}

fn assert_crd_is_generated<Kind: kube::CustomResourceExt>(source: &str) {
    let file = repo(&format!("deploy/chart/crds/{}.yaml", Kind::api_resource().plural));
    let generated = json!(Kind::crd());
    if std::env::var_os("WASMGATE_REGENERATE").is_some() {
        let mut kubectl = crate::support::command(crate::support::tool("kubectl"));
        let yaml = kubectl
            .args(["label", "--local", "-f", "-", "-o", "yaml", "absent-"])
            .run_with_stdin(generated.to_string())
            .success()
            .stdout;
        std::fs::write(&file, format!("# Generated from webhook/cluster/src/{source}.\n{yaml}")).unwrap();
    }
    let stored = wasmgate_loader::read_one_document(&std::fs::read(file).unwrap()).unwrap();
    let whole_numbers =
        |crd: &Value| crd.to_string().replace(".0,", ",").replace(".0}", "}").parse::<Value>().unwrap();
    assert!(
        stored == whole_numbers(&generated),
        "run this test with WASMGATE_REGENERATE=1, then scripts/manifests"
    );
}
