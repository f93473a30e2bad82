//! Keeps the chain in force up to date. A new version that does not load never replaces a working one.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio::time::timeout;
use wasmgate_cluster::{Cluster, Observer, PolicyStatus, PolicyStatuses};
use wasmgate_core::{Chain, Inventory, LiveChain, Policy};
use wasmgate_server::Metrics;

use super::resources::Resources;
use super::stamp::Stamp;
use wasmgate_audit::resource_loader::ResourceLoader;
use wasmgate_loader::Config;
use wasmgate_loader::{Loader, Source};

/// How long a status waits for the registration that makes it true.
const REGISTRATION_TIME: Duration = Duration::from_secs(5);
/// The API server learns of a new configuration through a watch of its own.
const PROPAGATION_TIME: Duration = Duration::from_millis(100);

pub struct Policies {
    loader: Arc<Loader>,
    config: Config,
    from_config: Vec<Arc<Policy>>,
    files: Stamp,
    config_failed: bool,
    own_namespace: String,
    inventory: Arc<Inventory>,
    in_cluster: Option<InCluster>,
    live: Arc<LiveChain>,
    published: watch::Sender<Arc<Chain>>,
}

struct InCluster {
    observer: Observer,
    resources: Resources,
    /// With the fingerprint of the chain that they describe.
    statuses: watch::Sender<(String, PolicyStatuses)>,
}

impl Policies {
    pub fn load(file: Option<PathBuf>, own_namespace: &str) -> Result<Self> {
        let config = Config::read(file.as_deref())?;
        let (loader, files) = (Arc::new(Loader::new()?), stamp(&config));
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
            inventory,
            in_cluster: None,
            live: Arc::default(),
            published: watch::Sender::new(chain),
        })
    }

    /// Adds the cluster's WasmPolicies and facts. `registered` holds the fingerprint of the chain last registered.
    pub fn connect(&mut self, cluster: &Cluster, registered: watch::Receiver<String>) -> Result<()> {
        let loader = ResourceLoader {
            loader: self.loader.clone(),
            cluster: cluster.clone(),
            own_namespace: self.own_namespace.clone(),
            chain: self.subscribe(),
        };
        let (statuses, pending) = watch::channel(Default::default());
        let (confirm, confirmed) = watch::channel(PolicyStatuses::new());
        tokio::spawn(confirm_once_registered(pending, registered, confirm));
        tokio::spawn(cluster.clone().report_statuses(confirmed));
        let observer = Observer::new(cluster.clone(), self.inventory.clone());
        self.in_cluster =
            Some(InCluster { observer, resources: Resources::follow(cluster, loader)?, statuses });
        Ok(())
    }

    pub fn live(&self) -> Arc<LiveChain> {
        self.live.clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Chain>> {
        self.published.subscribe()
    }

    /// Returns once the chain has all that it needs from the cluster.
    pub async fn synchronise(&mut self) {
        if let Some(in_cluster) = &mut self.in_cluster {
            in_cluster.resources.synchronise().await;
        }
        self.publish().await;
    }

    pub async fn follow(mut self, metrics: Option<Arc<Metrics>>) {
        loop {
            if let Some(metrics) = &metrics {
                metrics.failed_loads.set(self.failed_loads() as i64);
            }
            let resources = async {
                self.in_cluster.as_mut()?.resources.changed().await;
                Some(())
            };
            tokio::select! {
                Some(()) = resources => {}
                () = self.files.changed() => {
                    let result = block_in_place(|| self.reload_config());
                    self.config_failed = result.is_err();
                    if let Err(error) = result {
                        tracing::error!("kept the last good config: {error:#}");
                        continue;
                    }
                }
            }
            self.publish().await;
        }
    }

    fn failed_loads(&self) -> usize {
        let count = |it: &InCluster| it.statuses.borrow().1.values().filter(|status| !status.ready).count();
        self.in_cluster.as_ref().map_or(0, count) + usize::from(self.config_failed)
    }

    fn reload_config(&mut self) -> Result<()> {
        let config = Config::read(self.config.file.as_deref())?;
        self.files = stamp(&config);
        self.from_config = self.loader.policies(&config)?;
        self.config = config;
        Ok(())
    }

    async fn publish(&mut self) {
        let is_taken = |name: &str| self.from_config.iter().any(|policy| *policy.name == *name);
        let resources = self
            .in_cluster
            .iter()
            .flat_map(|it| it.resources.policies())
            .filter(|(_, it)| !is_taken(&it.name));
        let mut ordered: Vec<_> =
            self.from_config.iter().map(|policy| (0, policy.clone())).chain(resources).collect();
        ordered.sort_by_key(|(order, _)| *order);
        let policies = ordered.into_iter().map(|(_, policy)| policy).collect();
        let chain = Chain::new(policies, self.config.cluster.clone(), self.inventory.clone());
        let chain = Arc::new(chain.protecting(&self.own_namespace));
        if let Some(in_cluster) = &mut self.in_cluster {
            in_cluster.observer.prepare(&chain).await;
        }
        self.live.set(chain.clone());
        self.published.send_replace(chain.clone());
        let names: Vec<&str> = chain.policies().iter().map(|policy| &*policy.name).collect();
        tracing::info!(
            "policies in force: {}",
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        );
        if let Some(InCluster { observer, resources, statuses }) = &mut self.in_cluster {
            statuses.send_replace((chain.fingerprint().to_owned(), resources.statuses(is_taken)));
            observer.trim(&chain).await;
        }
        self.loader.sweep();
    }
}

/// Holds statuses back, so that a policy which shows as ready is one that the API server calls.
async fn confirm_once_registered(
    mut pending: watch::Receiver<(String, PolicyStatuses)>,
    mut registered: watch::Receiver<String>,
    confirmed: watch::Sender<PolicyStatuses>,
) {
    loop {
        tokio::select! {
            Ok(()) = pending.changed() => {}
            Ok(()) = registered.changed() => {}
            else => return,
        }
        let is_current = |fingerprint: &String| *fingerprint == pending.borrow().0;
        let in_step =
            timeout(REGISTRATION_TIME, registered.wait_for(is_current)).await.is_ok_and(|seen| seen.is_ok());
        let mut statuses = pending.borrow_and_update().1.clone();
        // One that was ready before stays registered as it was.
        let is_new =
            |(name, status): &(&String, &mut PolicyStatus)| confirmed.borrow().get(*name) != Some(status);
        for (_, status) in statuses.iter_mut().filter(is_new).filter(|(_, status)| status.ready && !in_step) {
            (status.ready, status.reason) = (false, "NotRegistered");
            status.message =
                "it loaded, but the webhook configuration is not in step; see wasmgate's log".to_owned();
        }
        tokio::time::sleep(PROPAGATION_TIME).await;
        confirmed.send_replace(statuses);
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
