//! The writes outside wasmgate's namespace that its pods may need in order to start and be reached.
//!
//! Leases, events and access reviews are needed too, but no policy is ever asked about them. The
//! cluster's DNS is not needed, because wasmgate's pods use the node's resolver.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};
use wasmgate_cluster::{Error, Query};
use wasmgate_core::matching::Rule;
use wasmgate_core::matching::RuleOperation::{self, Create, Delete, Update};

use crate::cluster::webhooks::hook::{covers, has_operation};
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
const NEEDED: [(RuleOperation, &str, &str, Target, &str); 15] = [
    (Create, "", "pods", Target::NetworkPod, NO_NETWORK),
    (Create, "", "pods/binding", Target::NetworkRequest, NO_NETWORK),
    (Create, "", "serviceaccounts/token", Target::NetworkRequest, NO_TOKEN),
    (Create, "", "nodes", Target::Node, NO_NODE),
    (Update, "", "nodes", Target::Node, NO_NODE),
    (Update, "", "nodes/status", Target::Node, NO_NODE),
    (Create, "storage.k8s.io", "csinodes", Target::Cluster, NO_NODE),
    (Create, CERTIFICATES, "certificatesigningrequests", Target::Cluster, NO_CERTIFICATE),
    (Update, CERTIFICATES, "certificatesigningrequests/approval", Target::Cluster, NO_CERTIFICATE),
    (Update, CERTIFICATES, "certificatesigningrequests/status", Target::Cluster, NO_CERTIFICATE),
    (Update, "", "pods/status", Target::NetworkPod, NO_REPLACEMENT),
    (Delete, "", "pods", Target::NetworkPod, NO_REPLACEMENT),
    (Update, "apps", "daemonsets", Target::NetworkDaemonSet, NO_REPAIR),
    (Update, "", "endpoints", Target::ApiServer, NO_API),
    (Update, "discovery.k8s.io", "endpointslices", Target::ApiServer, NO_API),
];

/// A write that is made in version `v1` of its group.
pub struct Write {
    pub operation: RuleOperation,
    pub group: &'static str,
    /// With its subresource, as in a rule.
    pub resource: &'static str,
    /// The Namespace object, for a namespaced write.
    pub namespace: Option<Value>,
    /// The labels of each object that the write may be about.
    pub labels: Vec<Value>,
    pub consequence: &'static str,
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
    pub fn matches(&self, rules: &[Rule]) -> bool {
        let covers = |rule| covers(rule, [self.group, "v1", self.resource], self.namespace.is_some());
        rules.iter().any(|rule| has_operation(rule, self.operation) && covers(rule))
    }

    pub fn namespace_name(&self) -> Option<&str> {
        self.namespace.as_ref()?["metadata"]["name"].as_str()
    }
}

impl fmt::Display for Write {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} of {}", text(&json!(self.operation)), self.resource)?;
        self.namespace_name().map_or(Ok(()), |namespace| write!(out, " in {namespace}"))
    }
}
