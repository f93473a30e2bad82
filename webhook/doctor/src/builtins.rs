//! The built-in policies that judge DNS and CIDRs, each in a chain of its own.

use std::sync::Arc;

use serde_json::Value;
use wasmgate_core::{Chain, Inventory, Limits, PolicySpec, RequestBuilder, Review, Verdict};
use wasmgate_loader::{Config, Loader};

use crate::Error;

/// The limit is generous, because no write waits for the answer and the machine may be busy.
const TIME_MS: u32 = 5000;

/// They share one inventory, so a fact that is read for one is known to all.
pub struct Builtins {
    pub(crate) coredns_loop: Builtin,
    pub(crate) kubelet_resolv_conf: Builtin,
    pub(crate) cidr_placeholders: Builtin,
}

pub struct Builtin(pub Chain);

impl Builtins {
    /// Ignores modes and selectors in the config, because a fault exists whether or not a policy is enforced on it.
    pub fn load(config: &Config, loader: &Loader) -> Result<Self, Error> {
        let inventory = Arc::<Inventory>::default();
        let load = |name: &str| -> Result<Builtin, Error> {
            let module = format!("{}{name}", PolicySpec::BUILTIN_PREFIX);
            let configured = config.policies.iter().find(|spec| spec.module == module);
            let spec = PolicySpec {
                settings: configured.and_then(|spec| spec.settings.clone()),
                limits: Limits { time_ms: TIME_MS, ..Limits::default() },
                ..PolicySpec::new(configured.map_or(name, |spec| &spec.name), &module)
            };
            let policies = loader.policies(&Config { policies: vec![spec], ..config.clone() });
            let policies = policies.map_err(|error| Error::Load(error.into()))?;
            Ok(Builtin(Chain::new(policies, config.cluster.clone(), inventory.clone())))
        };
        Ok(Self {
            coredns_loop: load("coredns-loop")?,
            kubelet_resolv_conf: load("kubelet-resolv-conf")?,
            cidr_placeholders: load("cidr-placeholders")?,
        })
    }
}

impl Builtin {
    /// Judges a stored object as if it were new. The error says why there is no verdict.
    pub fn judge_object(&self, object: &Value) -> Result<Verdict, String> {
        let mut object = object.clone();
        // Policies are lenient with an object that a controller made, and here its faults must show.
        object["metadata"]["ownerReferences"] = Value::Null;
        self.judge(&RequestBuilder::create(&object).build().map_err(|error| error.to_string())?)
    }

    pub fn judge_file(&self, name: &str, text: &str) -> Result<Verdict, String> {
        self.judge(&Review::for_node_file(name, text).map_err(|error| error.to_string())?)
    }

    fn judge(&self, review: &Review) -> Result<Verdict, String> {
        let verdict = self.0.admit(review);
        match verdict.runs.iter().any(|run| run.outcome.is_failure()) {
            true => Err(verdict.findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")),
            false => Ok(verdict),
        }
    }
}
