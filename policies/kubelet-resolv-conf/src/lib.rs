//! Injects or repairs the kubelet's `resolvConf`. A missing file stops every pod on a node, so it never guesses.

mod advice;
mod cluster_api;
mod code;
mod config_file;
mod document;

use serde::Deserialize;
use wasmgate_sdk::{Node, Request};

wasmgate_sdk::policy!(evaluate, Settings);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    path: Option<String>,
    trust_os_image: bool,
}

impl wasmgate_sdk::Settings for Settings {
    fn check(&self, _cluster: Node) -> Result<(), String> {
        let Some(path) = &self.path else { return Ok(()) };
        node_resolvers::check_path(path).map_err(|fault| format!("path: {path:?} {fault}"))
    }
}

pub fn evaluate(request: Request, settings: &Settings) {
    match request.object().get("kind").string().unwrap_or_default().as_str() {
        "ConfigMap" => config_file::in_config_map(request, settings),
        "NodeFile" => config_file::on_node(request, settings),
        kind => cluster_api::evaluate(request, settings, kind),
    }
}
