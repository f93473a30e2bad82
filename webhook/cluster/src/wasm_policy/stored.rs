//! A WasmPolicy as a cluster stores it, with the module that it keeps in a ConfigMap.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use wasmgate_core::names::is_dns_subdomain;
use wasmgate_core::{GroupVersionKind, ObjectName};

use super::WasmPolicyStatus;
use crate::Cluster;

pub const CONFIG_MAP_PREFIX: &str = "configmap://";
const DEFAULT_KEY: &str = "policy.wasm";

/// The error says why there are none.
pub type ModuleBytes = Result<Arc<[u8]>, String>;

#[derive(Clone)]
pub struct PolicyResource {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    /// It is parsed at load, so that a spec from a newer CRD fails alone.
    pub spec: Arc<Value>,
    pub status: WasmPolicyStatus,
    /// For a `configmap://` module, once the ConfigMap has been looked for.
    pub module: Option<ModuleBytes>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleReference {
    pub config_map: ObjectName,
    key: String,
}

impl PolicyResource {
    pub fn new(mut policy: Value) -> Self {
        let spec = Arc::new(policy["spec"].take());
        let text = |key| policy["metadata"][key].as_str().unwrap_or_default().to_owned();
        Self {
            name: text("name"),
            uid: text("uid"),
            generation: policy["metadata"]["generation"].as_i64().unwrap_or_default(),
            resource_version: text("resourceVersion"),
            status: WasmPolicyStatus::deserialize(&policy["status"]).unwrap_or_default(),
            module: ModuleReference::of(&spec).and_then(Result::err).map(Err),
            spec,
        }
    }

    /// With its module as that is now.
    pub async fn read(cluster: &Cluster, policy: Value) -> Self {
        let mut resource = Self::new(policy);
        if let Some(reference) = resource.module_reference() {
            let ObjectName { namespace, name } = &reference.config_map;
            let api = cluster.api(&GroupVersionKind::new("v1", "ConfigMap"), Some(namespace));
            let found = cluster.send(api.get_opt(name)).await.map_err(|error| error.to_string());
            resource.module =
                Some(found.and_then(|found| reference.module_in(found.as_ref().map(|it| &it.data))));
        }
        resource
    }

    pub fn module_reference(&self) -> Option<ModuleReference> {
        ModuleReference::of(&self.spec)?.ok()
    }

    pub fn order(&self) -> i64 {
        self.spec["order"].as_i64().unwrap_or_default()
    }

    /// Whether loading it would give the same policy.
    pub fn is_same_version(&self, other: &Self) -> bool {
        (&self.uid, self.generation, &self.module) == (&other.uid, other.generation, &other.module)
    }
}

impl ModuleReference {
    /// There is none for a module that is not in a ConfigMap.
    fn of(spec: &Value) -> Option<Result<Self, String>> {
        let reference = spec["module"].as_str()?.strip_prefix(CONFIG_MAP_PREFIX)?;
        let mut parts = reference.split('@').next()?.splitn(3, '/');
        Some(match (parts.next(), parts.next(), parts.next().unwrap_or(DEFAULT_KEY)) {
            (Some(namespace), Some(name), key) if is_dns_subdomain(namespace) && is_dns_subdomain(name) => {
                Ok(Self { config_map: ObjectName::new(namespace, name), key: key.to_owned() })
            }
            _ => Err(format!("expected {CONFIG_MAP_PREFIX}NAMESPACE/NAME/KEY")),
        })
    }

    pub fn module_in(&self, config_map: Option<&Value>) -> ModuleBytes {
        let encoded = config_map.ok_or("there is no such ConfigMap")?["binaryData"][&self.key].as_str();
        let decoded = encoded.and_then(|text| BASE64_STANDARD.decode(text).ok());
        decoded.map(Arc::from).ok_or_else(|| format!("the ConfigMap's binaryData has no key {:?}", self.key))
    }
}
