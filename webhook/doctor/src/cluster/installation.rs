//! wasmgate's own health. Its webhooks and its bridge's APIServices are checked with everyone else's.

use serde_json::Value;
use wasmgate_cluster::{NAME, Query};
use wasmgate_core::{API_GROUP, ObjectReference};

use super::validity::{self, Validity};
use super::webhooks::Configurations;
use crate::Diagnosis;
use crate::cluster::{Context, condition, items, text};

pub async fn check(
    context: &Context,
    configurations: &Configurations,
    earlier: &[Diagnosis],
) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    let ours = Query { label_selector: Some("app.kubernetes.io/name=wasmgate"), ..Query::default() };
    let deployments = context.list("apps/v1", "Deployment", ours).await.unwrap_or_else(|error| {
        found.push(Diagnosis::not_checked("wasmgate's replicas", error));
        Vec::new()
    });
    for deployment in &deployments {
        found.extend(replicas(context, deployment));
        found.extend(registration(context, deployment, configurations));
    }
    // The Secret holds the CA's key, so a healthy installation is checked without the right to read it.
    let is_ours =
        |it: &ObjectReference| it.name == NAME || it.kind == "APIService" || it.kind == "Deployment";
    if earlier.iter().chain(&found).any(|it| it.is_fault() && it.finding.object.iter().any(is_ours)) {
        for deployment in &deployments {
            found.extend(certificate(context, deployment).await);
        }
    }
    match context.list(&format!("{API_GROUP}/v1"), "WasmPolicy", Query::default()).await {
        Ok(policies) => found.extend(policies.iter().filter_map(|policy| policy_status(context, policy))),
        Err(error) if error.has_code(404) => {
            let is_watching = deployments.iter().any(registers) || is_registered(configurations);
            found.extend(is_watching.then(|| missing_crd(context)));
        }
        Err(error) => found.push(Diagnosis::not_checked("WasmPolicies", error)),
    }
    found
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

fn missing_crd(context: &Context) -> Diagnosis {
    let crd = ObjectReference {
        api_version: "apiextensions.k8s.io/v1".to_owned(),
        kind: "CustomResourceDefinition".to_owned(),
        namespace: None,
        name: format!("wasmpolicies.{API_GROUP}"),
    };
    let message = "wasmgate watches WasmPolicies, but their CRD is gone, so none of them is enforced";
    let install = context.commands.kubectl(&["apply", "--server-side", "-f", "deploy/chart/crds"]);
    Diagnosis::fault("wasm-policy-crd", message)
        .about(&crd)
        .offer("Install it again from wasmgate's source folder:", install)
        .advise("Then apply the WasmPolicies again, because they were deleted with it.")
}

fn replicas(context: &Context, deployment: &Value) -> Option<Diagnosis> {
    let subject = ObjectReference::of(deployment);
    let [wanted, ready] = [&deployment["spec"]["replicas"], &deployment["status"]["readyReplicas"]]
        .map(|count| count.as_u64().unwrap_or_default());
    let message = format!("{ready} of {wanted} replicas are ready");
    let logs = context.commands.on("logs", &subject, &[]);
    let diagnosis = match (wanted, ready) {
        (0, _) => Diagnosis::fault("wasmgate-replicas", "it is scaled to zero")
            .offer("Start it again:", context.commands.on("scale", &subject, &["--replicas", "2"])),
        (_, 0) => Diagnosis::fault("wasmgate-replicas", message)
            .offer("See why its pods do not start:", context.commands.on("describe", &subject, &[]))
            .offer("A replica that runs logs why it is not ready:", logs),
        _ if ready < wanted => Diagnosis::note("wasmgate-replicas", message),
        _ => return None,
    };
    Some(diagnosis.about(&subject))
}

fn registration(context: &Context, deployment: &Value, configurations: &Configurations) -> Option<Diagnosis> {
    if !registers(deployment) || is_registered(configurations) {
        return None;
    }
    let [(_, Ok(mutating)), (_, Ok(validating))] = configurations else { return None };
    let subject = ObjectReference::of(deployment);
    let diagnosis = if !mutating.iter().chain(validating).any(|it| it["metadata"]["name"] == NAME) {
        Diagnosis::fault("wasmgate-unregistered", "its webhook configurations are gone, so no policy runs")
            .advise("Repeat the install, which owns them.")
            .offer("Then restart it:", context.commands.on("rollout restart", &subject, &[]))
    } else {
        // This is only a note, because a config with no policies looks the same.
        Diagnosis::note("wasmgate-unregistered", "its webhook configurations are empty, so no policy runs")
    };
    Some(diagnosis.about(&subject))
}

async fn certificate(context: &Context, deployment: &Value) -> Option<Diagnosis> {
    let name = arguments(deployment).find_map(|word| word.strip_prefix("--cert-secret="))?;
    let (api_version, kind) = ("v1".to_owned(), "Secret".to_owned());
    let subject =
        ObjectReference { api_version, kind, name: name.to_owned(), ..ObjectReference::of(deployment) };
    let namespace = text(&deployment["metadata"]["namespace"]);
    let secret = match context.get("Secret", namespace, name).await {
        Ok(secret) => secret,
        Err(error) => return Some(Diagnosis::not_checked("wasmgate's certificate", error).about(&subject)),
    };
    let why = match secret.map(|secret| secret["data"]["tls.crt"].as_str().map(validity::of_chain)) {
        None => "it does not exist".to_owned(),
        Some(Some(Validity::Bad(why))) => format!("its tls.crt {why}"),
        // The first replica to start fills an empty Secret.
        Some(_) => return None,
    };
    let logs = context.commands.on("logs", &ObjectReference::of(deployment), &[]);
    let remedy = "Renew it where it was issued. A replica renews a self-managed one, or logs why it cannot:";
    Some(Diagnosis::fault("wasmgate-certificate", why).about(&subject).offer(remedy, logs))
}

fn policy_status(context: &Context, policy: &Value) -> Option<Diagnosis> {
    let (subject, ready) = (ObjectReference::of(policy), condition(policy, "Ready"));
    let diagnosis = if ready.is_null() {
        Diagnosis::fault("wasm-policy", "no replica has loaded it, so it is not enforced")
            .advise("Start `wasmgate serve --register`. If the policy is only seconds old, look again.")
    } else if ready["observedGeneration"] != policy["metadata"]["generation"] {
        Diagnosis::note("wasm-policy", "no replica has loaded its latest change yet")
    } else if ready["status"] != "True" && ready["reason"] == "Progressing" {
        Diagnosis::note("wasm-policy", format!("it is still being rolled out: {}", text(&ready["message"])))
    } else if ready["status"] != "True" {
        let message = format!("it is not ready: {}: {}", text(&ready["reason"]), text(&ready["message"]));
        Diagnosis::fault("wasm-policy", message).offer("Fix it:", context.commands.on("edit", &subject, &[]))
    } else {
        return None;
    };
    Some(diagnosis.about(&subject))
}
