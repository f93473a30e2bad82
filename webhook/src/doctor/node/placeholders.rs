//! What `cidr-placeholders` makes of the files that decide a node's pod network.

use wasmgate_core::Severity;

use super::kubelet::Kubelet;
use super::root::Root;
use super::{cni, file_name};
use crate::doctor::builtins::Builtins;
use crate::doctor::finding::{Finding, Level};
use crate::files::about_the_file;

const CNI_FOLDERS: [&str; 3] = [
    "/etc/cni/net.d",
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
    for path in CNI_FOLDERS.iter().flat_map(|folder| root.list(folder, &[".conf", ".conflist", ".json"])) {
        let Some(text) = root.read(&path) else { continue };
        let found = judge(builtins, &path, file_name(&path), &text, Level::Fault);
        findings.extend(if found.is_empty() { cni::check(&path, &text) } else { found });
    }
    // The policy only warns where something may yet expand a token. Of these, only a pod runs a shell.
    let final_files = kubelet.files.iter().cloned().chain(OTHER_FILES.map(str::to_owned));
    let pods =
        root.list(STATIC_PODS, &[".yaml", ".yml", ".json"]).into_iter().map(|path| (path, Level::Note));
    for (path, doubt) in final_files.map(|path| (path, Level::Fault)).chain(pods) {
        findings.extend(
            root.read(&path).iter().flat_map(|text| judge(builtins, &path, file_name(&path), text, doubt)),
        );
    }
    for (name, value) in &kubelet.flags {
        let as_config = format!("kind: KubeletConfiguration\n{name}: {}\n", serde_json::json!(value.text));
        let found = judge(builtins, &value.file, "flags.yaml", &as_config, Level::Note);
        findings.extend(found.into_iter().map(|finding| Finding { line: None, ..finding }));
    }
    findings
}

/// `doubt` is the level of a warning.
fn judge(builtins: &Builtins, path: &str, name: &str, text: &str, doubt: Level) -> Vec<Finding> {
    let verdict = match builtins.cidr_placeholders.judge_file(name, text) {
        Ok(verdict) => verdict,
        Err(error) => return vec![Finding::not_checked("CIDR placeholders", error).in_file(path)],
    };
    let finding = |said: &wasmgate_core::Finding| {
        let before = said.span.as_ref().and_then(|span| text.get(..span.start));
        let finding = Finding::fault("cidr-placeholder", about_the_file(said).text).in_file(path);
        Finding {
            level: if said.severity == Severity::Denial { Level::Fault } else { doubt },
            line: before.map(|before| 1 + before.matches('\n').count()),
            ..finding.advise("Write the real CIDR, and restart the program that reads this file. A node's pod range is usually its Node's spec.podCIDR.")
        }
    };
    verdict.findings.iter().map(finding).collect()
}
