//! How replicas learn of each other. Each keeps a record of itself in an annotation of one Lease.
//!
//! The records decide which replica is the writer of the registration and of statuses, whether a
//! WasmPolicy is enforced everywhere, and whether a new replica may turn ready.

mod lease;
mod record;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::sleep_until;
use wasmgate_cluster::{Cluster, Error};
use wasmgate_core::{Chain, LiveChain};
use wasmgate_server::Health;

use crate::policies::Snapshot;
use lease::SharedLease;
pub use lease::delete_leases;
use record::{EXPIRY_TIME, Peers};
pub(crate) use record::{Record, Records};

const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// Every replica hears of each write to the Lease, so a burst of changes goes into few.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// Past this, what others enforce is taken to be something that this replica cannot load.
const CATCH_UP_TIME: Duration = Duration::from_secs(60);
/// A restarting API server refuses for a moment too.
const REFUSALS_BEFORE_ALONE: u32 = 3;

pub(crate) struct Replicas {
    name: String,
    lease: SharedLease,
    peers: Mutex<Peers>,
    pub view: watch::Sender<View>,
    /// The chain in force, while this replica is the writer.
    pub to_register: watch::Sender<Option<Arc<Chain>>>,
}

/// The replicas as this one sees them.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct View {
    pub is_writer: bool,
    /// Whether the writer is another replica, and has registered.
    pub has_ready_writer: bool,
    /// The others that are alive and serve.
    pub others: Records,
}

impl Replicas {
    /// A process that restarts under the same name replaces its own record.
    pub fn new(cluster: Cluster, own_namespace: &str, name: String) -> Self {
        let lease = SharedLease::new(cluster, own_namespace);
        Self {
            name,
            lease,
            peers: Mutex::default(),
            view: watch::Sender::default(),
            to_register: watch::Sender::default(),
        }
    }

    /// Keeps this replica's record current, and follows the others', for as long as it is polled.
    pub async fn run(
        &self,
        mut snapshots: watch::Receiver<Arc<Snapshot>>,
        live: &LiveChain,
        health: &Health,
    ) {
        let follow =
            self.lease.follow(|contents| self.update(|peers| peers.observe(&self.name, contents, None)));
        let renew = async {
            let (mut claimed_config, mut last_complaint, mut refusals) = (None, None, 0);
            let mut behind_since = None;
            loop {
                let (snapshot, started) = (snapshots.borrow_and_update().clone(), Instant::now());
                let is_draining = health.is_draining();
                self.update(|peers| {
                    peers.chain = Some(snapshot.chain.clone());
                    (peers.is_ready, peers.is_draining) = (health.has_started(), is_draining);
                });
                let renewed = self.renew(&snapshot, &mut claimed_config).await;
                refusals =
                    if renewed.as_ref().is_err_and(|error| error.has_code(403)) { refusals + 1 } else { 0 };
                let complaint = match renewed {
                    Ok(None) => {
                        // After a break, policies may have been called ready without this replica. It first has to load them.
                        let catches_up = live.may_be_behind()
                            && self.peers().enforce_more_than(&snapshot.record)
                            && behind_since.get_or_insert(started).elapsed() < CATCH_UP_TIME;
                        if !catches_up {
                            live.set_counted_until(started + EXPIRY_TIME);
                            behind_since = None;
                        }
                        None
                    }
                    Ok(Some(name)) => {
                        Some(format!("not ready: the fail-closed policy {name} works only on other replicas"))
                    }
                    // Rights that were written for the first release do not cover the Lease.
                    Err(error) if refusals >= REFUSALS_BEFORE_ALONE && !self.peers().has_read_lease() => {
                        self.update(|peers| peers.is_alone = true);
                        Some(format!(
                            "without its Lease, this replica acts as if it were the only one: {error}"
                        ))
                    }
                    Err(error) => Some(format!("cannot renew the Lease: {error}")),
                };
                if let Some(complaint) = complaint.as_ref().filter(|_| complaint != last_complaint) {
                    tracing::warn!("{complaint}");
                }
                last_complaint = complaint;
                sleep_until((started + SHORTEST_INTERVAL).into()).await;
                let differs = |new: &Arc<Snapshot>| {
                    !Arc::ptr_eq(&new.chain, &snapshot.chain) || new.record != snapshot.record
                };
                tokio::select! {
                    () = sleep_until((started + RENEWAL_INTERVAL).into()) => {}
                    () = health.draining(), if !is_draining => {}
                    true = async { snapshots.wait_for(differs).await.is_ok() } => {}
                }
            }
        };
        tokio::join!(follow, renew);
    }

    /// Reads the Lease anew, and fails with a conflict if another replica has become the writer.
    pub async fn confirm_writer(&self) -> Result<(), Error> {
        if !self.peers().is_alone {
            let contents = self.lease.read().await?;
            self.update(|peers| peers.observe(&self.name, contents, None));
        }
        let conflict = || Error::Refused { code: 409, message: "another replica is the writer".to_owned() };
        self.view.borrow().is_writer.then_some(()).ok_or_else(conflict)
    }

    /// Spares the others the wait for this record to expire.
    pub async fn leave(&self) {
        if self.peers().own.is_some() {
            let _ = tokio::time::timeout(RENEWAL_INTERVAL, self.lease.remove(&self.name)).await;
        }
    }

    /// Writes this replica's record, or else names the policy that keeps it from joining. `claimed_config`
    /// is the version of the config with which it last claimed to be the writer.
    async fn renew(
        &self,
        snapshot: &Snapshot,
        claimed_config: &mut Option<u64>,
    ) -> Result<Option<String>, Error> {
        let (started, config) = (Instant::now(), Some(snapshot.config_version));
        if *claimed_config != config {
            let contents = self.lease.read().await?;
            self.update(|peers| peers.observe(&self.name, contents, Some(started)));
        }
        if let Some(policy) = self.peers().held_only_by_others(snapshot) {
            return Ok(Some(policy.clone()));
        }
        let record = self.peers().next_record(&snapshot.record, *claimed_config != config);
        let expired = self.peers().expired();
        let contents = self.lease.write(&self.name, &record, &expired).await?;
        *claimed_config = config;
        self.update(|peers| {
            peers.observe(&self.name, contents, Some(started));
            (peers.own, peers.is_alone) = (Some(record), false);
        });
        Ok(None)
    }

    fn update(&self, change: impl FnOnce(&mut Peers)) {
        let mut peers = self.peers();
        change(&mut peers);
        let view = peers.view(&self.name);
        let wanted = peers.chain.clone().filter(|_| view.is_writer);
        let address = |chain: &Option<Arc<Chain>>| chain.as_ref().map(Arc::as_ptr);
        self.to_register.send_if_modified(|last| address(&std::mem::replace(last, wanted)) != address(last));
        self.view.send_if_modified(|last| std::mem::replace(last, view) != *last);
    }

    fn peers(&self) -> MutexGuard<'_, Peers> {
        self.peers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
