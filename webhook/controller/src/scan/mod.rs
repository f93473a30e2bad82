//! The background scan. The leader judges the stored objects on a thread of its own, and keeps reports of the violations.

mod reports;
mod tally;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::sync::{oneshot, watch};
use wasmgate_cluster::{Cluster, Error, WasmPolicy};
use wasmgate_core::Chain;
use wasmgate_server::Metrics;

use crate::policies::Snapshot;
use crate::replicas::Replicas;
pub(crate) use tally::Counts;
use tally::Tally;

/// After so much work the scan rests for [`REST_FACTOR`] times as long.
const WORK_TIME: Duration = Duration::from_millis(20);
const REST_FACTOR: u32 = 9;
const MAX_REST: Duration = Duration::from_secs(5);
/// A change of the policies starts a scan once no other has followed for this long.
const SETTLE_TIME: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

pub(crate) type LastScan = Option<Arc<Counts>>;

pub(crate) struct Scanner<'a> {
    pub cluster: &'a Cluster,
    pub replicas: &'a Replicas,
    pub metrics: Option<&'a Metrics>,
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    pub last_scan: watch::Sender<LastScan>,
    pub interval: Duration,
}

impl Scanner<'_> {
    pub async fn run(mut self) {
        let (mut view, mut warnings) = (self.replicas.view.subscribe(), BTreeSet::new());
        while view.wait_for(|view| view.is_writer).await.is_ok() {
            tokio::time::sleep(SETTLE_TIME).await;
            let chain = self.snapshots.borrow_and_update().chain.clone();
            let mut snapshots = self.snapshots.clone();
            let scan_and_wait = async {
                let result = self.scan(chain.clone()).await;
                let pause = if result.is_ok() { self.interval } else { self.interval.min(RETRY_INTERVAL) };
                let now =
                    result.unwrap_or_else(|error| BTreeSet::from([format!("the scan failed: {error}")]));
                now.difference(&warnings).for_each(|warning| tracing::warn!("{warning}"));
                warnings = now;
                let has_changed =
                    async { _ = snapshots.wait_for(|it| !Arc::ptr_eq(&it.chain, &chain)).await };
                let _ = tokio::time::timeout(pause, has_changed).await;
            };
            tokio::select! {
                () = scan_and_wait => {}
                () = async { _ = view.wait_for(|view| !view.is_writer).await } => {
                    self.last_scan.send_replace(None);
                    self.metrics.iter().for_each(|metrics| metrics.forget_scan());
                }
            }
        }
    }

    /// Returns what kept it from being complete.
    async fn scan(&self, chain: Arc<Chain>) -> Result<BTreeSet<String>, Error> {
        let (started, (sender, receiver), cluster) =
            (Instant::now(), oneshot::channel(), self.cluster.clone());
        let runtime = tokio::runtime::Handle::current();
        let work = move || {
            // On Linux a thread has a priority of its own.
            if cfg!(target_os = "linux") {
                let _ = rustix::process::setpriority_process(None, 19);
            }
            let tally = runtime.block_on(judge_all(&cluster, chain, || sender.is_closed()));
            let _ = sender.send(tally);
        };
        let stopped = |cause: String| Error::Unreachable(format!("its thread: {cause}"));
        std::thread::Builder::new()
            .name("scan".to_owned())
            .spawn(work)
            .map_err(|error| stopped(error.to_string()))?;
        let Tally { counts, reports, mut warnings, interrupted, .. } =
            receiver.await.map_err(|error| stopped(error.to_string()))??;
        self.replicas.confirm_writer().await?;
        let written = reports::write(self.cluster, reports, &interrupted, &mut warnings).await?;
        self.write_counts(&counts).await?;
        self.metrics.iter().for_each(|metrics| metrics.show_scan(&counts.violations, &counts.waived));
        let (objects, violations) = (counts.objects, counts.violations.values().sum::<i64>());
        let extent = if warnings.is_empty() { "" } else { " (not all; see the warnings)" };
        tracing::info!(
            "scanned {objects} objects{extent} in {:.1?}: {violations} violations, {written} reports changed",
            started.elapsed()
        );
        self.last_scan.send_replace(Some(Arc::new(counts)));
        Ok(warnings)
    }

    async fn write_counts(&self, counts: &Counts) -> Result<(), Error> {
        let (snapshot, api) = (self.snapshots.borrow().clone(), self.cluster.api(&WasmPolicy::gvk(), None));
        for state in snapshot.wasm_policies.iter().filter(|state| state.loaded.is_some()) {
            let count = counts.violations.get(&state.resource.name).copied();
            if count != state.resource.status.violations {
                let patch = Patch::Merge(json!({"status": {"violations": count}}));
                self.cluster
                    .send_if_found(api.patch_status(&state.resource.name, &PatchParams::default(), &patch))
                    .await?;
            }
        }
        Ok(())
    }
}

async fn judge_all(
    cluster: &Cluster,
    chain: Arc<Chain>,
    is_cancelled: impl Fn() -> bool,
) -> Result<Tally, Error> {
    let (discovery, mut tally, mut working_since) =
        (cluster.discover_all().await?, Tally::new(chain.clone()), Instant::now());
    let unread = cluster.survey(&discovery, chain.policies(), None, |stored| {
        tally.add(stored.object, &stored.verdict_of(&chain));
        if working_since.elapsed() >= WORK_TIME {
            std::thread::sleep(MAX_REST.min(REST_FACTOR * working_since.elapsed()));
            working_since = Instant::now();
        }
        if is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    unread.await.iter().for_each(|unread| tally.add_unread(unread));
    Ok(tally)
}
