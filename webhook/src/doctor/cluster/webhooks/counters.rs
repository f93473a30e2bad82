//! A dry run also passes if a webhook fails open or is left out. Only the API server's counters tell.

use wasmgate_core::KubeVersion;

use super::super::Visit;
use super::failure::with_log;
use super::hook::Hook;
use crate::doctor::finding::Finding;

const FAILED_OPEN: &str = "apiserver_admission_webhook_fail_open_count";
const FIRST_WITH_FAILED_OPEN: KubeVersion = KubeVersion(24);
/// Every call that the API server makes, by status and host. Webhooks may share a host.
const CALLS: &str = "rest_client_requests_total";
/// Tells one of several API servers from the others.
const START_TIME: &str = "process_start_time_seconds ";

/// Lines of `/metrics`, or why they could not be read.
pub struct Counters(Result<Vec<String>, String>);

impl Counters {
    pub async fn read(visit: &Visit, is_needed: bool) -> Self {
        if !is_needed {
            return Self(Ok(Vec::new()));
        }
        let is_wanted =
            |line: &&str| [FAILED_OPEN, CALLS, START_TIME].iter().any(|name| line.starts_with(name));
        let metrics = visit.store.text("/metrics").await.map_err(|error| error.to_string());
        Self(metrics.map(|metrics| metrics.lines().filter(is_wanted).map(str::to_owned).collect()))
    }

    /// The counters that have risen since these were read; none, if another API server answers now.
    pub async fn since(self, visit: &Visit) -> Self {
        let Ok(before) = &self.0 else { return self };
        Self(Self::read(visit, !before.is_empty()).await.0.map(|mut after| {
            after.retain(|line| !before.contains(line));
            if after.iter().any(|line| line.starts_with(START_TIME)) { Vec::new() } else { after }
        }))
    }

    pub fn judge(&self, visit: &Visit, hook: &Hook) -> Option<Finding> {
        let risen = match &self.0 {
            Ok(risen) => risen,
            Err(error) => return Some(Finding::not_checked("whether it answers", error)),
        };
        let url = hook.url();
        let host = format!("host=\"{}\"", url.split('/').nth(2).unwrap_or_default());
        let (answered, failed): (Vec<_>, Vec<_>) = (risen.iter())
            .filter(|line| line.starts_with(CALLS) && line.contains(&host))
            .partition(|line| line.contains("code=\"2"));
        let phase = if hook.is_mutating() { "admit" } else { "validating" };
        let series = format!("{FAILED_OPEN}{{name=\"{}\",type=\"{phase}\"}}", hook.name());
        let has_failed = match visit.version >= FIRST_WITH_FAILED_OPEN {
            true => risen.iter().any(|line| line.starts_with(&series)),
            false => !failed.is_empty(),
        };
        if has_failed {
            let message = "the API server counted failed calls to it during a dry run, and logged why";
            return Some(with_log(Finding::fault("webhook-failing", message), visit, hook));
        }
        let unseen = "no dry run was seen to reach it";
        (hook.is_wasmgate() && answered.is_empty()).then(|| match hook.service() {
            // Its ready endpoint speaks for it.
            Some(_) => Finding::note("webhook-not-probed", unseen),
            None => Finding::not_checked("whether wasmgate answers", unseen),
        })
    }
}
