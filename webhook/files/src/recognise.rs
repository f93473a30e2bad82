//! Tells manifests and node files from other files. It goes by the text, since a file with a
//! placeholder in it often does not parse.

use std::path::Path;

use serde_json::Value;
use wasmgate_core::objects::mentions_kind;

use crate::kustomize::is_kustomization;

/// Kinds that a node reads from disk and that no API server stores.
const COMPONENT_CONFIGS: [&str; 2] = ["KubeletConfiguration", "KubeProxyConfiguration"];
const COREDNS_PLUGINS: [&str; 8] =
    ["cache", "errors", "forward", "health", "kubernetes", "loop", "proxy", "whoami"];

/// A node file that is not made of YAML documents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeFile {
    Cni,
    Corefile,
}

impl NodeFile {
    pub fn of(path: Option<&Path>, text: &str) -> Option<Self> {
        let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))?;
        if mentions_objects(text) {
            None
        } else if first.starts_with('{') && !first.starts_with("{$") {
            let has = |key: &str| text.contains(&format!("\"{key}\""));
            let is_flannel = has("Network") && has("Backend");
            let is_named_so = has_extension(path, &["conf", "conflist"]);
            (has("cniVersion") || is_flannel || (has("type") && (has("ipam") || is_named_so)))
                .then_some(Self::Cni)
        } else {
            let opens_block = first.split_whitespace().any(|word| word == "{") && !first.contains(": ");
            let has_plugin = text.split_whitespace().any(|word| COREDNS_PLUGINS.contains(&word));
            let is_named_so = is_named_corefile(path) && !has_extension(path, &["yaml", "yml", "json", "md"]);
            let is_other_language =
                text.lines().any(|line| line.trim_end().ends_with(';') && !line.contains('#'));
            let by_content = (opens_block || first.starts_with(".:") || first.starts_with("import "))
                && has_plugin
                && !is_other_language;
            (is_named_so || by_content).then_some(Self::Corefile)
        }
    }

    /// The name that policies see for a file that comes from standard input.
    pub fn usual_name(self) -> &'static str {
        match self {
            Self::Cni => "cni.conflist",
            Self::Corefile => "Corefile",
        }
    }
}

/// Whether a file in a folder could be a manifest or a node file.
pub fn is_worth_reading(path: &Path) -> bool {
    has_extension(Some(path), &["yaml", "yml", "json", "conf", "conflist"])
        || path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("Corefile"))
        || has_extension(Some(path), &["corefile"])
        || is_kustomization(path)
}

pub fn is_relevant(path: Option<&Path>, text: &str) -> bool {
    mentions_objects(text) || NodeFile::of(path, text).is_some()
}

/// Whether a text that may not parse was meant to hold Kubernetes objects.
pub fn mentions_objects(text: &str) -> bool {
    let quoted = |key: &str| text.contains(&format!("\"{key}\""));
    let starts_a_line = |key: &str| text.lines().any(|line| line.starts_with(key));
    (quoted("apiVersion") && quoted("kind")) || starts_a_line("apiVersion:") || starts_a_line("kind:")
}

/// Two of the usual keys are enough, since a missing one is a fault to report. A `Chart.yaml` has only one.
pub fn looks_like_an_object(value: &Value) -> bool {
    let has = |key: &&str| value.get(key).is_some();
    ["apiVersion", "kind", "metadata"].into_iter().filter(has).count() >= 2
        || (["apiVersion", "kind", "metadata"].iter().any(has) && has(&"spec"))
}

pub fn is_component_config(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| COMPONENT_CONFIGS.contains(&kind))
        && value["apiVersion"].is_string()
}

pub fn mentions_component_config(text: &str) -> bool {
    let is_json = text.trim_start().starts_with('{');
    let mut own_lines = text.lines().filter(|line| is_json || line.starts_with("kind:"));
    own_lines.any(|line| COMPONENT_CONFIGS.iter().any(|kind| mentions_kind(line, kind)))
}

/// The outermost Helm chart that the file is a template of. Outside `templates`, a chart may load one with `tpl`.
pub fn chart_of<'a>(path: &'a Path, text: &str, is_malformed: bool) -> Option<&'a Path> {
    if !text.contains("{{") {
        return None;
    }
    let charts: Vec<_> =
        path.ancestors().skip(1).filter(|folder| folder.join("Chart.yaml").is_file()).collect();
    let is_in = |name: &str| charts.iter().any(|chart| path.starts_with(chart.join(name)));
    let looks_like_one = is_malformed || text.contains(".Values") || text.contains(".Release");
    // Helm installs the files in `crds` as they are.
    charts.last().copied().filter(|_| is_in("templates") || (looks_like_one && !is_in("crds")))
}

fn is_named_corefile(path: Option<&Path>) -> bool {
    path.and_then(Path::file_name)
        .is_some_and(|name| name.to_string_lossy().to_lowercase().contains("corefile"))
}

fn has_extension(path: Option<&Path>, wanted: &[&str]) -> bool {
    path.and_then(Path::extension)
        .is_some_and(|own| wanted.iter().any(|wanted| own.eq_ignore_ascii_case(wanted)))
}
