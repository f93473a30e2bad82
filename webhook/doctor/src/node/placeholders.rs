//! What `cidr-placeholders` finds in the files that decide a node's pod network.

use itertools::Itertools;
use serde_json::Value;
use wasmgate_core::Level;

use super::kubelet::Kubelet;
use super::root::Root;
use super::unit::{self, Flags};
use super::{cni, file_name, line_of};
use crate::{Builtins, Diagnosis};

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
const OTHER_UNITS: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-proxy", "flanneld"];
const STATIC_PODS: &str = "/etc/kubernetes/manifests";
const WRITE_THE_VALUE: &str = "Write the real value, and restart the program that reads this file.";
const WRITE_THE_CIDR: &str = "Write the real CIDR, and restart the program that reads this file. A node's pod range is \
    usually its Node's spec.podCIDR.";

pub fn check(root: &Root, kubelet: &Kubelet, builtins: &Builtins) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    let folders = kubelet.flags.get("cni-conf-dir").map_or(CNI_FOLDERS.to_vec(), |folder| vec![&folder.text]);
    for path in folders.iter().flat_map(|folder| root.list(folder, &[".conf", ".conflist", ".json"])) {
        let Some(text) = root.read(&path) else { continue };
        let placeholders = in_final_file(builtins, &path, &text);
        found.extend(if placeholders.is_empty() { cni::check(&path, &text) } else { placeholders });
    }
    let others = OTHER_UNITS.map(|name| Flags::of(&unit::command_line(root, name).words));
    let configs = others.iter().filter_map(|flags| flags.get("config")).map(|word| &word.text);
    for path in kubelet
        .files
        .iter()
        .chain(&kubelet.rivals)
        .chain(configs)
        .map(String::as_str)
        .chain(OTHER_FILES)
        .unique()
    {
        found.extend(root.read(path).iter().flat_map(|text| in_final_file(builtins, path, text)));
    }
    for path in root.list(STATIC_PODS, &[".yaml", ".yml", ".json"]) {
        let text = root.read(&path).unwrap_or_default();
        found.extend(judge(builtins, &path, file_name(&path), &text, Level::Warning));
    }
    for (name, value) in others.iter().chain([&kubelet.flags]).flat_map(|flags| &flags.0) {
        let as_config = format!("kind: KubeletConfiguration\n{name}: {}\n", serde_json::json!(value.text));
        let in_flag = judge(builtins, &value.file, "flags.yaml", &as_config, Level::Warning);
        found.extend(in_flag.into_iter().map(|diagnosis| diagnosis.at_line(None)));
    }
    found
}

/// Nothing expands variables in such a file. So the policy's warnings are faults, and so is any other `${...}`.
fn in_final_file(builtins: &Builtins, path: &str, text: &str) -> Vec<Diagnosis> {
    let mut found = judge(builtins, path, file_name(path), text, Level::Error);
    let documents = wasmgate_manifest::read_values(text).unwrap_or_default();
    for variable in documents.iter().filter(|it| it.is_object()).flat_map(variables) {
        // An address is worded like any other value.
        found.retain(|it| {
            it.finding.policy.is_none() || it.cause() != "placeholder" || !it.is_about_value(variable)
        });
        if !found.iter().any(|diagnosis| diagnosis.is_about_value(variable)) {
            let diagnosis = Diagnosis::fault("placeholder", format!("{variable} was never expanded"))
                .advise(WRITE_THE_VALUE);
            found.push(diagnosis.in_file(path).at_line(line_of(text, variable)));
        }
    }
    found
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

/// `doubt` is the level to give the policy's warnings.
fn judge(builtins: &Builtins, path: &str, name: &str, text: &str, doubt: Level) -> Vec<Diagnosis> {
    let verdict = match builtins.cidr_placeholders.judge_file(name, text) {
        Ok(verdict) => verdict,
        Err(error) => return vec![Diagnosis::not_checked("CIDR placeholders", error).in_file(path)],
    };
    let diagnosis = |original: &wasmgate_core::Finding| {
        let before = original.span.as_ref().and_then(|span| text.get(..span.start));
        let level = if original.level == Level::Refused { Level::Error } else { doubt };
        let line = before.map(|before| 1 + before.matches('\n').count());
        let (cause, remedy) = match original.code.as_deref() {
            Some("unexpanded-address") => ("placeholder", WRITE_THE_VALUE),
            _ => ("cidr-placeholder", WRITE_THE_CIDR),
        };
        Diagnosis::from_policy(level, cause, original).in_file(path).at_line(line).advise(remedy)
    };
    verdict.findings.iter().map(diagnosis).collect()
}
