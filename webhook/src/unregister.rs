use anyhow::{Context, Result};
use wasmgate_cluster::Cluster;

pub async fn run() -> Result<()> {
    let removed = Cluster::find().await?.unregister_webhooks().await.context("cannot unregister")?;
    if removed.is_empty() {
        eprintln!("nothing was registered");
    }
    removed.iter().for_each(|object| eprintln!("removed {object}"));
    Ok(())
}
