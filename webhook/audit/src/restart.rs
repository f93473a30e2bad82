//! Says what has to restart before the repair of a ConfigMap or a Secret takes effect.

use wasmgate_cluster::{Cluster, Query, Target, api_resource};
use wasmgate_core::{ObjectReference, pod_references};

const WORKLOADS: [&str; 3] = ["Deployment", "DaemonSet", "StatefulSet"];
const KUBELETS: &str = "kubelets keep their own copy; on each node run `kubeadm upgrade node phase kubelet-config` and \
    restart the kubelet, and then restart CoreDNS";

/// Remembers the workloads of one namespace, since repairs come sorted by namespace.
pub struct Restarts<'a> {
    cluster: &'a Cluster,
    target: &'a Target,
    namespace: String,
    /// `None` if they could not be listed.
    workloads: Option<Vec<Workload>>,
}

struct Workload {
    /// Such as `deployment/coredns`.
    name: String,
    /// Each kind and name.
    reads: Vec<(&'static str, String)>,
}

impl<'a> Restarts<'a> {
    pub fn new(cluster: &'a Cluster, target: &'a Target) -> Self {
        Self { cluster, target, namespace: String::new(), workloads: None }
    }

    pub async fn advice(&mut self, object: &ObjectReference) -> Option<String> {
        let is_read_by_pods =
            object.api_version == "v1" && ["ConfigMap", "Secret"].contains(&object.kind.as_str());
        let namespace = object.namespace.as_deref().filter(|_| is_read_by_pods)?;
        if namespace == "kube-system" && object.name.starts_with("kubelet-config") {
            return Some(KUBELETS.to_owned());
        }
        if self.namespace != namespace {
            (self.namespace, self.workloads) = (namespace.to_owned(), self.list(namespace).await);
        }
        let Some(workloads) = &self.workloads else {
            return Some("restart the pods that read it".to_owned());
        };
        let reads_it = |workload: &&Workload| {
            workload.reads.iter().any(|(kind, name)| *kind == object.kind && *name == object.name)
        };
        let readers: Vec<_> =
            workloads.iter().filter(reads_it).map(|workload| workload.name.as_str()).collect();
        let command = self
            .target
            .command("kubectl", &[&["-n", namespace, "rollout", "restart"], &readers[..]].concat());
        (!readers.is_empty()).then(|| format!("restart what reads it: `{command}`"))
    }

    async fn list(&self, namespace: &str) -> Option<Vec<Workload>> {
        let mut workloads = Vec::new();
        for kind in WORKLOADS {
            let resource = api_resource("apps/v1", kind);
            let mut pages =
                self.cluster.list(&resource, Query { namespace: Some(namespace), ..Query::default() });
            while let Some(object) = pages.next().await {
                let object = object.ok()?;
                let reads = pod_references(&object["spec"]["template"]["spec"]);
                let reads = reads.into_iter().map(|(kind, name)| (kind, name.to_owned())).collect();
                let name = format!("{}/{}", kind.to_lowercase(), object["metadata"]["name"].as_str()?);
                workloads.push(Workload { name, reads });
            }
        }
        Some(workloads)
    }
}
