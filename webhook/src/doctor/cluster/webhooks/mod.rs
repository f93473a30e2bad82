//! Admission webhooks that block writes: first by what is stored, then by a dry run.

mod backend;
mod counters;
mod failure;
mod hook;
mod lockout;
mod probe;
mod samples;
mod served;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use wasmgate_cluster::{Error, Query};

use super::validity::{self, Validity};
use super::{Visit, items, text};
use crate::doctor::finding::{Finding, Level};
use counters::Counters;
use hook::Hook;
use probe::{Outcome, Prober};
use served::Served;

const MUTATING: &str = "MutatingWebhookConfiguration";
const KINDS: [&str; 2] = [MUTATING, "ValidatingWebhookConfiguration"];
/// So that webhooks which time out do not do so one after the other.
const AT_ONCE: usize = 16;

/// By kind.
pub type Configurations = [(&'static str, Result<Vec<Value>, Error>); 2];

pub async fn configurations(visit: &Visit) -> Configurations {
    let list = async |kind: &'static str| {
        (kind, visit.list("admissionregistration.k8s.io/v1", kind, Query::default()).await)
    };
    tokio::join!(list(KINDS[0]), list(KINDS[1])).into()
}

pub async fn check(
    visit: &Visit,
    configurations: &Configurations,
    api_services: &Result<Vec<Value>, Error>,
) -> Vec<Finding> {
    let (mut all, mut findings) = (Vec::new(), Vec::new());
    for (kind, listed) in configurations {
        match listed {
            Ok(listed) => all.extend(listed.iter().flat_map(|it| Hook::all_of(kind, it))),
            Err(error) => findings.push(Finding::not_checked(&format!("{kind}s"), error)),
        }
    }
    if all.is_empty() && visit.namespace.is_none() {
        return findings;
    }
    let surroundings = async { Ok((Served::discover(visit, api_services).await?, namespaces(visit).await?)) };
    let surroundings: Result<_, String> = surroundings.await;
    let prober = match &surroundings {
        Ok((served, namespaces)) => Some(Prober { visit, served, namespaces, hooks: &all }),
        Err(error) => {
            findings.push(Finding::not_checked("whether the webhooks answer", error));
            None
        }
    };
    let is_relevant =
        |hook: &&Hook| visit.namespace.is_none() || prober.is_none_or(|it| it.concerns_a_namespace(hook));
    let hooks: Vec<_> = all.iter().filter(is_relevant).collect();
    let counters =
        Counters::read(visit, hooks.iter().any(|hook| !hook.fails_closed() || hook.is_wasmgate())).await;
    let examined = stream::iter(&hooks).map(|hook| examine(visit, prober, hook)).buffered(AT_ONCE);
    let examined: Vec<_> = examined.collect().await;
    let risen = counters.since(visit).await;
    for (hook, (mut own, is_in_doubt)) in hooks.into_iter().zip(examined) {
        if is_in_doubt {
            own.extend(risen.judge(visit, hook));
        }
        findings.extend(own.into_iter().map(|finding| conclude(visit, hook, finding)));
    }
    findings.extend(lockout::check(visit, &all).await);
    findings
}

/// Those that a probe may go to, the likeliest to be allowed first.
async fn namespaces(visit: &Visit) -> Result<Vec<Value>, String> {
    let mut namespaces = match &visit.namespace {
        None => visit.list("v1", "Namespace", Query::default()).await.map_err(|error| error.to_string())?,
        Some(name) => {
            let read = visit.store.namespace(name).await;
            vec![read.map_err(|error| error.to_string())?.ok_or(format!("there is no namespace {name}"))?]
        }
    };
    namespaces.sort_by_key(|it| {
        (
            it["status"]["phase"] == "Terminating",
            it["metadata"]["name"] != visit.store.cluster.default_namespace(),
        )
    });
    Ok(namespaces)
}

/// The findings, and whether it takes the counters to tell if the webhook answers.
async fn examine(visit: &Visit, prober: Option<Prober<'_>>, hook: &Hook<'_>) -> (Vec<Finding>, bool) {
    // wasmgate names removed versions on purpose, for the clusters that still serve them.
    let stale = prober.filter(|_| !hook.is_wasmgate()).and_then(|prober| prober.served.stale_rules(hook));
    let mut findings: Vec<_> = stale.into_iter().collect();
    let is_stale = findings.iter().any(|finding| finding.level == Level::Fault);
    let mut stored: Vec<_> = backend::check(visit, hook).await.into_iter().collect();
    stored.extend(ca_bundle(hook).into_iter().chain(review_versions(hook)));
    let is_broken = stored.iter().any(|finding| finding.level == Level::Fault);
    findings.extend(stored);
    let Some(prober) = prober.filter(|_| !is_broken) else { return (findings, false) };
    let outcome = prober.probe(hook).await;
    let is_in_doubt = match outcome {
        Outcome::Passed => !hook.fails_closed() || hook.has_conditions(),
        Outcome::Untried(_) => hook.is_wasmgate() && !hook.rules.is_empty(),
        _ => false,
    };
    findings.extend(match outcome {
        Outcome::Passed | Outcome::Denied => None,
        Outcome::Failed(failed) => Some(failure::explain(prober, hook, &failed)),
        Outcome::Unknown(why) => Some(Finding::not_checked("whether it answers", why)),
        // No public CA signs for a Service's name.
        Outcome::Untried(_) if hook.ca_bundle().is_empty() && hook.service().is_some() => {
            Some(failure::bad_ca_bundle(hook, "is empty"))
        }
        Outcome::Untried(_) if is_in_doubt || !hook.fails_closed() || hook.rules.is_empty() || is_stale => {
            None
        }
        Outcome::Untried(why) => {
            Some(Finding::note("webhook-not-probed", format!("no dry run reached it: {why}")))
        }
    });
    (findings, is_in_doubt)
}

fn ca_bundle(hook: &Hook) -> Option<Finding> {
    match Some(hook.ca_bundle()).filter(|bundle| !bundle.is_empty()).map(validity::of_bundle)? {
        Validity::Good => None,
        Validity::EndsSoon(when) => Some(Finding::note("webhook-ca-bundle", format!("its caBundle {when}"))),
        Validity::Bad(why) => Some(failure::bad_ca_bundle(hook, &why)),
    }
}

/// An API server refuses to store such a list, but may inherit one from another release.
fn review_versions(hook: &Hook) -> Option<Finding> {
    let versions = &hook.spec["admissionReviewVersions"];
    let message =
        format!("its admissionReviewVersions are {versions}, and the API server sends only v1 or v1beta1");
    (!items(versions).iter().any(|version| matches!(text(version), "v1" | "v1beta1"))).then(|| {
        Finding::fault("webhook-review-versions", message)
            .advise("Install a release of it that fits this cluster.")
    })
}

/// Names the webhook, and says what its fault means for writes.
fn conclude(visit: &Visit, hook: &Hook, finding: Finding) -> Finding {
    let mut finding = Finding { webhook: Some(hook.name().to_owned()), ..finding.about(&hook.configuration) };
    if finding.level != Level::Fault || finding.cause == served::NEVER_CALLED {
        return finding;
    }
    if hook.rules.is_empty() {
        finding.message += "; it has no rules, so it blocks nothing";
    } else if !hook.fails_closed() {
        finding.message += "; its failurePolicy is Ignore, so writes pass unchecked";
    } else {
        finding.blocks = Some(hook.reach());
        let patch = json!({"webhooks": [{"name": hook.name(), "failurePolicy": "Ignore"}]});
        let stopgap =
            "If writes cannot wait, let them pass unchecked while it fails, and set Fail again afterwards:";
        finding = finding.run(stopgap, visit.commands.patch(&hook.configuration, &patch));
    }
    if !hook.is_wasmgate() {
        return Finding {
            level: if finding.blocks.is_some() { Level::Fault } else { Level::Note },
            ..finding
        };
    }
    finding.message.insert_str(0, "wasmgate is unhealthy: ");
    match hook.service() {
        Some(_) => finding,
        None => finding.run(
            "Only if it was stopped for good, remove all that wasmgate registered, a bridge's versions too:",
            visit.commands.wasmgate(&["unregister"]),
        ),
    }
}
