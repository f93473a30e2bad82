//! What to tell the built-ins about a node, ready to paste.

use wasmgate_core::{NODE_ANNOTATION_PREFIX, PolicySpec};

use super::resolvers::DEFAULT_FILE;
use crate::commands::Commands;

/// `good` is the node's good file, if it has one.
pub fn annotate(commands: &Commands, node: &str, good: Option<&str>) -> Option<String> {
    let annotation = format!("{NODE_ANNOTATION_PREFIX}resolv-conf={}", good.unwrap_or("none"));
    good.is_none_or(is_accepted)
        .then(|| commands.kubectl(&["annotate", "--overwrite", "node", node, &annotation]))
}

/// Lists every built-in, because a config file with `policies` switches off those that it leaves out.
pub fn config(good: Option<&str>, upstreams: &[String]) -> Option<String> {
    let (policy, settings) = match good {
        Some(path) if path == DEFAULT_FILE || !is_accepted(path) => return None,
        Some(path) => ("kubelet-resolv-conf", vec![format!("path: \"{path}\"")]),
        None => {
            let upstreams = match upstreams {
                [] => "upstreams: []  # required: your network's DNS servers, as IP addresses".to_owned(),
                known => format!("upstreams: {known:?}"),
            };
            ("coredns-loop", vec!["nodeResolvConfLoops: true".to_owned(), upstreams])
        }
    };
    let mut config = "policies:\n".to_owned();
    for name in PolicySpec::DEFAULT_BUILTINS {
        config += &format!("  - name: {name}\n    module: {}{name}\n", PolicySpec::BUILTIN_PREFIX);
        if name == policy {
            config += &format!("    settings:\n      {}\n", settings.join("\n      "));
        }
    }
    Some(config)
}

fn is_accepted(path: &str) -> bool {
    node_resolvers::check_path(path).is_ok()
}
