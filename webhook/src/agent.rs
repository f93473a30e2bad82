//! `wasmgate agent`: flags, and the signals that end it.

use std::path::PathBuf;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use wasmgate_cluster::Cluster;
use wasmgate_doctor::Agent;

use crate::cluster_flags::ClusterFlags;

#[derive(clap::Args)]
pub struct Args {
    /// The Node to annotate
    #[arg(long, value_name = "NAME", env = "NODE_NAME", value_parser = wasmgate_core::names::dns_subdomain)]
    node_name: String,
    /// The folder that holds the host's files
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// The resolv.conf that the kubelet gives a pod with dnsPolicy: Default
    #[arg(long, value_name = "FILE", default_value = "/etc/resolv.conf")]
    pod_resolv_conf: PathBuf,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(Args { node_name, root, pod_resolv_conf, cluster }: Args) -> Result<()> {
    // The first process of a container gets no signal that it does not handle.
    let mut terminate = signal(SignalKind::terminate())?;
    let agent =
        Agent { cluster: Cluster::find(&cluster.target()).await?, node: node_name, root, pod_resolv_conf };
    tokio::select! {
        () = agent.run() => {}
        _ = terminate.recv() => {}
    }
    Ok(())
}
