//! wasmgate's own health. Its webhooks and its bridge's APIServices are checked with everyone else's.

use serde_json::Value;
use wasmgate_cluster::{NAME, Query};
use wasmgate_core::API_GROUP;

use super::validity::{self, Validity};
use super::webhooks::Configurations;
use super::{Visit, condition, items, text};
use crate::doctor::finding::{Finding, Level, Subject};

pub async fn check(visit: &Visit, configurations: &Configurations, earlier: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let ours = Query { label_selector: Some("app.kubernetes.io/name=wasmgate"), ..Query::default() };
    let deployments = visit.list("apps/v1", "Deployment", ours).await.unwrap_or_else(|error| {
        findings.push(Finding::not_checked("wasmgate's replicas", error));
        Vec::new()
    });
    for deployment in &deployments {
        findings.extend(replicas(visit, deployment));
        findings.extend(registration(visit, deployment, configurations));
    }
    // The Secret holds the CA's key, so a healthy installation is checked without the right to read it.
    let is_ours = |it: &Subject| it.name == NAME || it.kind == "APIService" || it.kind == "Deployment";
    if earlier.iter().chain(&findings).any(|it| it.level == Level::Fault && it.object.iter().any(is_ours)) {
        for deployment in &deployments {
            findings.extend(certificate(visit, deployment).await);
        }
    }
    match visit.list(&format!("{API_GROUP}/v1"), "WasmPolicy", Query::default()).await {
        Ok(policies) => findings.extend(policies.iter().filter_map(|policy| policy_status(visit, policy))),
        Err(error) if error.has_code(404) => {
            let is_watching = deployments.iter().any(registers) || is_registered(configurations);
            findings.extend(is_watching.then(|| missing_crd(visit)));
        }
        Err(error) => findings.push(Finding::not_checked("WasmPolicies", error)),
    }
    findings
}

fn arguments(deployment: &Value) -> impl Iterator<Item = &str> {
    items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]).iter().map(text)
}

/// Whether it runs `serve --register`, which also watches WasmPolicies.
fn registers(deployment: &Value) -> bool {
    ["serve", "--register"].iter().all(|word| arguments(deployment).any(|own| own == *word))
}

fn is_registered(configurations: &Configurations) -> bool {
    let mut all = configurations.iter().flat_map(|(_, listed)| listed.iter().flatten());
    all.any(|it| it["metadata"]["name"] == NAME && !items(&it["webhooks"]).is_empty())
}

fn missing_crd(visit: &Visit) -> Finding {
    let name = format!("wasmpolicies.{API_GROUP}");
    let message = "wasmgate watches WasmPolicies, but their CRD is gone, so none of them is enforced";
    let install = visit.commands.kubectl(&["apply", "--server-side", "-f", "deploy/chart/crds"]);
    Finding::fault("wasm-policy-crd", message)
        .about(&Subject { kind: "CustomResourceDefinition", namespace: None, name })
        .run("Install it again from wasmgate's source folder:", install)
        .advise("Then apply the WasmPolicies again, because they were deleted with it.")
}

fn replicas(visit: &Visit, deployment: &Value) -> Option<Finding> {
    let subject = Subject::of("Deployment", deployment);
    let [wanted, ready] = [&deployment["spec"]["replicas"], &deployment["status"]["readyReplicas"]]
        .map(|count| count.as_u64().unwrap_or_default());
    let message = format!("{ready} of {wanted} replicas are ready");
    let logs = visit.commands.on("logs", &subject, &[]);
    let finding = match (wanted, ready) {
        (0, _) => Finding::fault("wasmgate-replicas", "it is scaled to zero")
            .run("Start it again:", visit.commands.on("scale", &subject, &["--replicas", "2"])),
        (_, 0) => Finding::fault("wasmgate-replicas", message)
            .run("See why its pods do not start:", visit.commands.on("describe", &subject, &[]))
            .run("A replica that runs logs why it is not ready:", logs),
        _ if ready < wanted => Finding::note("wasmgate-replicas", message),
        _ => return None,
    };
    Some(finding.about(&subject))
}

fn registration(visit: &Visit, deployment: &Value, configurations: &Configurations) -> Option<Finding> {
    if !registers(deployment) || is_registered(configurations) {
        return None;
    }
    let [(_, Ok(mutating)), (_, Ok(validating))] = configurations else { return None };
    let subject = Subject::of("Deployment", deployment);
    let finding = if !mutating.iter().chain(validating).any(|it| it["metadata"]["name"] == NAME) {
        Finding::fault("wasmgate-unregistered", "its webhook configurations are gone, so no policy runs")
            .advise("Repeat the install, which owns them.")
            .run("Then restart it:", visit.commands.on("rollout restart", &subject, &[]))
    } else {
        // That is also how a config with no policies looks.
        Finding::note("wasmgate-unregistered", "its webhook configurations are empty, so no policy runs")
    };
    Some(finding.about(&subject))
}

async fn certificate(visit: &Visit, deployment: &Value) -> Option<Finding> {
    let name = arguments(deployment).find_map(|word| word.strip_prefix("--cert-secret="))?;
    let subject = Subject { name: name.to_owned(), ..Subject::of("Secret", deployment) };
    let namespace = text(&deployment["metadata"]["namespace"]);
    let secret = match visit.get("Secret", namespace, name).await {
        Ok(secret) => secret,
        Err(error) => return Some(Finding::not_checked("wasmgate's certificate", error).about(&subject)),
    };
    let why = match secret.map(|secret| secret["data"]["tls.crt"].as_str().map(validity::of_chain)) {
        None => "it does not exist".to_owned(),
        Some(Some(Validity::Bad(why))) => format!("its tls.crt {why}"),
        // The first replica to start fills an empty one.
        Some(_) => return None,
    };
    let logs = visit.commands.on("logs", &Subject::of("Deployment", deployment), &[]);
    let cure = "Renew it where it was issued. A replica renews a self-managed one, or logs why it cannot:";
    Some(Finding::fault("wasmgate-certificate", why).about(&subject).run(cure, logs))
}

fn policy_status(visit: &Visit, policy: &Value) -> Option<Finding> {
    let (subject, ready) = (Subject::of("WasmPolicy", policy), condition(policy, "Ready"));
    let finding = if ready.is_null() {
        Finding::fault("wasm-policy", "no replica has loaded it, so it is not enforced")
            .advise("Start `wasmgate serve --register`. If the policy is only seconds old, look again.")
    } else if ready["observedGeneration"] != policy["metadata"]["generation"] {
        Finding::note("wasm-policy", "no replica has loaded its latest change yet")
    } else if ready["status"] != "True" && ready["reason"] == "Progressing" {
        Finding::note("wasm-policy", format!("it is still being rolled out: {}", text(&ready["message"])))
    } else if ready["status"] != "True" {
        let message = format!("it is not ready: {}: {}", text(&ready["reason"]), text(&ready["message"]));
        Finding::fault("wasm-policy", message).run("Mend it:", visit.commands.on("edit", &subject, &[]))
    } else {
        return None;
    };
    Some(finding.about(&subject))
}
