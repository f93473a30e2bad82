//! Fail-closed policies that could keep wasmgate's own pods from coming back after an outage.

mod conditions;
mod writes;

use std::collections::BTreeMap;

use serde::Deserialize;
use wasmgate_core::matching::Rule;

use super::hook::{Hook, selects};
use crate::Diagnosis;
use crate::cluster::{Context, items, some_of, text};
use writes::Write;

const POLICIES: &str = "wasmgate.dev/fail-closed-policies";
const EXEMPT_NAMESPACES: &str = "wasmgate.dev/exempt-namespaces";
const MOST_WRITES: usize = 6;

/// A fail-closed policy, as the annotation of its webhook configuration describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Policy {
    rules: Vec<Rule>,
    #[serde(default)]
    exclude_rules: Vec<Rule>,
}

/// A write that a webhook refuses while wasmgate is down.
#[derive(Clone, Copy)]
struct Blocked<'a> {
    write: &'a Write,
    /// False if that depends on a matchCondition which only the real request can decide.
    is_certain: bool,
}

pub async fn check(context: &Context, hooks: &[Hook<'_>]) -> Vec<Diagnosis> {
    let hooks: Vec<_> = hooks.iter().filter(|hook| hook.is_wasmgate() && hook.fails_closed()).collect();
    if hooks.is_empty() {
        return Vec::new();
    }
    let writes = match writes::needed(context).await {
        Ok(writes) => writes,
        Err(error) => return vec![Diagnosis::not_checked("whether a policy can lock wasmgate out", error)],
    };
    hooks.iter().flat_map(|hook| examine(hook, &writes).into_iter().map(|it| hook.place(it))).collect()
}

fn examine(hook: &Hook, writes: &[Write]) -> Vec<Diagnosis> {
    let blocked = blocked_by(hook, writes);
    let mut found = Vec::new();
    let policies = policies_of(hook).unwrap_or_else(|error| {
        found.push(Diagnosis::not_checked(&format!("the annotation {POLICIES}"), error));
        BTreeMap::new()
    });
    for (name, policy) in &policies {
        let own: Vec<_> = blocked.iter().copied().filter(|it| policy.matches(it.write)).collect();
        found.extend(describe(&format!("the fail-closed policy {name}"), &own));
    }
    // A webhook can match more than its policies do, as on a cluster that has no matchConditions.
    let is_unexplained = |it: &Blocked| {
        policies.is_empty() || it.is_certain && !policies.values().any(|policy| policy.matches(it.write))
    };
    let unexplained: Vec<_> = blocked.into_iter().filter(is_unexplained).collect();
    found.extend(describe(&format!("the fail-closed webhook {}", hook.name()), &unexplained));
    found
}

/// The webhook's fail-closed policies by name. The first release of wasmgate does not write the annotation.
fn policies_of(hook: &Hook) -> serde_json::Result<BTreeMap<String, Policy>> {
    let annotation = hook.metadata["annotations"][POLICIES].as_str().unwrap_or("{}");
    let mut by_webhook: BTreeMap<String, _> = serde_json::from_str(annotation)?;
    Ok(by_webhook.remove(hook.name()).unwrap_or_default())
}

fn blocked_by<'a>(hook: &Hook, writes: &'a [Write]) -> Vec<Blocked<'a>> {
    let exempt = text(&hook.metadata["annotations"][EXEMPT_NAMESPACES]);
    let is_selected = |write: &&Write| {
        let is_exempt = |name| exempt.split(',').any(|exempt| exempt.trim() == name);
        write.matches(&hook.rules)
            && write.labels.iter().any(|labels| selects(&hook.objects, labels))
            && write.namespace.as_ref().is_none_or(|it| hook.selects(it))
            && !write.namespace_name().is_some_and(is_exempt)
    };
    let selected: Vec<_> = writes.iter().filter(is_selected).collect();
    let results = conditions::evaluate(items(&hook.spec["matchConditions"]), &selected);
    (selected.into_iter().zip(results))
        .filter(|(_, holds)| *holds != Some(false))
        .map(|(write, holds)| Blocked { write, is_certain: holds.is_some() })
        .collect()
}

impl Policy {
    fn matches(&self, write: &Write) -> bool {
        write.matches(&self.rules) && !write.matches(&self.exclude_rules)
    }
}

fn describe(culprit: &str, blocked: &[Blocked]) -> Option<Diagnosis> {
    let worst = blocked.iter().find(|it| it.is_certain).or(blocked.first())?;
    let clauses = [(true, "blocks"), (false, "may block")].into_iter().filter_map(|(is_certain, verb)| {
        let writes = blocked.iter().filter(|it| it.is_certain == is_certain);
        let writes: Vec<_> = writes.map(|it| it.write.to_string()).collect();
        let doubt = if is_certain { "" } else { ", if its matchConditions hold" };
        (!writes.is_empty()).then(|| format!("{verb} {}{doubt}", some_of(&writes, MOST_WRITES)))
    });
    let message = format!(
        "while wasmgate is down, {culprit} {}. That could keep wasmgate's own pods from coming back: {}",
        clauses.collect::<Vec<_>>().join(", and "),
        worst.write.consequence,
    );
    let (mut namespaces, mut resources) = (Vec::new(), Vec::new());
    for Blocked { write, .. } in blocked {
        // Excluding `default` for the sake of one Service would exempt far too much.
        let (list, name) = match write.namespace_name().filter(|name| *name != "default") {
            Some(namespace) => (&mut namespaces, namespace),
            None => (&mut resources, write.resource),
        };
        if !list.contains(&name) {
            list.push(name);
        }
    }
    let mut diagnosis = Diagnosis::note("wasmgate-lockout", message);
    if !namespaces.is_empty() {
        diagnosis = diagnosis.advise(format!(
            "Leave {} out with the policy's namespaceSelector, or for all policies with excludeNamespaces in the config file.",
            namespaces.join(", ")
        ));
    }
    if !resources.is_empty() {
        let resources = resources.join(", ");
        diagnosis =
            diagnosis.advise(format!("Take {resources} out of the policy's rules, or add excludeRules."));
    }
    let last_resort = "Or give the policy failurePolicy: Ignore, which lets writes pass during an outage.";
    Some(diagnosis.advise(last_resort))
}
