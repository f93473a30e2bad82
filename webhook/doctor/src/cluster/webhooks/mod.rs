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
use wasmgate_core::Level;

use super::validity::{self, Validity};
use crate::cluster::{Context, items, text};
use crate::{Diagnosis, Impact};
use counters::Counters;
use hook::Hook;
use probe::{Outcome, Prober};
use served::Served;

const MUTATING: &str = "MutatingWebhookConfiguration";
const KINDS: [&str; 2] = [MUTATING, "ValidatingWebhookConfiguration"];
/// Webhooks are probed concurrently, so that their timeouts do not add up.
const AT_ONCE: usize = 16;

/// The mutating and the validating configurations, each with its kind.
pub type Configurations = [(&'static str, Result<Vec<Value>, Error>); 2];

pub async fn configurations(context: &Context) -> Configurations {
    let list = async |kind: &'static str| {
        (kind, context.list("admissionregistration.k8s.io/v1", kind, Query::default()).await)
    };
    tokio::join!(list(KINDS[0]), list(KINDS[1])).into()
}

pub async fn check(
    context: &Context,
    configurations: &Configurations,
    api_services: &Result<Vec<Value>, Error>,
) -> Vec<Diagnosis> {
    let (mut all, mut found) = (Vec::new(), Vec::new());
    for (kind, listed) in configurations {
        match listed {
            Ok(listed) => all.extend(listed.iter().flat_map(Hook::all_of)),
            Err(error) => found.push(Diagnosis::not_checked(&format!("{kind}s"), error)),
        }
    }
    if all.is_empty() && context.namespace.is_none() {
        return found;
    }
    let surroundings =
        async { Ok((Served::discover(context, api_services).await?, namespaces(context).await?)) };
    let surroundings: Result<_, String> = surroundings.await;
    let prober = match &surroundings {
        Ok((served, namespaces)) => Some(Prober { context, served, namespaces, hooks: &all }),
        Err(error) => {
            found.push(Diagnosis::not_checked("whether the webhooks answer", error));
            None
        }
    };
    let is_relevant =
        |hook: &&Hook| context.namespace.is_none() || prober.is_none_or(|it| it.concerns_a_namespace(hook));
    let hooks: Vec<_> = all.iter().filter(is_relevant).collect();
    let counters =
        Counters::read(context, hooks.iter().any(|hook| !hook.fails_closed() || hook.is_wasmgate())).await;
    let examined = stream::iter(&hooks).map(|hook| examine(context, prober, hook)).buffered(AT_ONCE);
    let examined: Vec<_> = examined.collect().await;
    let risen = counters.since(context).await;
    for (hook, (mut own, is_in_doubt)) in hooks.into_iter().zip(examined) {
        if is_in_doubt {
            own.extend(risen.judge(context, hook));
        }
        found.extend(own.into_iter().map(|diagnosis| conclude(context, hook, diagnosis)));
    }
    found.extend(lockout::check(context, &all).await);
    found
}

/// The namespaces that a probe may use, starting with those in which it is most likely to be allowed.
async fn namespaces(context: &Context) -> Result<Vec<Value>, String> {
    let mut namespaces = match &context.namespace {
        None => context.list("v1", "Namespace", Query::default()).await.map_err(|error| error.to_string())?,
        Some(name) => {
            let read = context.cluster.namespace(name).await;
            vec![read.map_err(|error| error.to_string())?.ok_or(format!("there is no namespace {name}"))?]
        }
    };
    let own = context.cluster.default_namespace();
    namespaces.sort_by_key(|it| (it["status"]["phase"] == "Terminating", it["metadata"]["name"] != own));
    Ok(namespaces)
}

/// Also returns whether only the API server's counters can tell if the webhook answers.
async fn examine(context: &Context, prober: Option<Prober<'_>>, hook: &Hook<'_>) -> (Vec<Diagnosis>, bool) {
    // wasmgate names removed versions on purpose, for the clusters that still serve them.
    let stale = prober.filter(|_| !hook.is_wasmgate()).and_then(|prober| prober.served.stale_rules(hook));
    let mut found: Vec<_> = stale.into_iter().collect();
    let is_stale = found.iter().any(|diagnosis| diagnosis.is_fault());
    let mut stored: Vec<_> = backend::check(context, hook).await.into_iter().collect();
    stored.extend(ca_bundle(hook).into_iter().chain(review_versions(hook)));
    let is_broken = stored.iter().any(|diagnosis| diagnosis.is_fault());
    found.extend(stored);
    let Some(prober) = prober.filter(|_| !is_broken) else { return (found, false) };
    let outcome = prober.probe(hook).await;
    let is_in_doubt = match outcome {
        Outcome::Passed => !hook.fails_closed() || hook.has_conditions(),
        Outcome::Untried(_) => hook.is_wasmgate() && !hook.rules.is_empty(),
        _ => false,
    };
    found.extend(match outcome {
        Outcome::Passed | Outcome::Denied => None,
        Outcome::Failed(failed) => Some(failure::explain(prober, hook, &failed)),
        Outcome::Unknown(why) => Some(Diagnosis::not_checked("whether it answers", why)),
        // No public CA signs for a Service's name.
        Outcome::Untried(_) if hook.ca_bundle().is_empty() && hook.service().is_some() => {
            Some(failure::bad_ca_bundle(hook, "is empty"))
        }
        Outcome::Untried(_) if is_in_doubt || !hook.fails_closed() || hook.rules.is_empty() || is_stale => {
            None
        }
        Outcome::Untried(why) => {
            Some(Diagnosis::note("webhook-not-probed", format!("no dry run reached it: {why}")))
        }
    });
    (found, is_in_doubt)
}

fn ca_bundle(hook: &Hook) -> Option<Diagnosis> {
    match Some(hook.ca_bundle()).filter(|bundle| !bundle.is_empty()).map(validity::of_bundle)? {
        Validity::Good => None,
        Validity::EndsSoon(when) => {
            Some(Diagnosis::note("webhook-ca-bundle", format!("its caBundle {when}")))
        }
        Validity::Bad(why) => Some(failure::bad_ca_bundle(hook, &why)),
    }
}

/// An API server refuses to store such a list, but may inherit one from another release.
fn review_versions(hook: &Hook) -> Option<Diagnosis> {
    let versions = &hook.spec["admissionReviewVersions"];
    let message =
        format!("its admissionReviewVersions are {versions}, and the API server sends only v1 or v1beta1");
    (!items(versions).iter().any(|version| matches!(text(version), "v1" | "v1beta1"))).then(|| {
        Diagnosis::fault("webhook-review-versions", message)
            .advise("Install a release of it that fits this cluster.")
    })
}

/// Names the webhook, and says what its fault means for writes.
fn conclude(context: &Context, hook: &Hook, diagnosis: Diagnosis) -> Diagnosis {
    let mut diagnosis = hook.place(diagnosis);
    if !diagnosis.is_fault() || diagnosis.cause() == served::NEVER_CALLED {
        return diagnosis;
    }
    if hook.rules.is_empty() {
        diagnosis.impact = Some(Impact::NoRules);
    } else if !hook.fails_closed() {
        diagnosis.impact = Some(Impact::FailsOpen);
    } else {
        diagnosis.impact = Some(Impact::Blocks(hook.reach()));
        let stopgap =
            "If writes cannot wait, let them pass unchecked while it fails, and set Fail again afterwards:";
        diagnosis = diagnosis.offer(stopgap, hook.patch(context, "failurePolicy", json!("Ignore")));
    }
    if !hook.is_wasmgate() && diagnosis.blocks().is_none() {
        diagnosis.finding.level = Level::Warning;
    }
    if hook.is_wasmgate() && hook.service().is_none() {
        diagnosis = diagnosis.offer(
            "Only if it was stopped for good, remove all that wasmgate registered, a bridge's versions too:",
            context.commands.0.command("wasmgate", &["unregister"]),
        );
    }
    diagnosis
}
