//! What the built-ins make of stored Corefiles and kubelet configurations.

use node_resolvers::SYSTEMD_FILE;
use serde_json::{Map, Value, json};
use wasmgate_cluster::Discovery;
use wasmgate_core::{Phrasing, Verdict};

use super::{Visit, text};
use crate::doctor::finding::{Finding, Level, Subject};

pub const PLACEHOLDER: &str = "cidr-placeholder";
/// `audit` is the command that lists them all.
const MOST_PLACEHOLDERS: usize = 20;
/// The warnings of the DNS policies that are no fault, by their codes.
const LESSER_WARNINGS: [(&str, Level); 4] = [
    ("too-large", Level::NotChecked),
    ("invalid-syntax", Level::NotChecked),
    ("file-not-in-pod", Level::Note),
    ("unusable-upstream", Level::Note),
];

pub async fn check(visit: &Visit) -> Vec<Finding> {
    let gaps = visit.store.take_inventory(&visit.builtins.coredns_loop.0, &Discovery::default(), None).await;
    let mut findings: Vec<_> = gaps.iter().map(|gap| Finding::not_checked(&gap.what, &gap.error)).collect();
    let mut placeholders = Vec::new();
    let examine = |config_map: Value| {
        findings.extend(dns_faults(visit, &config_map));
        if placeholders.len() < MOST_PLACEHOLDERS {
            placeholders.extend(placeholder(visit, &config_map));
        }
    };
    let unread = visit.walk("ConfigMap", "Corefiles and the kubelet's resolvConf", examine).await;
    [findings, placeholders, unread].concat()
}

fn dns_faults(visit: &Visit, config_map: &Value) -> Vec<Finding> {
    let subject = Subject::of("ConfigMap", config_map);
    let checks = [
        (
            &visit.builtins.coredns_loop,
            "coredns-loop",
            "Then restart CoreDNS, unless its Corefile has `reload`.",
        ),
        (
            &visit.builtins.kubelet_resolv_conf,
            "kubelet-resolv-conf",
            "Then, on each node, `wasmgate doctor --node` tells whether its own copy needs the change too.",
        ),
    ];
    let mut findings = Vec::new();
    for (builtin, cause, afterwards) in checks {
        let verdict = match builtin.judge_object("ConfigMap", config_map) {
            Ok(verdict) => verdict,
            Err(error) => {
                findings.push(Finding::not_checked(cause, error).about(&subject));
                continue;
            }
        };
        for said in &verdict.findings {
            let message = said.text(Phrasing::Fault);
            let finding = match LESSER_WARNINGS
                .into_iter()
                .find(|(code, _)| said.code.as_deref() == Some(code))
            {
                Some((_, Level::NotChecked)) => Finding::not_checked(cause, message),
                Some(_) => Finding::note(cause, message),
                None if is_left_to_kubeadm(config_map, &verdict) => Finding::note(
                    cause,
                    format!(
                        "resolvConf is not set, so kubeadm chooses {SYSTEMD_FILE} on each node that runs systemd-resolved"
                    ),
                ),
                None => {
                    with_cure(Finding::fault(cause, message), visit, config_map, &verdict).advise(afterwards)
                }
            };
            findings.push(finding.about(&subject));
        }
    }
    findings
}

/// Whether the repair only writes down what kubeadm does by itself.
fn is_left_to_kubeadm(config_map: &Value, verdict: &Verdict) -> bool {
    let setting = |config_map: &Value| {
        let documents = wasmgate_manifest::read_values(text(&config_map["data"]["kubelet"])).ok()?;
        documents.iter().find_map(|document| document["resolvConf"].as_str().map(str::to_owned))
    };
    setting(config_map).is_none()
        && verdict
            .changed_object()
            .is_some_and(|repaired| setting(&repaired).as_deref() == Some(SYSTEMD_FILE))
}

fn with_cure(finding: Finding, visit: &Visit, config_map: &Value, verdict: &Verdict) -> Finding {
    let subject = Subject::of("ConfigMap", config_map);
    if config_map["immutable"] == true {
        return finding.advise(
            "The ConfigMap is immutable: save it, mend the copy, and use `kubectl replace --force`.",
        );
    }
    let Some(repaired) = verdict.changed_object() else {
        return finding.run("Make that change:", visit.commands.on("edit", &subject, &[]));
    };
    let entries = repaired["data"].as_object().into_iter().flatten();
    let changed = entries.filter(|(key, value)| config_map["data"][key.as_str()] != **value);
    let data: Map<_, _> = changed.map(|(key, value)| (key.clone(), value.clone())).collect();
    let patch =
        json!({"metadata": {"resourceVersion": config_map["metadata"]["resourceVersion"]}, "data": data});
    finding.run("Store the policy's repair:", visit.commands.patch(&subject, &patch))
}

/// Only a note, until a pod turns out to be stuck on it.
fn placeholder(visit: &Visit, config_map: &Value) -> Option<Finding> {
    let finding = match visit.builtins.cidr_placeholders.judge_object("ConfigMap", config_map) {
        Ok(verdict) => {
            let denial = verdict.findings.iter().find(|said| said.level == wasmgate_core::Level::Refused)?;
            Finding::note(PLACEHOLDER, denial.text(Phrasing::Fault))
        }
        Err(error) => Finding::not_checked("CIDR placeholders", error),
    };
    Some(finding.about(&Subject::of("ConfigMap", config_map)))
}
