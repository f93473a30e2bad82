//! What `cidr-placeholders` makes of the files that decide a node's pod network.

use serde_json::Value;
use wasmgate_core::Phrasing;

use super::kubelet::Kubelet;
use super::root::Root;
use super::{cni, file_name, line_of};
use crate::doctor::builtins::Builtins;
use crate::doctor::finding::{Finding, Level};

const CNI_FOLDERS: [&str; 4] = [
    "/etc/cni/net.d",
    "/etc/kubernetes/cni/net.d",
    "/var/lib/rancher/k3s/agent/etc/cni/net.d",
    "/var/snap/microk8s/current/args/cni-network",
];
const OTHER_FILES: [&str; 4] = [
    "/var/lib/kube-proxy/kube-proxy-config.yaml",
    "/var/lib/kube-proxy/config.conf",
    "/etc/kube-flannel/net-conf.json",
    "/run/flannel/subnet.env",
];
const STATIC_PODS: &str = "/etc/kubernetes/manifests";

pub fn check(root: &Root, kubelet: &Kubelet, builtins: &Builtins) -> Vec<Finding> {
    let mut findings = Vec::new();
    let folders = kubelet.flag("cni-conf-dir").map_or(CNI_FOLDERS.to_vec(), |folder| vec![&folder.text]);
    for path in folders.iter().flat_map(|folder| root.list(folder, &[".conf", ".conflist", ".json"])) {
        let Some(text) = root.read(&path) else { continue };
        let found = in_final_file(builtins, &path, &text);
        findings.extend(if found.is_empty() { cni::check(&path, &text) } else { found });
    }
    for path in kubelet.files.iter().chain(&kubelet.rivals).map(String::as_str).chain(OTHER_FILES) {
        findings.extend(root.read(path).iter().flat_map(|text| in_final_file(builtins, path, text)));
    }
    for path in root.list(STATIC_PODS, &[".yaml", ".yml", ".json"]) {
        let text = root.read(&path).unwrap_or_default();
        findings.extend(judge(builtins, &path, file_name(&path), &text, Level::Note));
    }
    for (name, value) in &kubelet.flags {
        let as_config = format!("kind: KubeletConfiguration\n{name}: {}\n", serde_json::json!(value.text));
        let found = judge(builtins, &value.file, "flags.yaml", &as_config, Level::Note);
        findings.extend(found.into_iter().map(|finding| Finding { line: None, ..finding }));
    }
    findings
}

/// Nothing expands what such a file holds, so the policy's doubts fall away, and no other value is safe either.
fn in_final_file(builtins: &Builtins, path: &str, text: &str) -> Vec<Finding> {
    let mut findings = judge(builtins, path, file_name(path), text, Level::Fault);
    let documents = wasmgate_manifest::read_values(text).unwrap_or_default();
    for variable in documents.iter().filter(|it| it.is_object()).flat_map(variables) {
        if !findings.iter().any(|finding| finding.message.contains(variable)) {
            let finding =
                Finding::fault("placeholder", format!("{variable} was never expanded")).in_file(path);
            findings.push(Finding {
                line: line_of(text, variable),
                ..finding.advise("Write the real value, and restart the program that reads this file.")
            });
        }
    }
    findings
}

/// The first `${...}` in each value.
fn variables(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(members) => members.values().flat_map(variables).collect(),
        Value::Array(items) => items.iter().flat_map(variables).collect(),
        Value::String(text) => {
            let rest = text.find("${").map_or("", |start| &text[start..]);
            rest.find('}').map(|end| &rest[..=end]).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// `doubt` is the level of a warning.
fn judge(builtins: &Builtins, path: &str, name: &str, text: &str, doubt: Level) -> Vec<Finding> {
    let verdict = match builtins.cidr_placeholders.judge_file(name, text) {
        Ok(verdict) => verdict,
        Err(error) => return vec![Finding::not_checked("CIDR placeholders", error).in_file(path)],
    };
    let finding = |said: &wasmgate_core::Finding| {
        let before = said.span.as_ref().and_then(|span| text.get(..span.start));
        let finding = Finding::fault("cidr-placeholder", said.text(Phrasing::NodeFile)).in_file(path);
        Finding {
            level: if said.level == wasmgate_core::Level::Refused { Level::Fault } else { doubt },
            line: before.map(|before| 1 + before.matches('\n').count()),
            ..finding.advise("Write the real CIDR, and restart the program that reads this file. A node's pod range is usually its Node's spec.podCIDR.")
        }
    };
    verdict.findings.iter().map(finding).collect()
}
