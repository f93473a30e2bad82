//! Works out the cause and the remedy from the API server's error about a failed call.

use serde_json::{Value, json};

use super::hook::{Hook, Service, names};
use super::probe::{Failed, Prober};
use crate::Diagnosis;
use crate::cluster::{Context, items, text};

const TIMEOUTS: [&str; 4] = ["deadline exceeded", "handshake timeout", "Client.Timeout", "i/o timeout"];
const NO_ROUTE: [&str; 4] =
    ["dial tcp", "no endpoints available", "ClusterIP \"None\"", "unsupported service type"];

pub fn never_arrived(cause: &str) -> bool {
    TIMEOUTS.iter().chain(&NO_ROUTE).chain(&["x509:", "tls:"]).any(|words| cause.contains(words))
}

pub fn explain(prober: Prober, hook: &Hook, failed: &Failed) -> Diagnosis {
    let (context, Failed { resource, cause, answered }) = (prober.context, failed);
    let says = |words: &[&str]| words.iter().any(|words| cause.contains(words));
    let mut evidence = format!("a dry run of a {resource} failed: {cause}");
    for namesake in
        prober.suspects(hook.name(), cause, resource).filter(|it| !std::ptr::eq(it.spec, hook.spec))
    {
        evidence += &format!(" (or this is about its namesake in the {})", namesake.configuration);
    }
    let fault = |name, summary: &str| Diagnosis::fault(name, format!("{summary}; {evidence}"));
    if says(&["signed by unknown authority"]) {
        let why =
            if hook.ca_bundle().is_empty() { "is empty" } else { "does not hold the CA of its certificate" };
        bad_ca_bundle(hook, &format!("{why}; {evidence}"))
    } else if says(&["x509:"]) {
        fault("webhook-certificate", "its serving certificate is not accepted").advise(format!(
            "Issue a current certificate for the host of {}, and restart the server if it does not reload it.",
            hook.url()
        ))
    } else if says(&TIMEOUTS) {
        let diagnosis = fault("webhook-unreachable", "it does not answer in time")
            .advise("Let the API server reach the server's own port: look at firewalls, NetworkPolicies and proxy settings.");
        with_log(diagnosis, context, hook)
    } else if says(&NO_ROUTE) {
        fault("webhook-unreachable", "the API server cannot connect to it").advise(format!(
            "Start the server behind {}, or correct its address or its Service's targetPort.",
            hook.url()
        ))
    } else if let Some(version) = other_review_version(hook, cause) {
        fault("webhook-review-versions", "it does not answer in the AdmissionReview version that it is sent")
            .offer(
                format!("Send it {version}:"),
                hook.patch(context, "admissionReviewVersions", json!([version])),
            )
    } else if !answered.is_empty() {
        let versions: Vec<_> = answered.iter().map(|it| it.version.as_str()).collect();
        let diagnosis =
            fault("webhook-resource-versions", &format!("it understands only {}", versions.join(" and ")));
        let remedy = "Name only that in its rules. The API server then converts the other versions, and all are still checked";
        match narrowed_rules(hook, failed, &versions) {
            Some(patch) => {
                diagnosis.offer(format!("{remedy}:"), context.commands.patch(&hook.configuration, &patch))
            }
            None => diagnosis.advise(format!("{remedy}, given matchPolicy: Equivalent.")),
        }
    } else {
        with_log(fault("webhook-failing", "it gives no usable answer"), context, hook)
    }
}

/// `why` completes "its caBundle".
pub fn bad_ca_bundle(hook: &Hook, why: &str) -> Diagnosis {
    let mut annotations = hook.metadata["annotations"].as_object().into_iter().flatten();
    let remedy = match annotations.find(|(key, _)| key.starts_with("cert-manager.io/inject-ca-from")) {
        Some((_, source)) => format!(
            "cert-manager fills it in from {}: see that this is current, and that its cainjector runs.",
            text(source)
        ),
        None if hook.is_wasmgate() => "Get a wasmgate replica running: it renews the CA and registers it.".to_owned(),
        None => "Put the current CA of its serving certificate into clientConfig.caBundle. Repeating its install or restarting its server usually does that.".to_owned(),
    };
    Diagnosis::fault("webhook-ca-bundle", format!("its caBundle {why}")).advise(remedy)
}

pub fn with_log(diagnosis: Diagnosis, context: &Context, hook: &Hook) -> Diagnosis {
    match hook.service() {
        Some(Service { namespace, name, .. }) => diagnosis.offer(
            "Its own log may say why:",
            context.commands.kubectl(&["-n", namespace, "logs", &format!("service/{name}")]),
        ),
        None => {
            diagnosis.advise(format!("See that the server at {} runs, and what its log says.", hook.url()))
        }
    }
}

/// A v1 answer must repeat its type and uid, and name its patch's type; a v1beta1 answer need not.
fn other_review_version(hook: &Hook, cause: &str) -> Option<&'static str> {
    let signs = [
        "expected webhook response of",
        "expected response.uid",
        "but not response.patchType",
        "AdmissionReview) to (",
    ];
    let sent =
        items(&hook.spec["admissionReviewVersions"]).iter().find(|it| *it == "v1" || *it == "v1beta1")?;
    signs.iter().any(|sign| cause.contains(sign)).then_some(if sent == "v1" { "v1beta1" } else { "v1" })
}

/// Returns `None` if a rule names other resources too, which may need its versions.
fn narrowed_rules(hook: &Hook, failed: &Failed, versions: &[&str]) -> Option<Value> {
    let mut rules = hook.spec["rules"].as_array()?.clone();
    let named = rules.iter_mut().zip(&hook.rules).filter(|(_, rule)| names(rule, failed.resource));
    for (stored, rule) in named {
        (rule.resources == [failed.resource.plural.as_str()])
            .then(|| stored["apiVersions"] = json!(versions))?;
    }
    Some(json!({"webhooks": [{"name": hook.name(), "matchPolicy": "Equivalent", "rules": rules}]}))
}
