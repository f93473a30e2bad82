use anyhow::{Context, Result};
use wasmgate_cluster::{Cluster, Target};
use wasmgate_controller::{delete_crds, delete_leases, unregister_webhooks};

pub async fn run(target: &Target) -> Result<()> {
    let cluster = Cluster::find(target).await?;
    let mut removed = unregister_webhooks(&cluster).await.context("cannot unregister")?;
    removed.extend(cluster.unregister_bridge().await.context("cannot unregister the bridge")?);
    removed.extend(delete_crds(&cluster).await.context("cannot remove the CRDs")?);
    removed.extend(delete_leases(&cluster).await.context("cannot remove the replicas' Lease")?);
    if removed.is_empty() {
        eprintln!("nothing was registered");
    }
    removed.iter().for_each(|object| eprintln!("removed {object}"));
    Ok(())
}
