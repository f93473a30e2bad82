//! The schemas in a CustomResourceDefinition, v1 or v1beta1.

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) struct Crd {
    pub group: String,
    pub kind: String,
    /// By served version, one for each CRD of this name that differs. Null where nothing is pruned.
    pub schemas: BTreeMap<String, Vec<Value>>,
}

impl Crd {
    pub fn read(object: &Value) -> Option<Self> {
        let version = object["apiVersion"].as_str()?.strip_prefix("apiextensions.k8s.io/")?;
        let spec = object.get("spec").filter(|_| object["kind"] == "CustomResourceDefinition")?;
        let keeps_all = spec["preserveUnknownFields"].as_bool().unwrap_or(version == "v1beta1");
        let schema = |own: &Value| {
            let found = [own, &spec["validation"]].into_iter().find_map(|at| at.get("openAPIV3Schema"));
            vec![found.filter(|_| !keeps_all).cloned().unwrap_or_default()]
        };
        let schemas = match spec["versions"].as_array().filter(|versions| !versions.is_empty()) {
            Some(versions) => versions
                .iter()
                .filter(|version| version["served"] != false)
                .filter_map(|version| {
                    Some((version["name"].as_str()?.to_owned(), schema(&version["schema"])))
                })
                .collect(),
            None => [(spec["version"].as_str()?.to_owned(), schema(&Value::Null))].into(),
        };
        let (group, kind) = (spec["group"].as_str()?, spec["names"]["kind"].as_str()?);
        Some(Self { group: group.to_owned(), kind: kind.to_owned(), schemas })
    }

    /// Takes in a CRD of the same name, which may be the one that gets installed.
    pub fn add_rival(&mut self, rival: Self) {
        for (version, mut schemas) in rival.schemas {
            let own = self.schemas.entry(version).or_default();
            schemas.retain(|schema| !own.contains(schema));
            own.append(&mut schemas);
        }
    }
}
