use anyhow::{Context, Result};
use wasmgate_cluster::{Cluster, Target};

pub async fn run(target: &Target) -> Result<()> {
    let cluster = Cluster::find(target).await?;
    let mut removed = cluster.unregister_webhooks().await.context("cannot unregister")?;
    removed.extend(cluster.unregister_bridge().await.context("cannot unregister the bridge")?);
    removed.extend(cluster.undefine_policies().await.context("cannot remove the WasmPolicy definition")?);
    if removed.is_empty() {
        eprintln!("nothing was registered");
    }
    removed.iter().for_each(|object| eprintln!("removed {object}"));
    Ok(())
}
