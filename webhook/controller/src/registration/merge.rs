//! Lays our webhooks over the stored configuration and keeps what others added, as AKS does with its
//! selectors. Taking those out again would start a fight without end.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::{Value, json};
use wasmgate_cluster::UNREGISTERED;
use wasmgate_core::API_GROUP;

use super::conditions::NAME_PREFIX;
use super::configuration::Configuration;
use super::webhooks::Annotation;

/// Records the selector requirements that are ours, since they carry no name to tell by. It holds a
/// digest of each, or the requirement itself where the first release wrote it.
const OWN_SELECTORS: &str = "wasmgate.dev/selectors";

/// The result equals `live` when there is nothing to write.
pub fn onto(
    live: Configuration,
    mut ours: Vec<MutatingWebhook>,
    annotations: [Annotation; 3],
) -> Configuration {
    let Configuration { mut metadata, webhooks } = live;
    let is_ours = |webhook: &MutatingWebhook| webhook.name.ends_with(&format!(".{API_GROUP}"));
    let (stored, foreign): (Vec<_>, Vec<_>) = webhooks.into_iter().partition(is_ours);
    let by_name: HashMap<_, _> = stored.iter().map(|webhook| (&webhook.name, webhook)).collect();
    let all = metadata.annotations.get_or_insert_default();
    let recorded: Value = all.get(OWN_SELECTORS).and_then(|text| text.parse().ok()).unwrap_or_default();
    let mut record = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for webhook in &mut ours {
        // The first release had one webhook for all policies of a failure policy, so what was added to that goes to each.
        let of_first_release =
            format!("{}.{API_GROUP}", webhook.failure_policy.as_deref().unwrap_or_default().to_lowercase());
        let predecessor = || by_name.get(&of_first_release);
        let earlier =
            by_name.get(&webhook.name).or_else(predecessor).map(|it| (*it).clone()).unwrap_or_default();
        for (key, own, theirs) in [
            ("namespaceSelector", &mut webhook.namespace_selector, earlier.namespace_selector),
            ("objectSelector", &mut webhook.object_selector, earlier.object_selector),
        ] {
            let wanted = own.take().and_then(|own| own.match_expressions).unwrap_or_default();
            record.entry(webhook.name.clone()).or_default().insert(key, wanted.iter().map(digest).collect());
            *own = Some(selector_onto(theirs.unwrap_or_default(), wanted, &recorded[&earlier.name][key]));
        }
        let added =
            earlier.match_conditions.into_iter().flatten().filter(|it| !it.name.starts_with(NAME_PREFIX));
        webhook.match_conditions =
            unless_empty(webhook.match_conditions.take().into_iter().flatten().chain(added).collect());
        if webhook.client_config.ca_bundle.is_none() {
            webhook.client_config.ca_bundle = stored.iter().find_map(|it| it.client_config.ca_bundle.clone());
        }
    }
    // The mark is left behind by an `unregister` that was cut short before this process started.
    let own = [(OWN_SELECTORS, Some(json!(record).to_string())), (UNREGISTERED, None)];
    for (key, value) in annotations.into_iter().chain(own) {
        match value {
            Some(value) => all.insert(key.to_owned(), value),
            None => all.remove(key),
        };
    }
    ours.extend(foreign);
    Configuration { metadata, webhooks: ours }
}

fn selector_onto(
    stored: LabelSelector,
    wanted: Vec<LabelSelectorRequirement>,
    recorded: &Value,
) -> LabelSelector {
    let was_ours = |requirement: &LabelSelectorRequirement| {
        let forms = [json!(digest(requirement)), json!(requirement)];
        recorded.as_array().is_some_and(|recorded| forms.iter().any(|form| recorded.contains(form)))
    };
    let mut requirements = stored.match_expressions.unwrap_or_default();
    requirements.retain(|requirement| wanted.contains(requirement) || !was_ours(requirement));
    for requirement in wanted {
        if !requirements.contains(&requirement) {
            requirements.push(requirement);
        }
    }
    LabelSelector { match_expressions: unless_empty(requirements), ..stored }
}

fn digest(requirement: &LabelSelectorRequirement) -> String {
    crate::short_digest(&json!(requirement))
}

/// The API server stores no empty lists.
fn unless_empty<T>(list: Vec<T>) -> Option<Vec<T>> {
    (!list.is_empty()).then_some(list)
}
