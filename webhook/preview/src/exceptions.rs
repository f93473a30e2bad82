//! Writes the narrowest exceptions that cover the violations.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use wasmgate_cluster::WasmPolicyException;
use wasmgate_core::ExceptionSpec;
use wasmgate_loader::sha256;

use crate::Comparison;
use crate::comparison::Group;

impl Comparison {
    /// One for each policy, workload and set of containers, so that a code which one container needs is waived for no other.
    pub fn exceptions(&self, expires: Option<&str>) -> Vec<Value> {
        let mut exceptions = Vec::new();
        for (Group { policy, namespace, kind, name }, faults) in &self.violations {
            let mut by_containers = BTreeMap::<_, BTreeSet<_>>::new();
            faults.iter().for_each(|fault| {
                _ = by_containers.entry(&fault.containers).or_default().insert(fault.code.clone())
            });
            for (containers, codes) in by_containers {
                let mut spec = ExceptionSpec {
                    policies: vec![policy.clone()],
                    namespaces: namespace.clone().map(|it| vec![it]),
                    kinds: Some(vec![kind.clone()]),
                    names: Some(vec![name.clone()]),
                    codes: codes.into_iter().collect(),
                    containers: (!containers.is_empty()).then(|| containers.clone()),
                    ..ExceptionSpec::default()
                };
                let own_name = name_of(
                    &[policy, namespace.as_deref().unwrap_or_default(), name, &containers.join("-")],
                    &spec,
                );
                spec.expires = expires.map(str::to_owned);
                spec.reason = Some("it was there before the policy".to_owned());
                let kind = WasmPolicyException::gvk();
                exceptions.push(json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": own_name}, "spec": spec}));
            }
        }
        exceptions
    }
}

/// The hash covers all that is waived, so a later run replaces an exception only to renew it.
fn name_of(parts: &[&str], spec: &ExceptionSpec) -> String {
    let words = parts.join("-").to_ascii_lowercase();
    let words: Vec<_> =
        words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let hash = sha256(json!(spec).to_string().as_bytes());
    format!("{:.200}-{}", words.join("-"), &hash[hash.len() - 6..])
}
