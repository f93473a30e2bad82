//! Keeps the chain in force up to date. A new version that does not load never replaces a working one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::block_in_place;
use wasmgate_cluster::{Cluster, Observer};
use wasmgate_core::{Chain, Inventory, LiveChain, ObjectName, Policy};
use wasmgate_loader::{Config, Loader, ResourceLoader, Source, in_order};
use wasmgate_server::Metrics;

use crate::FileWatch;
use crate::exceptions::{self, StoredException, StoredExceptions};
use crate::replicas::Record;
use crate::wasm_policies::{LoadState, Problem, WasmPolicies};

pub struct Policies {
    loader: Arc<Loader>,
    config: Config,
    config_version: u64,
    config_failed: bool,
    from_config: Vec<Arc<Policy>>,
    files: FileWatch,
    own_namespace: String,
    inventory: Arc<Inventory>,
    in_cluster: Option<(WasmPolicies, Observer)>,
    exceptions: Option<watch::Receiver<StoredExceptions>>,
    live: Arc<LiveChain>,
    metrics: Option<Arc<Metrics>>,
    snapshots: Option<watch::Sender<Arc<Snapshot>>>,
}

/// What this replica enforces at one moment.
pub struct Snapshot {
    pub(crate) chain: Arc<Chain>,
    /// It goes up with each change of the config file.
    pub(crate) config_version: u64,
    pub(crate) wasm_policies: Vec<LoadState>,
    pub(crate) exceptions: BTreeMap<ObjectName, StoredException>,
    pub(crate) has_tried_all: bool,
    /// The names of the policies that do not work here in any version.
    pub(crate) unavailable: BTreeSet<String>,
    /// What to tell the other replicas.
    pub(crate) record: Record,
}

impl Policies {
    /// Loads the config file, so that a fault in it shows before anything is served.
    pub fn load(file: Option<PathBuf>, own_namespace: &str) -> Result<Self> {
        let mut files = FileWatch::new(file.clone());
        let (config, loader) = (Config::read(file.as_deref())?, Arc::new(Loader::new()?));
        files.set_files(files_of(&config));
        Ok(Self {
            from_config: loader.policies(&config)?,
            loader,
            config,
            config_version: 0,
            config_failed: false,
            files,
            own_namespace: own_namespace.to_owned(),
            inventory: Arc::default(),
            in_cluster: None,
            exceptions: None,
            live: Arc::default(),
            metrics: None,
            snapshots: None,
        })
    }

    pub fn with_metrics(self, metrics: Option<Arc<Metrics>>) -> Self {
        Self { metrics, ..self }
    }

    pub fn live(&self) -> Arc<LiveChain> {
        self.live.clone()
    }

    /// Adds the cluster's WasmPolicies and facts.
    pub(crate) fn connect(&mut self, cluster: &Cluster) {
        let loader = ResourceLoader {
            loader: self.loader.clone(),
            cluster: cluster.clone(),
            own_namespace: self.own_namespace.clone(),
            stated_facts: self.config.cluster.clone(),
        };
        self.exceptions = Some(exceptions::follow(cluster.clone()));
        self.in_cluster =
            Some((WasmPolicies::follow(loader), Observer::new(cluster.clone(), self.inventory.clone())));
    }

    /// Puts the first chain in force, once every WasmPolicy has been tried.
    pub async fn start(&mut self) -> watch::Receiver<Arc<Snapshot>> {
        while let Some((wasm_policies, _)) = self.in_cluster.as_mut().filter(|(it, _)| !it.has_tried_all()) {
            wasm_policies.changed().await;
        }
        // Without its exceptions, a replica would refuse what the others admit.
        if let Some(exceptions) = &mut self.exceptions {
            let _ = exceptions.wait_for(Option::is_some).await;
        }
        self.put_in_force(true).await;
        let snapshot = self.snapshot();
        self.snapshots.insert(watch::Sender::new(snapshot)).subscribe()
    }

    pub async fn follow(mut self) {
        loop {
            let cluster_change = async {
                let (wasm_policies, observer) = self.in_cluster.as_mut()?;
                tokio::select! {
                    () = wasm_policies.changed() => Some(()),
                    () = observer.access_changed() => Some(()),
                    Ok(()) = self.exceptions.as_mut()?.changed() => Some(()),
                }
            };
            let was_reloaded = tokio::select! {
                Some(()) = cluster_change => false,
                () = self.files.changed() => {
                    let result = block_in_place(|| self.reload_config());
                    self.config_failed = result.inspect_err(|error| tracing::error!("kept the last good config: {error:#}")).is_err();
                    !self.config_failed
                }
            };
            self.put_in_force(was_reloaded).await;
            let snapshot = self.snapshot();
            self.snapshots.as_ref().map(|snapshots| snapshots.send_replace(snapshot));
            self.loader.sweep();
        }
    }

    fn reload_config(&mut self) -> Result<()> {
        let config = Config::read(self.config.file.as_deref())?;
        self.files.set_files(files_of(&config));
        self.from_config = self.loader.policies(&config)?;
        if let Some((wasm_policies, _)) = &mut self.in_cluster {
            wasm_policies.loader.stated_facts = config.cluster.clone();
        }
        self.config_version += u64::from(config != self.config);
        self.config = config;
        Ok(())
    }

    async fn put_in_force(&mut self, config_is_new: bool) {
        let policies = in_order(&self.from_config, self.in_cluster.iter().flat_map(|(it, _)| it.serving()));
        let stored: Vec<_> = self.stored_exceptions().into_values().flat_map(|it| it.exception).collect();
        let is_in_force = |chain: Arc<Chain>| {
            chain.policies().iter().map(Arc::as_ptr).eq(policies.iter().map(Arc::as_ptr))
                && chain.exceptions().iter().eq(self.config.exceptions.iter().chain(&stored))
        };
        if !config_is_new && self.live.get().is_some_and(is_in_force) {
            return;
        }
        let chain = self.config.chain(policies, self.inventory.clone()).protecting(&self.own_namespace);
        let chain =
            Arc::new(chain.with_exceptions(stored).built_from(self.config.published(&self.own_namespace)));
        self.config
            .exceptions
            .iter()
            .filter_map(|it| chain.unknown_policies_of(it))
            .for_each(|it| tracing::warn!("{it}"));
        self.metrics.iter().for_each(|metrics| metrics.show_policies(&chain));
        if let Some((_, observer)) = &mut self.in_cluster {
            observer.prepare(&chain).await;
            chain.warm_up();
        }
        self.live.set(chain.clone());
        let names: Vec<&str> = chain.policies().iter().map(|policy| &*policy.name).collect();
        tracing::info!(
            "policies in force: {}",
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        );
        if let Some((_, observer)) = &mut self.in_cluster {
            observer.trim(&chain).await;
        }
    }

    fn stored_exceptions(&self) -> BTreeMap<ObjectName, StoredException> {
        self.exceptions.as_ref().and_then(|it| it.borrow().clone()).unwrap_or_default()
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        let chain = self.live.get().expect("a chain is put in force first");
        let (mut states, mut unavailable) = (Vec::new(), BTreeSet::new());
        if let Some((wasm_policies, observer)) = &self.in_cluster {
            let is_taken = |name: &str| self.from_config.iter().any(|policy| *policy.name == *name);
            states = wasm_policies.states();
            for state in &mut states {
                if is_taken(&state.resource.name) {
                    state.loaded = None;
                    state.problem =
                        Some(Problem::new("NameTaken", "the config file has a policy of this name"));
                } else if let Some(cause) =
                    state.loaded.as_ref().and_then(|it| observer.unreadable_lookup(&it.policy))
                {
                    state.problem = Some(Problem::new("LookupFailed", cause));
                }
            }
            let cannot_read =
                chain.policies().iter().filter(|policy| observer.unreadable_lookup(policy).is_some());
            unavailable.extend(cannot_read.map(|policy| policy.name.to_string()));
            unavailable.extend(wasm_policies.never_loaded().filter(|name| !is_taken(name)).cloned());
        }
        if let Some(metrics) = &self.metrics {
            let is_crd_missing = self.in_cluster.as_ref().is_some_and(|(it, _)| it.is_crd_missing());
            let failed = states.iter().filter(|state| state.problem.is_some()).count();
            metrics
                .failed_loads
                .set(failed as i64 + i64::from(self.config_failed) + i64::from(is_crd_missing));
            metrics.crd_missing.set(is_crd_missing.into());
        }
        Arc::new(Snapshot {
            record: Record::new(&chain, &states, &unavailable),
            chain,
            config_version: self.config_version,
            wasm_policies: states,
            exceptions: self.stored_exceptions(),
            has_tried_all: self.in_cluster.iter().all(|(it, _)| it.has_tried_all()),
            unavailable,
        })
    }
}

fn files_of(config: &Config) -> Vec<PathBuf> {
    let modules =
        config.policies.iter().filter_map(|spec| match Source::parse(&spec.module, config.folder()) {
            Source::File(path) => Some(path),
            _ => None,
        });
    config.file.clone().into_iter().chain(modules).collect()
}
