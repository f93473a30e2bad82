//! When a webhook with `failurePolicy: Ignore` fails, the only trace is a counter of the API server's.

use wasmgate_core::KubeVersion;

use super::super::Visit;
use super::failure::with_log;
use super::hook::Hook;
use crate::doctor::finding::Finding;

const COUNTER: &str = "apiserver_admission_webhook_fail_open_count";
const FIRST_WITH_COUNTER: KubeVersion = KubeVersion(24);
/// Tells one of several API servers from the others.
const START_TIME: &str = "process_start_time_seconds ";

/// Lines of `/metrics`.
pub enum Counters {
    Read(Vec<String>),
    Unreadable(String),
    Unavailable,
}

impl Counters {
    pub async fn read(visit: &Visit, is_needed: bool) -> Self {
        if !is_needed || visit.version < FIRST_WITH_COUNTER {
            return Self::Unavailable;
        }
        let is_wanted = |line: &&str| line.starts_with(COUNTER) || line.starts_with(START_TIME);
        match visit.store.text("/metrics").await {
            Ok(metrics) => Self::Read(metrics.lines().filter(is_wanted).map(str::to_owned).collect()),
            Err(error) => Self::Unreadable(error.to_string()),
        }
    }

    /// The counters that have risen since these were read.
    pub async fn since(self, visit: &Visit) -> Self {
        let Self::Read(before) = self else { return self };
        let mut after = match Self::read(visit, true).await {
            Self::Read(after) => after,
            other => return other,
        };
        after.retain(|line| !before.contains(line));
        if after.iter().any(|line| line.starts_with(START_TIME)) {
            Self::Unavailable
        } else {
            Self::Read(after)
        }
    }

    pub fn judge(&self, visit: &Visit, hook: &Hook) -> Option<Finding> {
        let phase = if hook.is_mutating() { "admit" } else { "validating" };
        let series = format!("{COUNTER}{{name=\"{}\",type=\"{phase}\"}}", hook.name());
        match self {
            Self::Read(risen) => risen.iter().any(|line| line.starts_with(&series)).then(|| {
                let message = "the API server counted failed calls to it during a dry run, and logged why";
                with_log(Finding::fault("webhook-failing", message), visit, hook)
            }),
            Self::Unreadable(error) => Some(Finding::not_checked("whether it fails open", error)),
            Self::Unavailable => hook.is_wasmgate().then(|| {
                Finding::note(
                    "webhook-not-probed",
                    "this API server does not tell whether calls to it fail open",
                )
            }),
        }
    }
}
