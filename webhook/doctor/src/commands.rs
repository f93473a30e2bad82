//! Commands for the user to paste. They reach the cluster that was examined.

use serde_json::Value;
use wasmgate_cluster::Target;
use wasmgate_core::ObjectReference;

pub struct Commands(pub Target);

impl Commands {
    pub fn kubectl(&self, words: &[&str]) -> String {
        self.0.command("kubectl", words)
    }

    /// `kubectl VERB KIND/NAME REST`, in the object's namespace.
    pub fn on(&self, verb: &str, object: &ObjectReference, rest: &[&str]) -> String {
        let name = format!("{}/{}", object.kind.to_lowercase(), object.name);
        let namespace = object.namespace.iter().flat_map(|namespace| ["-n", namespace]);
        let words = namespace.chain(verb.split(' ')).chain([name.as_str()]).chain(rest.iter().copied());
        self.kubectl(&words.collect::<Vec<_>>())
    }

    pub fn patch(&self, object: &ObjectReference, patch: &Value) -> String {
        self.on("patch", object, &["-p", &patch.to_string()])
    }
}
