//! The writes outside wasmgate's namespace that its pods may need in order to start and be reached.
//!
//! Leases, events and access reviews are needed too, but no policy is ever asked about them. The
//! cluster's DNS is not needed, because wasmgate's pods use the node's resolver.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};
use wasmgate_cluster::{Error, Query};

use crate::cluster::{Context, items, text};

/// Whose write it is, which decides its namespace and labels.
#[derive(Clone, Copy)]
enum Target {
    NetworkPod,
    NetworkDaemonSet,
    /// A subresource in the network's namespace whose request has no labels.
    NetworkRequest,
    Node,
    /// A cluster-scoped object with no labels.
    Cluster,
    /// The addresses of the Service `default/kubernetes`.
    ApiServer,
}

const NO_NETWORK: &str = "the CNI and kube-proxy cannot start on a node";
const NO_REPLACEMENT: &str = "a failed pod of the CNI or kube-proxy is not replaced";
const NO_REPAIR: &str = "a broken CNI or kube-proxy cannot be repaired";
const NO_TOKEN: &str = "the CNI, kube-proxy and Kubernetes' controllers get no token";
const NO_NODE: &str = "a node cannot join or become ready";
const NO_CERTIFICATE: &str = "a kubelet cannot get or renew its certificate";
const NO_API: &str = "pods cannot reach an API server whose address has changed";
const CERTIFICATES: &str = "certificates.k8s.io";

/// Operation, API group, resource, target, and what follows if it is refused.
const NEEDED: [(&str, &str, &str, Target, &str); 15] = [
    ("CREATE", "", "pods", Target::NetworkPod, NO_NETWORK),
    ("CREATE", "", "pods/binding", Target::NetworkRequest, NO_NETWORK),
    ("CREATE", "", "serviceaccounts/token", Target::NetworkRequest, NO_TOKEN),
    ("CREATE", "", "nodes", Target::Node, NO_NODE),
    ("UPDATE", "", "nodes", Target::Node, NO_NODE),
    ("UPDATE", "", "nodes/status", Target::Node, NO_NODE),
    ("CREATE", "storage.k8s.io", "csinodes", Target::Cluster, NO_NODE),
    ("CREATE", CERTIFICATES, "certificatesigningrequests", Target::Cluster, NO_CERTIFICATE),
    ("UPDATE", CERTIFICATES, "certificatesigningrequests/approval", Target::Cluster, NO_CERTIFICATE),
    ("UPDATE", CERTIFICATES, "certificatesigningrequests/status", Target::Cluster, NO_CERTIFICATE),
    ("UPDATE", "", "pods/status", Target::NetworkPod, NO_REPLACEMENT),
    ("DELETE", "", "pods", Target::NetworkPod, NO_REPLACEMENT),
    ("UPDATE", "apps", "daemonsets", Target::NetworkDaemonSet, NO_REPAIR),
    ("UPDATE", "", "endpoints", Target::ApiServer, NO_API),
    ("UPDATE", "discovery.k8s.io", "endpointslices", Target::ApiServer, NO_API),
];

/// Each is made in version `v1` of its group.
pub struct Write {
    pub operation: &'static str,
    pub group: &'static str,
    /// With its subresource, as in a rule.
    pub resource: &'static str,
    /// The Namespace object, for a namespaced write.
    pub namespace: Option<Value>,
    /// The labels of each object that the write may be about.
    pub labels: Vec<Value>,
    pub consequence: &'static str,
}

/// A rule of a webhook or a policy, in which a missing list means all.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    operations: Option<Vec<String>>,
    api_groups: Option<Vec<String>>,
    api_versions: Option<Vec<String>>,
    resources: Option<Vec<String>>,
    scope: Option<String>,
}

pub async fn needed(context: &Context) -> Result<Vec<Write>, Error> {
    let mut networks = Vec::new();
    for (name, daemon_sets) in network_daemon_sets(context).await? {
        networks.extend(context.cluster.namespace(&name).await?.map(|namespace| (namespace, daemon_sets)));
    }
    let default = context.cluster.namespace("default").await?;
    let nodes = context.list("v1", "Node", Query { metadata_only: true, ..Query::default() }).await?;
    let labels_at = |objects: &[Value], pointer: &str, typical: Value| match objects {
        [] => vec![typical],
        _ => objects.iter().map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect(),
    };
    let mut writes = Vec::new();
    for (operation, group, resource, target, consequence) in NEEDED {
        let mut add = |namespace, labels| {
            writes.push(Write { operation, group, resource, namespace, labels, consequence });
        };
        let mut in_each_network = |pointer: Option<&str>| {
            for (namespace, daemon_sets) in &networks {
                let labels = pointer.map(|it| labels_at(daemon_sets, it, json!({"k8s-app": "kube-proxy"})));
                add(Some(namespace.clone()), labels.unwrap_or(vec![Value::Null]));
            }
        };
        match target {
            Target::NetworkPod => in_each_network(Some("/spec/template/metadata/labels")),
            Target::NetworkDaemonSet => in_each_network(Some("/metadata/labels")),
            Target::NetworkRequest => in_each_network(None),
            Target::Node => {
                add(None, labels_at(&nodes, "/metadata/labels", json!({"kubernetes.io/os": "linux"})));
            }
            Target::Cluster => add(None, vec![Value::Null]),
            Target::ApiServer => {
                add(default.clone(), vec![json!({"kubernetes.io/service-name": "kubernetes"})]);
            }
        }
    }
    Ok(writes)
}

/// The DaemonSets of the CNI and kube-proxy, by namespace. `kube-system` always has an entry.
async fn network_daemon_sets(context: &Context) -> Result<BTreeMap<String, Vec<Value>>, Error> {
    let mut by_namespace = BTreeMap::from([("kube-system".to_owned(), Vec::new())]);
    for daemon_set in context.list("apps/v1", "DaemonSet", Query::default()).await? {
        let mounts_cni_folder =
            |volume: &Value| text(&volume["hostPath"]["path"]).split('/').any(|folder| folder == "cni");
        if text(&daemon_set["metadata"]["name"]).contains("kube-proxy")
            || items(&daemon_set["spec"]["template"]["spec"]["volumes"]).iter().any(mounts_cni_folder)
        {
            let namespace = text(&daemon_set["metadata"]["namespace"]).to_owned();
            by_namespace.entry(namespace).or_default().push(daemon_set);
        }
    }
    Ok(by_namespace)
}

impl Write {
    pub fn namespace_name(&self) -> Option<&str> {
        self.namespace.as_ref()?["metadata"]["name"].as_str()
    }
}

impl fmt::Display for Write {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} of {}", self.operation, self.resource)?;
        self.namespace_name().map_or(Ok(()), |namespace| write!(out, " in {namespace}"))
    }
}

impl Rule {
    pub fn matches(&self, write: &Write) -> bool {
        let fits = |pattern: &str, value: &str| pattern == "*" || pattern == value;
        let lists = |list: &Option<Vec<String>>, value| {
            list.as_ref().is_none_or(|list| list.iter().any(|pattern| fits(pattern, value)))
        };
        let (resource, subresource) = split(write.resource);
        let names_it = |(name, sub)| fits(name, resource) && fits(sub, subresource);
        let scope = if write.namespace.is_some() { "Namespaced" } else { "Cluster" };
        lists(&self.operations, write.operation)
            && lists(&self.api_groups, write.group)
            && lists(&self.api_versions, "v1")
            && self.resources.as_ref().is_none_or(|list| list.iter().map(|it| split(it)).any(names_it))
            && self.scope.as_ref().is_none_or(|pattern| fits(pattern, scope))
    }
}

/// Into a resource and its subresource, which may be empty.
pub fn split(resource: &str) -> (&str, &str) {
    resource.split_once('/').unwrap_or((resource, ""))
}
