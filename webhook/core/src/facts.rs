//! What policies may know about the cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Fact;
use crate::json::Document;

/// Only these annotations of a Node are facts.
pub const NODE_ANNOTATION_PREFIX: &str = "wasmgate.dev/";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterFacts {
    #[serde(rename = "clusterDNS")]
    pub cluster_dns: Option<IpAddr>,
    pub kube_version: Option<KubeVersion>,
    /// Nodes with the same facts are listed once.
    pub nodes: Option<Vec<NodeFacts>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeFacts {
    pub os_image: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operating_system: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// The minor version of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "Value")]
pub struct KubeVersion(pub u32);

#[derive(Debug, thiserror::Error)]
pub enum InvalidVersion {
    #[error("{0:?} is not a Kubernetes version such as 1.34")]
    Malformed(String),
    #[error("write the version in quotes, such as \"1.30\", not {0}")]
    Unquoted(Value),
}

impl ClusterFacts {
    pub fn lacks(&self, fact: Fact) -> bool {
        match fact {
            Fact::ClusterDns => self.cluster_dns.is_none(),
            Fact::KubeVersion => self.kube_version.is_none(),
            Fact::Nodes => self.nodes.is_none(),
        }
    }

    /// These facts, with `observed` filling the gaps.
    pub fn or(&self, observed: &Self) -> Self {
        Self {
            cluster_dns: self.cluster_dns.or(observed.cluster_dns),
            kube_version: self.kube_version.or(observed.kube_version),
            nodes: self.nodes.clone().or_else(|| observed.nodes.clone()),
        }
    }
}

/// [`ClusterFacts`], indexed ahead of time for each set of facts that a module can ask for.
pub struct Facts {
    pub known: ClusterFacts,
    views: [Arc<Document>; 8],
}

impl Facts {
    pub fn new(known: ClusterFacts) -> Self {
        let members = [
            (Fact::ClusterDns, "clusterDNS", json!(known.cluster_dns)),
            (Fact::KubeVersion, "kubeVersion", json!(known.kube_version.map(|version| version.to_string()))),
            (Fact::Nodes, "nodes", json!(known.nodes)),
        ];
        let views = std::array::from_fn(|mask| {
            let shown = members.iter().filter(|(fact, _, value)| mask & bit(*fact) != 0 && !value.is_null());
            let view: Map<_, _> = shown.map(|(_, key, value)| ((*key).to_owned(), value.clone())).collect();
            Arc::new(Document::from_value(&view.into()).unwrap_or_else(|_| Document::empty_map()))
        });
        Self { known, views }
    }

    pub fn view(&self, wanted: &[Fact]) -> &Arc<Document> {
        &self.views[wanted.iter().fold(0, |mask, fact| mask | bit(*fact))]
    }
}

fn bit(fact: Fact) -> usize {
    1 << fact as usize
}

impl FromStr for KubeVersion {
    type Err = InvalidVersion;

    /// Takes `1.34`, `v1.34.3` and vendors' forms such as `v1.29.4-eks-036c24b`.
    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let minor = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.");
        let minor = minor.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok());
        minor.map(Self).ok_or_else(|| InvalidVersion::Malformed(text.to_owned()))
    }
}

impl TryFrom<Value> for KubeVersion {
    type Error = InvalidVersion;

    fn try_from(value: Value) -> Result<Self, InvalidVersion> {
        match value {
            Value::String(text) => text.parse(),
            // YAML reads 1.30 as the number 1.3.
            other => match other.to_string().parse() {
                Ok(Self(minor)) if minor >= 10 => Ok(Self(minor)),
                _ => Err(InvalidVersion::Unquoted(other)),
            },
        }
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "1.{}", self.0)
    }
}
