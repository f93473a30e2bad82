//! Lays our webhooks over the stored configuration and keeps what others added, as AKS does with its
//! selectors. Taking those out again would start a fight without end.

use serde_json::{Value, json};
use wasmgate_core::API_GROUP;

use super::UNREGISTERED;
use super::conditions::NAME_PREFIX;

/// Records the selector requirements that are ours, since they carry no name to tell by.
const OWN_SELECTORS: &str = "wasmgate.dev/selectors";
const SELECTORS: [&str; 2] = ["namespaceSelector", "objectSelector"];

/// The result equals `live` when there is nothing to write.
pub fn onto(live: &Value, ours: Vec<Value>) -> Value {
    let recorded = live["metadata"]["annotations"][OWN_SELECTORS].as_str().unwrap_or_default();
    let recorded: Value = serde_json::from_str(recorded).unwrap_or_default();
    let mut record = json!({});
    let mut webhooks = Vec::new();
    for webhook in ours {
        let name = webhook["name"].as_str().unwrap_or_default().to_owned();
        for selector in SELECTORS {
            record[&name][selector] = webhook[selector]["matchExpressions"].clone();
        }
        let stored = items(&live["webhooks"]).iter().find(|stored| stored["name"] == name);
        webhooks.push(webhook_onto(stored.unwrap_or(&Value::Null), webhook, &recorded[&name]));
    }
    let is_foreign =
        |webhook: &&Value| !webhook["name"].as_str().unwrap_or_default().ends_with(&format!(".{API_GROUP}"));
    webhooks.extend(items(&live["webhooks"]).iter().filter(is_foreign).cloned());
    let mut merged = live.clone();
    set_list(&mut merged, "webhooks", webhooks);
    let annotations = &mut merged["metadata"]["annotations"];
    annotations[OWN_SELECTORS] = json!(record.to_string());
    // Left behind by an `unregister` that was cut short before this process started.
    annotations.as_object_mut().map(|annotations| annotations.remove(UNREGISTERED));
    merged
}

fn webhook_onto(stored: &Value, mut ours: Value, recorded: &Value) -> Value {
    for selector in SELECTORS {
        let wanted = items(&ours[selector]["matchExpressions"]).to_vec();
        let is_stale = |requirement: &Value| {
            items(&recorded[selector]).contains(requirement) && !wanted.contains(requirement)
        };
        let mut requirements = items(&stored[selector]["matchExpressions"]).to_vec();
        requirements.retain(|requirement| !is_stale(requirement));
        requirements
            .extend(wanted.iter().filter(|it| !requirements.contains(it)).cloned().collect::<Vec<_>>());
        ours[selector] = if stored[selector].is_object() { stored[selector].clone() } else { json!({}) };
        set_list(&mut ours[selector], "matchExpressions", requirements);
    }
    let is_foreign =
        |condition: &&Value| !condition["name"].as_str().unwrap_or_default().starts_with(NAME_PREFIX);
    let conditions = items(&ours["matchConditions"])
        .iter()
        .chain(items(&stored["matchConditions"]).iter().filter(is_foreign));
    let conditions = conditions.cloned().collect();
    set_list(&mut ours, "matchConditions", conditions);
    if ours["clientConfig"].get("caBundle").is_none()
        && let Some(injected) = stored["clientConfig"].get("caBundle")
    {
        ours["clientConfig"]["caBundle"] = injected.clone();
    }
    ours
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The API server stores no empty lists.
fn set_list(parent: &mut Value, key: &str, list: Vec<Value>) {
    match parent.as_object_mut() {
        Some(members) if list.is_empty() => drop(members.remove(key)),
        _ => parent[key] = list.into(),
    }
}
