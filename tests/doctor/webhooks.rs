//! Each webhook here selects only objects with a label of its own, so that none hides another.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::stand_in::{NOW, StandIn, authority};
use super::{ADMISSION, about, assert_says, command_of, doctor, faults, findings, paste, report_when};
use crate::support::{ControlPlane, Run, wait_until};

const SAMPLED: [&str; 10] = [
    "/configmaps serviceaccounts pods services secrets namespaces",
    "/persistentvolumeclaims limitranges resourcequotas endpoints nodes",
    "apps/deployments statefulsets",
    "apps/daemonsets replicasets",
    "batch/jobs",
    "batch/cronjobs",
    "networking.k8s.io/ingresses",
    "networking.k8s.io/networkpolicies",
    "policy/poddisruptionbudgets",
    "autoscaling/horizontalpodautoscalers",
];

fn rule(operation: &str, group: &str, version: &str, resource: &str) -> Value {
    json!({"rules": [{"operations": [operation], "apiGroups": [group], "apiVersions": [version], "resources": [resource]}]})
}

fn register(cluster: &ControlPlane, phase: &str, name: &str, client_config: Value, changes: Value) {
    let mut webhook = json!({"name": format!("{name}.example.test"), "clientConfig": client_config,
        "sideEffects": "None", "admissionReviewVersions": ["v1"], "objectSelector": {"matchLabels": {name: "yes"}}});
    json_patch::merge(&mut webhook, &rule("CREATE", "", "v1", "configmaps"));
    json_patch::merge(&mut webhook, &changes);
    let configuration = json!({"metadata": {"name": name}, "webhooks": [webhook]});
    cluster.create(&format!("{ADMISSION}/{phase}webhookconfigurations"), &configuration);
}

fn remove_all(cluster: &ControlPlane) {
    for phase in ["mutating", "validating"] {
        assert_eq!(
            cluster.send("DELETE", &format!("{ADMISSION}/{phase}webhookconfigurations"), &json!({})).0,
            200
        );
    }
}

fn service(cluster: &ControlPlane, name: &str, spec: Value) {
    cluster.create("/api/v1/namespaces/default/services", &json!({"metadata": {"name": name}, "spec": spec}));
}

fn through(name: &str, port: u16, server: &StandIn) -> Value {
    json!({"service": {"namespace": "default", "name": name, "port": port}, "caBundle": server.ca_bundle})
}

fn with_bundle(server: &StandIn, bundle: &str) -> Value {
    json!({"url": server.at("/allow")["url"], "caBundle": bundle})
}

fn endpoints(cluster: &ControlPlane, name: &str, ready: bool) {
    service(cluster, name, json!({"ports": [{"port": 443}], "selector": {"app": name}}));
    let slice = json!({"metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}}, "addressType": "IPv4",
        "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": ready, "serving": ready}}]});
    // With no port, the slice gives the API server nothing to dial.
    cluster.create("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", &slice);
}

/// They stay registered.
pub fn healthy_ones_raise_no_alarm(cluster: &ControlPlane, server: &StandIn) {
    let validating = |name, config, changes| register(cluster, "validating", name, config, changes);
    let labels = json!({"team": "a", "pod-security.kubernetes.io/enforce": "restricted"});
    cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": "team", "labels": labels}}));
    let mut expected =
        vec!["/deny configmaps".to_owned(), "/update clusterroles".to_owned(), "/open configmaps".to_owned()];
    for (index, entry) in SAMPLED.iter().enumerate() {
        let (group, resources) = entry.split_once('/').unwrap();
        let mut changes = rule("CREATE", group, "*", "");
        changes["rules"][0]["resources"] = resources.split(' ').collect();
        changes["namespaceSelector"] = json!({"matchLabels": {"team": "a"}});
        register(cluster, "validating", &format!("sample{index}"), server.at("/allow"), changes);
        expected.extend(resources.split(' ').map(|resource| format!("/allow {resource}")));
    }
    register(cluster, "mutating", "everything", server.at("/all"), rule("*", "*", "*", "*"));
    validating("denies", server.at("/deny"), json!({}));
    validating(
        "updates",
        server.at("/update"),
        rule("UPDATE", "rbac.authorization.k8s.io", "v1", "clusterroles"),
    );
    validating("deletes", server.at("/delete"), rule("DELETE", "", "v1", "configmaps"));
    let pems =
        [authority((2001, 2002)).1, server.ca_bundle.clone()].map(|it| BASE64_STANDARD.decode(it).unwrap());
    validating("rotated", with_bundle(server, &BASE64_STANDARD.encode(pems.concat())), json!({}));
    endpoints(cluster, "ready", true);
    validating("unused", through("ready", 443, server), rule("CREATE", "example.test", "v1", "widgets"));
    let spec = json!({"type": "object", "required": ["size", "mode", "hosts"], "properties": {
        "size": {"type": "integer", "minimum": 3}, "mode": {"type": "string", "enum": ["fast"]},
        "hosts": {"type": "array", "minItems": 1, "items": {"type": "string", "format": "byte"}}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let gadgets = json!({"metadata": {"name": "gadgets.custom.test"}, "spec": {"group": "custom.test", "scope": "Cluster",
        "names": {"kind": "Gadget", "plural": "gadgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}});
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &gadgets);
    validating("custom", server.at("/custom"), rule("*", "custom.test", "v1", "*"));
    expected.push("/custom gadgets".to_owned());
    validating("open", server.at("/open"), json!({"failurePolicy": "Ignore"}));

    let was_seen = |wanted: &String| {
        let seen = server.seen.lock().unwrap();
        seen.iter().any(|(path, request)| {
            *wanted == format!("{path} {}", request["resource"]["resource"].as_str().unwrap())
        })
    };
    let report = report_when(cluster, |_| expected.iter().all(was_seen));
    let notes: Vec<_> =
        findings(&report).iter().map(|it| json!([it["level"], it["cause"], it["object"]["name"]])).collect();
    assert_eq!(notes, ["deletes", "unused"].map(|name| json!(["note", "webhook-not-probed", name])));
    let seen = server.seen.lock().unwrap();
    assert!(seen.iter().all(|(_, request)| request["dryRun"] == true && request["operation"] != "DELETE"));
    assert_eq!(cluster.get("/api/v1/namespaces/team/configmaps/wasmgate-doctor-probe"), None);
}

pub fn broken_ones_are_named_and_fixed(cluster: &ControlPlane, server: &StandIn) {
    remove_all(cluster);
    endpoints(cluster, "unready", false);
    service(cluster, "outside", json!({"type": "ExternalName", "externalName": "localhost"}));
    let hostile = "a'; echo >pwned; '$(echo >pwned)/../../..";
    let closed = json!({"url": "https://127.0.0.1:0/", "caBundle": server.ca_bundle});
    let misnamed =
        json!({"url": format!("https://localhost:{}/", server.port), "caBundle": server.ca_bundle});
    let in_team = json!({"namespaceSelector": {"matchLabels": {"team": "a"}}});
    let cases = [
        ("gone", "no-service", through(hostile, 443, server), in_team, "does not exist"),
        ("port", "wrong-port", through("unready", 8443, server), json!({}), "whose ports are [443]"),
        (
            "unready",
            "no-endpoint",
            through("unready", 443, server),
            json!({}),
            "default/unready has no ready endpoint",
        ),
        (
            "expired",
            "ca-bundle",
            with_bundle(server, &authority((2001, 2002)).1),
            json!({}),
            "expired at 2002-01-01",
        ),
        (
            "early",
            "ca-bundle",
            with_bundle(server, &authority((2200, 2201)).1),
            json!({}),
            "not valid before 2200-01-01",
        ),
        ("garbage", "ca-bundle", with_bundle(server, "Cg=="), json!({}), "no readable PEM"),
        ("stranger", "ca-bundle", with_bundle(server, &authority(NOW).1), json!({}), "does not hold the CA"),
        ("misnamed", "certificate", misnamed, json!({}), "not localhost"),
        ("closed", "unreachable", closed, json!({}), "cannot connect"),
        (
            "outside",
            "unreachable",
            through("outside", server.port, server),
            json!({}),
            "unsupported service type",
        ),
        ("hangs", "unreachable", server.at("/hang"), json!({"timeoutSeconds": 1}), "does not answer in time"),
        ("review", "review-versions", server.at("/old-review"), json!({}), "AdmissionReview version"),
        ("crashes", "failing", server.at("/crash"), json!({}), "no usable answer"),
        (
            "stale",
            "never-called",
            server.at("/allow"),
            rule("CREATE", "networking.k8s.io", "v1beta1", "ingresses"),
            "networking.k8s.io/v1 Ingress",
        ),
    ];
    let validating = |name, config, changes| register(cluster, "validating", name, config, changes);
    validating("namesake", server.at("/allow"), json!({"name": "closed.example.test"}));
    validating("open-gone", through("gone", 443, server), json!({"failurePolicy": "Ignore"}));
    validating("open-crashes", server.at("/crash"), json!({"failurePolicy": "Ignore"}));
    for (name, _, config, changes, _) in cases.clone() {
        register(cluster, if name == "crashes" { "mutating" } else { "validating" }, name, config, changes);
    }
    let mut expected = cases.clone().map(|(name, cause, ..)| format!("webhook-{cause} {name}"));
    expected.sort();
    let report = report_when(cluster, |report| faults(report) == expected && report["summary"]["notes"] == 2);
    for (name, .., words) in cases {
        assert_says(&about(&report, name)["message"], &[words]);
        assert_eq!(about(&report, name)["webhook"], format!("{name}.example.test"));
    }
    assert_eq!(
        about(&report, "gone")["blocks"],
        "CREATE on configmaps, in namespaces with team=a, on objects with gone=yes"
    );
    for name in ["open-gone", "open-crashes"] {
        assert_says(about(&report, name), &["\"note\"", "writes pass unchecked"]);
    }
    let narrowed = doctor(cluster, &["-n", "default"]).exits(1).stdout;
    assert!(
        narrowed.contains("fault: ValidatingWebhookConfiguration port, webhook port.example.test\n"),
        "{narrowed}"
    );
    assert!(!narrowed.contains("Configuration gone") && !narrowed.contains('\u{1b}'), "{narrowed}");

    for (name, step) in [("gone", 1), ("port", 0), ("unready", 0), ("review", 0), ("closed", 1), ("hangs", 2)]
    {
        paste(cluster, command_of(about(&report, name), step)).success();
    }
    let is_fixed = |report: &Value| {
        !faults(report)
            .iter()
            .any(|it| ["gone", "review", "closed", "hangs"].iter().any(|name| it.ends_with(name)))
    };
    assert_eq!(about(&report_when(cluster, is_fixed), "port")["cause"], "webhook-no-endpoint");
    remove_all(cluster);

    // A Service's namespace is free text, and it goes into commands.
    let spec = json!({"group": "example.test", "version": "v1", "service": {"namespace": hostile, "name": "a"},
        "groupPriorityMinimum": 100, "versionPriority": 1});
    let api_services = "/apis/apiregistration.k8s.io/v1/apiservices";
    cluster.create(api_services, &json!({"metadata": {"name": "v1.example.test"}, "spec": spec}));
    let report = report_when(cluster, |report| faults(report).len() == 1);
    let words = paste(
        cluster,
        &command_of(about(&report, "v1.example.test"), 0).replacen("kubectl", "printf '%s\\n'", 1),
    );
    assert_eq!(words.success().stdout, format!("-n\n{hostile}\nget\nservices,pods\n"));
    cluster.send("DELETE", &format!("{api_services}/v1.example.test"), &json!({}));
}

/// As ingress-nginx 0.44 was: registered for both versions, and failing on the newer.
pub fn one_that_knows_only_the_old_ingress_is_fixed(cluster: &ControlPlane, server: &StandIn) {
    service(cluster, "outside", json!({"type": "ExternalName", "externalName": "localhost"}));
    let mut config = through("outside", server.port, server);
    config["service"]["path"] = json!("/old-ingress");
    let mut changes = rule("CREATE", "networking.k8s.io", "v1beta1", "ingresses");
    changes["rules"][0]["apiVersions"] = json!(["v1beta1", "v1"]);
    changes["objectSelector"] = Value::Null;
    register(cluster, "validating", "ingress-nginx-admission", config, changes);
    let report = report_when(cluster, |report| !findings(report).is_empty());
    assert_eq!(faults(&report), ["webhook-resource-versions ingress-nginx-admission"]);
    let finding = about(&report, "ingress-nginx-admission");
    assert_says(finding, &["understands only v1beta1", "CREATE on ingresses (networking.k8s.io)"]);

    let create = || cluster.kubectl(&["create", "ingress", "web", "--rule", "web.test/=web:80"]).run();
    create().exits(1).says(&["failed calling webhook"]);
    paste(cluster, command_of(finding, 0)).success();
    wait_until("a v1 Ingress is admitted", || create().code == 0);
    let (_, last) = server.seen.lock().unwrap().pop().unwrap();
    assert_eq!(json!([last["name"], last["kind"]["version"]]), json!(["web", "v1beta1"]));
    assert_eq!(doctor(cluster, &[]).success().stdout, "no faults found\n");
}
