//! The flags that choose a cluster, as kubectl has them.

use std::ffi::OsString;
use std::path::PathBuf;

use wasmgate_cluster::Target;

/// Each takes a value.
const MOVABLE: [&str; 6] = ["--kubeconfig", "--context", "--namespace", "-n", "--log-level", "--log-format"];

#[derive(clap::Args, Clone, Debug, Default)]
pub struct ClusterFlags {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
}

impl ClusterFlags {
    pub fn target(&self) -> Target {
        Target { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }
}

/// Turns `wasmgate --context X doctor` into `wasmgate doctor --context X`. Global flags would instead be
/// accepted, and listed, by commands that have no use for them.
pub fn command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    let mut position = 1;
    while let Some(word) = words.get(position).map(|word| word.to_string_lossy().into_owned()) {
        let name = word.split('=').next().unwrap_or_default();
        if MOVABLE.contains(&word.as_str()) {
            position += 2;
        } else if MOVABLE.contains(&name) || word.starts_with("-n") {
            position += 1;
        } else {
            let has_second_word = word == "policy"
                && words.get(position + 1).is_some_and(|next| !next.as_encoded_bytes().starts_with(b"-"));
            let length = 1 + usize::from(has_second_word);
            words[1..position + length].rotate_right(length);
            break;
        }
    }
    words
}
