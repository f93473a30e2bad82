//! Joins the loops of a replica that runs with `--register`.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use wasmgate_cluster::{Cluster, Endpoint};
use wasmgate_server::{Health, Metrics};

use crate::Policies;
use crate::exceptions::write_statuses;
use crate::policies::Snapshot;
use crate::registration::{Registered, Registrar};
use crate::replicas::{Replicas, View};
use crate::scan::Scanner;
use crate::wasm_policies::StatusWriter;

pub struct Options {
    pub cluster: Cluster,
    pub endpoint: Endpoint,
    pub own_namespace: String,
    /// Tells this replica from the others, and is the same after a restart.
    pub replica_name: String,
    /// PEM. It is empty when something else fills it in.
    pub ca_bundle: watch::Receiver<String>,
    pub health: Arc<Health>,
    pub metrics: Option<Arc<Metrics>>,
    /// Without one there is no background scan.
    pub scan_interval: Option<Duration>,
}

pub struct Controller {
    options: Options,
    replicas: Arc<Replicas>,
}

impl Controller {
    pub fn new(options: Options) -> Arc<Self> {
        let replicas =
            Replicas::new(options.cluster.clone(), &options.own_namespace, options.replica_name.clone());
        Arc::new(Self { options, replicas: Arc::new(replicas) })
    }

    pub async fn run(self: Arc<Self>, mut policies: Policies) {
        let (Options { cluster, endpoint, ca_bundle, health, metrics, scan_interval, .. }, replicas) =
            (&self.options, &self.replicas);
        policies.connect(cluster);
        let (live, snapshots) = (policies.live(), policies.start().await);
        // It has a task of its own, so that a compile holds up neither the Lease nor a new CA bundle.
        let mut following = JoinSet::new();
        following.spawn(policies.follow());
        let (sender, registered) = watch::channel(Registered::default());
        let registrar = Registrar {
            cluster: cluster.clone(),
            endpoint: endpoint.clone(),
            replicas: replicas.clone(),
            ca_bundle: ca_bundle.clone(),
            registered: sender,
        };
        let statuses =
            StatusWriter { cluster, replicas, snapshots: snapshots.clone(), registered: registered.clone() };
        let (last_scan, scanned) = watch::channel(None);
        let scan = async {
            let (metrics, snapshots) = (metrics.as_deref(), snapshots.clone());
            if let Some(interval) = *scan_interval {
                Scanner { cluster, replicas, metrics, snapshots, last_scan, interval }.run().await;
            }
        };
        let exceptions = write_statuses(cluster, replicas, snapshots.clone(), scan_interval.map(|_| scanned));
        let others = async {
            let ready = turn_ready(health, replicas.view.subscribe(), registered, snapshots.clone());
            tokio::join!(
                replicas.run(snapshots.clone(), &live, health),
                statuses.run(),
                ready,
                scan,
                exceptions
            );
        };
        tokio::select! {
            () = registrar.run(replicas.to_register.subscribe()) => {}
            () = others => {}
        }
        following.join_all().await;
    }

    /// Call it once this replica answers no more requests, and `run` is no longer polled.
    pub async fn leave(&self) {
        self.replicas.leave().await;
    }
}

/// A replica is ready once the others count on it and the writer, which it may be itself, has registered.
async fn turn_ready(
    health: &Health,
    mut view: watch::Receiver<View>,
    mut registered: watch::Receiver<Registered>,
    mut snapshots: watch::Receiver<Arc<Snapshot>>,
) {
    tokio::select! {
        true = async { view.wait_for(|view| view.has_ready_writer).await.is_ok() } => {}
        true = async { registered.wait_for(|it| it.chain.is_some()).await.is_ok() } => {}
        else => return,
    }
    // A policy that came while this replica was joining may have been marked Ready without it.
    if snapshots.wait_for(|snapshot| snapshot.has_tried_all).await.is_ok() {
        health.set_started();
    }
}
