//! A KubeletConfiguration held as text: in kubeadm's ConfigMap, or in a file on a node.

use node_resolvers::{is_frozen, may_be_in};
use wasmgate_sdk::{Node, Request};

use crate::advice::{Advice, Adviser, Readers};
use crate::document::{Document, KEY, KIND, Malformed, Scalar};
use crate::{Settings, code};

/// Real configurations are a few KiB. This bounds the time that parsing can take.
const LARGEST_TEXT: usize = 64 << 10;

pub fn in_config_map(request: Request, settings: &Settings) {
    let name = request.object().at("metadata.name").string().unwrap_or_default();
    let is_release = |minor: &str| minor.parse::<u8>().is_ok();
    let is_kubeadms =
        name == "kubelet-config" || name.strip_prefix("kubelet-config-1.").is_some_and(is_release);
    if is_kubeadms && may_be_in(request, "kube-system") {
        let adviser = Adviser::new(request, settings, Readers::EveryNode);
        let effect = "nodes change only after kubeadm join or upgrade and a kubelet restart";
        check(request, request.object().at("data.kubelet"), &adviser, effect);
    }
}

pub fn on_node(request: Request, settings: &Settings) {
    let adviser = Adviser::new(request, settings, Readers::OneNode);
    for file in request.object().get("data").children() {
        check(request, file, &adviser, "restart the kubelet and recreate the CoreDNS pods");
    }
}

fn check(request: Request, file: Node, adviser: &Adviser, effect: &str) {
    let Some(text) = file.string().filter(|text| text.contains(KIND)) else { return };
    if text.len() > LARGEST_TEXT {
        return file
            .with_code(code::TOO_LARGE)
            .warn("resolvConf was not checked, as this is larger than 64 KiB");
    }
    let document = match Document::find(&text) {
        Ok(Some(document)) if !document.is_for_windows() => document,
        Ok(_) => return,
        Err(Malformed { span, cause }) => {
            return file
                .with_code(code::INVALID_SYNTAX)
                .warn_part(span, &format!("{KEY} was not checked, as this is not valid YAML: {cause}"));
        }
    };
    if let Some(entry) = document.entry("resolverConfig") {
        file.with_code(code::MISSPELT_KEY)
            .warn_part(entry.key_span.clone(), "the kubelet ignores this key; it is spelled resolvConf");
    }
    let entry = document.entry(KEY);
    let current = match entry.map(|entry| &entry.value) {
        Some(Scalar::Text(path)) => Some(&**path),
        Some(Scalar::Null) => None,
        // A merge key could supply the value.
        None if document.entry("<<").is_none() => None,
        _ => return,
    };
    // With no span, a finding would quote the start of the whole file.
    let kind = text.find(KIND).map_or(0..0, |at| at..at + KIND.len());
    let span = entry.map_or(kind, |entry| entry.key_span.start..entry.value_span.end.max(entry.key_span.end));
    match adviser.advise(current) {
        Advice::Keep => {}
        Advice::Warn { code, message } => file.with_code(code).warn_part(span, message),
        Advice::Change { code, path, reason } => {
            let is_frozen = is_frozen(request, &file.key(), &text);
            let Some(edited) = document.with_path(path).filter(|_| !is_frozen) else {
                let obstacle = if is_frozen {
                    "the ConfigMap is immutable"
                } else {
                    "this YAML cannot be edited safely"
                };
                let remedy = path.map_or(format!("remove {KEY}"), |path| format!("set {KEY} to {path}"));
                return file.with_code(code).warn_part(span, &format!("{remedy} yourself: {obstacle}"));
            };
            file.set(edited);
            let new_value = path.unwrap_or("unset");
            file.with_code(code).explain(&format!("{reason}, so {KEY} is now {new_value}; {effect}"));
        }
    }
}
