//! What the built-ins find in stored Corefiles and kubelet configurations.

use node_resolvers::SYSTEMD_FILE;
use serde_json::{Map, Value, json};
use wasmgate_cluster::Discovery;
use wasmgate_core::{Level, ObjectReference, Phrasing, Verdict};

use crate::Diagnosis;
use crate::cluster::{Context, text};

pub const PLACEHOLDER: &str = "cidr-placeholder";
/// `doctor` names only the first few, since `audit` lists them all.
const MOST_PLACEHOLDERS: usize = 20;
/// The codes of the DNS policies' findings that are not faults. Every other code is one.
const LESSER_WARNINGS: [(&str, Level); 5] = [
    ("too-large", Level::NotChecked),
    ("invalid-syntax", Level::NotChecked),
    ("file-not-in-pod", Level::Warning),
    ("os-hint", Level::Warning),
    ("unusable-upstream", Level::Warning),
];

pub async fn check(context: &Context) -> Vec<Diagnosis> {
    let gaps =
        context.cluster.take_inventory(&context.builtins.coredns_loop.0, &Discovery::default(), None).await;
    let mut found: Vec<_> = gaps.iter().map(|gap| Diagnosis::not_checked(&gap.what, &gap.error)).collect();
    let mut placeholders = Vec::new();
    let examine = |config_map: Value| {
        found.extend(dns_faults(context, &config_map));
        if placeholders.len() < MOST_PLACEHOLDERS {
            placeholders.extend(placeholder(context, &config_map));
        }
    };
    let unread = context.walk("ConfigMap", "Corefiles and the kubelet's resolvConf", examine).await;
    [found, placeholders, unread].concat()
}

fn dns_faults(context: &Context, config_map: &Value) -> Vec<Diagnosis> {
    let subject = ObjectReference::of(config_map);
    let after_coredns = "Then restart CoreDNS, unless its Corefile has `reload`.";
    let after_kubelet =
        "Then, on each node, `wasmgate doctor --node` tells whether its own copy needs the change too.";
    let checks = [
        (&context.builtins.coredns_loop, "coredns-loop", after_coredns),
        (&context.builtins.kubelet_resolv_conf, "kubelet-resolv-conf", after_kubelet),
    ];
    let mut found = Vec::new();
    for (builtin, cause, afterwards) in checks {
        let verdict = match builtin.judge_object(config_map) {
            Ok(verdict) => verdict,
            Err(error) => {
                found.push(Diagnosis::not_checked(cause, error).about(&subject));
                continue;
            }
        };
        for original in &verdict.findings {
            let lesser = LESSER_WARNINGS.into_iter().find(|(code, _)| original.code.as_deref() == Some(code));
            let diagnosis = match lesser {
                Some((_, Level::NotChecked)) => Diagnosis::not_checked(cause, original.text(Phrasing::Fault)),
                Some((_, level)) => Diagnosis::from_policy(level, cause, original),
                None if is_left_to_kubeadm(config_map, &verdict) => Diagnosis::note(
                    cause,
                    format!(
                        "resolvConf is not set, so kubeadm chooses {SYSTEMD_FILE} on each node that runs systemd-resolved"
                    ),
                ),
                None => {
                    let fault = Diagnosis::from_policy(Level::Error, cause, original);
                    with_remedy(fault, context, config_map, &verdict).advise(afterwards)
                }
            };
            found.push(diagnosis.about(&subject));
        }
    }
    found
}

/// Whether the repair only writes down what kubeadm does by itself.
fn is_left_to_kubeadm(config_map: &Value, verdict: &Verdict) -> bool {
    let setting = |config_map: &Value| {
        let documents = wasmgate_manifest::read_values(text(&config_map["data"]["kubelet"])).ok()?;
        documents.iter().find_map(|document| document["resolvConf"].as_str().map(str::to_owned))
    };
    let sets_systemd_file = |repaired: Value| setting(&repaired).as_deref() == Some(SYSTEMD_FILE);
    setting(config_map).is_none() && verdict.changed_object().is_some_and(sets_systemd_file)
}

fn with_remedy(diagnosis: Diagnosis, context: &Context, config_map: &Value, verdict: &Verdict) -> Diagnosis {
    let subject = ObjectReference::of(config_map);
    if config_map["immutable"] == true {
        return diagnosis
            .advise("The ConfigMap is immutable: save it, fix the copy, and use `kubectl replace --force`.");
    }
    let Some(repaired) = verdict.changed_object() else {
        return diagnosis.offer("Make that change:", context.commands.on("edit", &subject, &[]));
    };
    let entries = repaired["data"].as_object().into_iter().flatten();
    let changed = entries.filter(|(key, value)| config_map["data"][key.as_str()] != **value);
    let data: Map<_, _> = changed.map(|(key, value)| (key.clone(), value.clone())).collect();
    let patch =
        json!({"metadata": {"resourceVersion": config_map["metadata"]["resourceVersion"]}, "data": data});
    diagnosis.offer("Store the policy's repair:", context.commands.patch(&subject, &patch))
}

/// A placeholder is only a note here. `pods` reports a fault if a pod is stuck on it.
fn placeholder(context: &Context, config_map: &Value) -> Option<Diagnosis> {
    let diagnosis = match context.builtins.cidr_placeholders.judge_object(config_map) {
        Ok(verdict) => {
            let denial = verdict.findings.iter().find(|original| original.level == Level::Refused)?;
            Diagnosis::from_policy(Level::Warning, PLACEHOLDER, denial)
        }
        Err(error) => Diagnosis::not_checked("CIDR placeholders", error),
    };
    Some(diagnosis.about(&ObjectReference::of(config_map)))
}
