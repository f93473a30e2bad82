//! Keeps the chain in force up to date. A new version that does not load never replaces a working one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::block_in_place;
use wasmgate_cluster::{Cluster, Observer};
use wasmgate_core::{Chain, Inventory, LiveChain, Policy};
use wasmgate_server::Metrics;

use super::stamp::Stamp;
use crate::config::Config;
use crate::load::{Loader, Source};

pub struct Policies {
    loader: Loader,
    config: Config,
    from_config: Vec<Arc<Policy>>,
    files: Stamp,
    config_failed: bool,
    own_namespace: String,
    inventory: Arc<Inventory>,
    observer: Option<Observer>,
    live: Arc<LiveChain>,
    published: watch::Sender<Arc<Chain>>,
}

impl Policies {
    pub fn load(file: Option<PathBuf>, own_namespace: &str, cluster: Option<Cluster>) -> Result<Self> {
        let config = Config::read(file.as_deref())?;
        let (loader, files) = (Loader::new()?, stamp(&config));
        let from_config = loader.policies(&config)?;
        let inventory = Arc::<Inventory>::default();
        let chain = Chain::new(from_config.clone(), config.cluster.clone(), inventory.clone());
        let chain = Arc::new(chain.protecting(own_namespace));
        Ok(Self {
            loader,
            config,
            from_config,
            files,
            config_failed: false,
            own_namespace: own_namespace.to_owned(),
            observer: cluster.map(|cluster| Observer::new(cluster, inventory.clone())),
            inventory,
            live: Arc::new(LiveChain::new(chain.clone())),
            published: watch::Sender::new(chain),
        })
    }

    pub fn live(&self) -> Arc<LiveChain> {
        self.live.clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Chain>> {
        self.published.subscribe()
    }

    /// Returns once the chain has all that it needs from the cluster.
    pub async fn synchronise(&mut self) {
        self.publish().await;
    }

    pub async fn follow(mut self, metrics: Option<Arc<Metrics>>) {
        loop {
            self.files.changed().await;
            let result = block_in_place(|| self.reload_config());
            self.config_failed = result.is_err();
            match result {
                Ok(()) => self.publish().await,
                Err(error) => tracing::error!("kept the last good config: {error:#}"),
            }
            if let Some(metrics) = &metrics {
                metrics.failed_loads.set(self.config_failed.into());
            }
        }
    }

    fn reload_config(&mut self) -> Result<()> {
        let config = Config::read(self.config.file.as_deref())?;
        self.files = stamp(&config);
        self.from_config = self.loader.policies(&config)?;
        self.config = config;
        Ok(())
    }

    async fn publish(&mut self) {
        let chain = Chain::new(self.from_config.clone(), self.config.cluster.clone(), self.inventory.clone());
        let chain = Arc::new(chain.protecting(&self.own_namespace));
        if let Some(observer) = &mut self.observer {
            observer.prepare(&chain).await;
        }
        self.live.set(chain.clone());
        self.published.send_replace(chain.clone());
        let names: Vec<&str> = chain.policies().iter().map(|policy| &*policy.name).collect();
        tracing::info!(
            "policies in force: {}",
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        );
        if let Some(observer) = &mut self.observer {
            observer.trim(&chain).await;
        }
        self.loader.sweep();
    }
}

fn stamp(config: &Config) -> Stamp {
    let modules =
        config.policies.iter().filter_map(|spec| match Source::parse(&spec.module, config.folder()) {
            Source::File(path) => Some(path),
            _ => None,
        });
    Stamp::of(config.file.clone().into_iter().chain(modules))
}
