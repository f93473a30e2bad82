//! Commands for the user to paste.

use serde_json::Value;
use wasmgate_cluster::Target;

use super::finding::Subject;
use crate::wording::{cluster_flags, shell_word};

/// Carries `--kubeconfig` and `--context` into each command, so that a cure reaches the examined cluster.
pub struct Commands {
    flags: Vec<String>,
}

impl Commands {
    pub fn new(target: &Target) -> Self {
        Self { flags: cluster_flags(target) }
    }

    pub fn kubectl(&self, words: &[&str]) -> String {
        self.line("kubectl", words)
    }

    pub fn wasmgate(&self, words: &[&str]) -> String {
        self.line("wasmgate", words)
    }

    fn line(&self, program: &str, words: &[&str]) -> String {
        let flags = self.flags.iter().map(String::as_str);
        [program]
            .into_iter()
            .chain(flags)
            .chain(words.iter().copied())
            .map(shell_word)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// `kubectl VERB KIND/NAME REST`, in the object's namespace.
    pub fn on(&self, verb: &str, subject: &Subject, rest: &[&str]) -> String {
        let object = format!("{}/{}", subject.kind.to_lowercase(), subject.name);
        let namespace = subject.namespace.iter().flat_map(|namespace| ["-n", namespace]);
        let words = namespace.chain(verb.split(' ')).chain([object.as_str()]).chain(rest.iter().copied());
        self.kubectl(&words.collect::<Vec<_>>())
    }

    pub fn patch(&self, subject: &Subject, patch: &Value) -> String {
        self.on("patch", subject, &["-p", &patch.to_string()])
    }
}
