//! When to run the next pass of a loop that keeps objects in the cluster in step, until an `unregister`.

use std::time::Duration;

use tokio::sync::watch;

use crate::Error;

const RESYNC_INTERVAL: Duration = Duration::from_secs(30);
const PAUSES: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(15);

pub struct ReconcileLoop {
    /// What is being registered, for the log.
    what: &'static str,
    /// Notified of each change in the cluster, and true after an `unregister`.
    unregistered: watch::Receiver<bool>,
    pause: Duration,
}

impl ReconcileLoop {
    pub fn new(what: &'static str, unregistered: watch::Receiver<bool>) -> Self {
        Self { what, unregistered, pause: PAUSES.start }
    }

    pub fn go_on(&mut self) -> bool {
        !*self.unregistered.borrow_and_update()
    }

    /// Waits until the next pass is due, which is at once if what is `wanted` or the CA changes.
    pub async fn wait<T>(
        &mut self,
        wrote: Result<bool, Error>,
        wanted: &mut watch::Receiver<T>,
        ca_bundle: &mut watch::Receiver<String>,
    ) {
        if let Some(error) = wrote.as_ref().err().filter(|error| !error.has_code(409)) {
            tracing::warn!("cannot register the {}: {error}", self.what);
        }
        // Growing pauses keep a disagreement with another writer from becoming a storm of writes.
        let pause = if matches!(wrote, Ok(false)) { PAUSES.start } else { (self.pause * 2).min(PAUSES.end) };
        let outside_change = async {
            tokio::time::sleep(pause).await;
            if wrote.is_ok() {
                let _ = tokio::time::timeout(RESYNC_INTERVAL, self.unregistered.changed()).await;
            }
        };
        self.pause = tokio::select! {
            Ok(()) = wanted.changed() => PAUSES.start,
            Ok(()) = ca_bundle.changed() => PAUSES.start,
            () = outside_change => pause,
        };
    }
}
