//! Commands for the user to paste.

use serde_json::Value;
use wasmgate_cluster::Target;

use super::finding::Subject;

/// Carries `--kubeconfig` and `--context` into each command, so that a cure reaches the examined cluster.
pub struct Commands {
    flags: Vec<String>,
}

impl Commands {
    pub fn new(target: &Target) -> Self {
        let file =
            target.kubeconfig.iter().flat_map(|file| ["--kubeconfig".into(), file.display().to_string()]);
        let context = target.context.iter().flat_map(|name| ["--context".into(), name.clone()]);
        Self { flags: file.chain(context).collect() }
    }

    pub fn kubectl(&self, words: &[&str]) -> String {
        let flags = self.flags.iter().map(String::as_str);
        ["kubectl"]
            .into_iter()
            .chain(flags)
            .chain(words.iter().copied())
            .map(quote)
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

/// Quoting fails only on a NUL, which no shell can pass on.
fn quote(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}
