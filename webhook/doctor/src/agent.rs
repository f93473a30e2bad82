//! The node agent: keeps its Node's annotations equal to what the node's resolv.conf files say.

use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;
use wasmgate_cluster::{Cluster, api_resource};
use wasmgate_core::ObjectName;

use crate::node::annotations;

const READ_INTERVAL: Duration = Duration::from_secs(5);
/// Unchanged facts are sent again this often, in case someone removed them. The API server stores nothing then.
const SEND_INTERVAL: Duration = Duration::from_secs(600);
/// Those of Kubernetes' own manifest and of Kubespray. The agent may start before the cache has made its interface.
const USUAL_CACHES: [Ipv4Addr; 2] = [Ipv4Addr::new(169, 254, 20, 10), Ipv4Addr::new(169, 254, 25, 10)];

pub struct Agent {
    pub cluster: Cluster,
    pub node: String,
    /// The folder that holds the host's files.
    pub root: PathBuf,
    /// The resolv.conf that the kubelet gave this pod.
    pub pod_resolv_conf: PathBuf,
}

impl Agent {
    /// Returns once the host has replaced a resolv.conf that is mounted on its own. Only a new container sees the new
    /// file.
    pub async fn run(&self) {
        let (mut sent, mut cluster_dns, mut last_error) = (None, None, None);
        while !self.mount_is_stale() {
            if sent.as_ref().is_some_and(|(_, time): &(_, Instant)| time.elapsed() > SEND_INTERVAL) {
                (sent, cluster_dns) = (None, None);
            }
            let round = async {
                if cluster_dns.is_none() {
                    cluster_dns = Some(
                        self.cluster_dns().await.map_err(|error| format!("the Service kube-dns: {error}"))?,
                    );
                }
                let is_cluster_dns = |address| {
                    cluster_dns.iter().flatten().any(|it| *it == address) || is_node_local_cache(address)
                };
                let facts = annotations(&self.root, &self.pod_resolv_conf, &is_cluster_dns)?;
                if sent.as_ref().is_none_or(|(old, _)| *old != facts) {
                    let (node, patch) =
                        (ObjectName::new("", &self.node), json!({"metadata": {"annotations": facts}}));
                    let answer = self.cluster.merge(&api_resource("v1", "Node"), &node, &patch).await;
                    answer.map_err(|error| format!("the Node {}: {error}", self.node))?;
                    tracing::info!("published {}", json!(facts));
                    sent = Some((facts, Instant::now()));
                }
                Ok::<_, String>(())
            };
            let error = round.await.err();
            if let Some(error) = error.as_ref().filter(|error| last_error.as_ref() != Some(*error)) {
                tracing::warn!("nothing is published until this is mended: {error}");
            }
            last_error = error;
            tokio::time::sleep(READ_INTERVAL).await;
        }
        tracing::info!("the host has replaced its resolv.conf; ending, so that the new one is mounted");
    }

    async fn cluster_dns(&self) -> Result<Vec<IpAddr>, wasmgate_cluster::Error> {
        let name = ObjectName::new("kube-system", "kube-dns");
        let service = self.cluster.object(&api_resource("v1", "Service"), &name).await?.unwrap_or_default();
        Ok(serde_json::from_value(service["spec"]["clusterIPs"].clone()).unwrap_or_default())
    }

    fn mount_is_stale(&self) -> bool {
        File::open(self.root.join("etc/resolv.conf"))
            .and_then(|file| file.metadata())
            .is_ok_and(|it| it.nlink() == 0)
    }
}

/// NodeLocal DNSCache gives the node a link-local address. A cloud's resolver has one too, but not on the node.
fn is_node_local_cache(address: IpAddr) -> bool {
    let IpAddr::V4(address) = address else { return false };
    USUAL_CACHES.contains(&address) || (address.is_link_local() && UdpSocket::bind((address, 0)).is_ok())
}
