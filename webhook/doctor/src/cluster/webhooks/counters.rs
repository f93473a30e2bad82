//! A dry run also passes when a webhook fails open or is not called. Only the API server's metrics show that.

use wasmgate_core::KubeVersion;

use super::failure::with_log;
use super::hook::Hook;
use crate::Diagnosis;
use crate::cluster::Context;

const FAILED_OPEN: &str = "apiserver_admission_webhook_fail_open_count";
const FIRST_WITH_FAILED_OPEN: KubeVersion = KubeVersion(24);
/// Every call that the API server makes, by status and host. Webhooks may share a host.
const CALLS: &str = "rest_client_requests_total";
/// Identifies the API server that answered, where a cluster has several.
const START_TIME: &str = "process_start_time_seconds ";

/// Lines of `/metrics`, or why they could not be read.
pub struct Counters(Result<Vec<String>, String>);

impl Counters {
    pub async fn read(context: &Context, is_needed: bool) -> Self {
        if !is_needed {
            return Self(Ok(Vec::new()));
        }
        let is_wanted =
            |line: &&str| [FAILED_OPEN, CALLS, START_TIME].iter().any(|name| line.starts_with(name));
        let metrics = context.cluster.metrics().await.map_err(|error| error.to_string());
        Self(metrics.map(|metrics| metrics.lines().filter(is_wanted).map(str::to_owned).collect()))
    }

    /// Returns the counters that have risen since these were read, or none if another API server answers now.
    pub async fn since(self, context: &Context) -> Self {
        let Ok(before) = &self.0 else { return self };
        Self(Self::read(context, !before.is_empty()).await.0.map(|mut after| {
            after.retain(|line| !before.contains(line));
            if after.iter().any(|line| line.starts_with(START_TIME)) { Vec::new() } else { after }
        }))
    }

    pub fn judge(&self, context: &Context, hook: &Hook) -> Option<Diagnosis> {
        let risen = match &self.0 {
            Ok(risen) => risen,
            Err(error) => return Some(Diagnosis::not_checked("whether it answers", error)),
        };
        let url = hook.url();
        let host = format!("host=\"{}\"", url.split('/').nth(2).unwrap_or_default());
        let (answered, failed): (Vec<_>, Vec<_>) = (risen.iter())
            .filter(|line| line.starts_with(CALLS) && line.contains(&host))
            .partition(|line| line.contains("code=\"2"));
        let phase = if hook.is_mutating() { "admit" } else { "validating" };
        let series = format!("{FAILED_OPEN}{{name=\"{}\",type=\"{phase}\"}}", hook.name());
        let has_failed = match context.version >= FIRST_WITH_FAILED_OPEN {
            true => risen.iter().any(|line| line.starts_with(&series)),
            false => !failed.is_empty(),
        };
        if has_failed {
            let message = "the API server counted failed calls to it during a dry run, and logged why";
            return Some(with_log(Diagnosis::fault("webhook-failing", message), context, hook));
        }
        let unseen = "no dry run was seen to reach it";
        (hook.is_wasmgate() && answered.is_empty()).then(|| match hook.service() {
            // Its Service has a ready endpoint, so it probably runs.
            Some(_) => Diagnosis::note("webhook-not-probed", unseen),
            None => Diagnosis::not_checked("whether wasmgate answers", unseen),
        })
    }
}
