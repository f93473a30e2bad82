//! Keeps the webhook configurations in step with the loaded policies and the CA.

mod conditions;
mod merge;
mod rules;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use wasmgate_core::{Chain, Kind, KubeVersion, Phase};

use crate::mirror::{Update, mirror};
use crate::{Cluster, Error, NAME};
use rules::Served;
pub use webhooks::Endpoint;
use webhooks::{Narrowing, Plan};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const PHASES: [Phase; 2] = [Phase::Mutating, Phase::Validating];
/// Tells running replicas that a deletion is meant, so that they do not register again.
pub(crate) const UNREGISTERED: &str = "wasmgate.dev/unregistered";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The first version with matchConditions on by default.
const MATCH_CONDITIONS: KubeVersion = KubeVersion(28);
const RESYNC_INTERVAL: Duration = Duration::from_secs(30);
const PAUSES: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(15);

pub struct Registrar {
    pub cluster: Cluster,
    pub endpoint: Endpoint,
    pub own_namespace: String,
    pub chain: watch::Receiver<Arc<Chain>>,
    /// PEM; empty when something else, such as cert-manager's injector, fills it in.
    pub ca_bundle: watch::Receiver<String>,
}

impl Registrar {
    /// Calls `registered` with the chain after each pass that leaves the cluster in step. Ends after an `unregister`.
    pub async fn run(mut self, registered: impl Fn(&Chain)) {
        let (notify, mut unregistered) = watch::channel(false);
        let mut watches = JoinSet::new();
        for phase in PHASES {
            watches.spawn(watch_configuration(self.cluster.clone(), phase, notify.clone()));
        }
        let mut pause = PAUSES.start;
        while !*unregistered.borrow_and_update() {
            let chain = self.chain.borrow_and_update().clone();
            let result = self.reconcile(&chain).await;
            match &result {
                Ok(_) => registered(&chain),
                Err(error) if error.has_code(409) => {}
                Err(error) => tracing::warn!("cannot register the webhook: {error}"),
            }
            // Growing pauses keep a disagreement with another writer from becoming a storm of writes.
            pause = if matches!(result, Ok(false)) { PAUSES.start } else { (pause * 2).min(PAUSES.end) };
            let outside_change = async {
                tokio::time::sleep(pause).await;
                if result.is_ok() {
                    let _ = tokio::time::timeout(RESYNC_INTERVAL, unregistered.changed()).await;
                }
            };
            tokio::select! {
                Ok(()) = self.chain.changed() => pause = PAUSES.start,
                Ok(()) = self.ca_bundle.changed() => pause = PAUSES.start,
                () = outside_change => {}
            }
        }
        tracing::warn!("the webhook was unregistered; this process will not register it again");
    }

    /// Whether it had to write.
    async fn reconcile(&mut self, chain: &Chain) -> Result<bool, Error> {
        let ca_bundle = self.ca_bundle.borrow_and_update().clone();
        let narrowing = match self.cluster.version().await? >= MATCH_CONDITIONS {
            true => Narrowing::Conditions { of_policies: true },
            false => Narrowing::Explicit(Served::discover(&self.cluster).await?),
        };
        let mut plan = Plan {
            chain,
            endpoint: &self.endpoint,
            own_namespace: &self.own_namespace,
            ca_bundle: &ca_bundle,
            narrowing,
        };
        let mut wrote = false;
        for phase in PHASES {
            wrote |= match self.apply(phase, plan.webhooks(phase)).await {
                Err(error)
                    if error.has_code(422) && matches!(plan.narrowing, Narrowing::Conditions { .. }) =>
                {
                    tracing::warn!(
                        "registering without the policies' matchConditions, which still apply here: {error}"
                    );
                    plan.narrowing = Narrowing::Conditions { of_policies: false };
                    self.apply(phase, plan.webhooks(phase)).await?
                }
                result => result?,
            };
        }
        Ok(wrote)
    }

    async fn apply(&self, phase: Phase, webhooks: Vec<Value>) -> Result<bool, Error> {
        let live = self.cluster.get(&path(phase)).await?;
        // The mutating one always exists, so that `unregister` has something to tell replicas through.
        // One that came with an install is only emptied, since the release owns it.
        let is_ours = live.as_ref().is_none_or(|live| live["metadata"]["labels"][MANAGED_BY] == NAME);
        if webhooks.is_empty() && phase == Phase::Validating && is_ours {
            return Ok(live.is_some() && self.cluster.delete(&path(phase)).await?);
        }
        let labels = json!({"app.kubernetes.io/name": NAME, MANAGED_BY: NAME});
        let new = json!({"apiVersion": API_VERSION, "kind": kind(phase), "metadata": {"name": NAME, "labels": labels}});
        let wanted = merge::onto(live.as_ref().unwrap_or(&new), webhooks);
        match live {
            Some(live) if live == wanted => return Ok(false),
            Some(_) => self.cluster.replace(&path(phase), &wanted).await?,
            None => self.cluster.create(&collection(phase), &wanted).await?,
        };
        tracing::info!("registered the {} {NAME}", kind(phase));
        Ok(true)
    }
}

impl Cluster {
    /// Removes the webhook configurations, and returns what was there.
    pub async fn unregister_webhooks(&self) -> Result<Vec<String>, Error> {
        let mark = json!({"metadata": {"annotations": {UNREGISTERED: "true"}}});
        let mut removed = Vec::new();
        for phase in PHASES {
            self.merge(&path(phase), &mark).await?;
        }
        // The second round takes away what a replica was writing at that moment.
        for pause in [Duration::from_millis(500), Duration::ZERO] {
            for phase in PHASES {
                let name = format!("{} {NAME}", kind(phase));
                if self.delete(&path(phase)).await? && !removed.contains(&name) {
                    removed.push(name);
                }
            }
            tokio::time::sleep(if removed.is_empty() { Duration::ZERO } else { pause }).await;
        }
        Ok(removed)
    }
}

async fn watch_configuration(cluster: Cluster, phase: Phase, unregistered: watch::Sender<bool>) {
    let kind = Kind::new(API_VERSION, kind(phase));
    let is_marked = |configuration: Value| !configuration["metadata"]["annotations"][UNREGISTERED].is_null();
    let report = |update| match update {
        Update::Failed(_) => {}
        update => unregistered
            .send_modify(|seen| *seen |= matches!(update, Update::Put(_, true) | Update::Gone(_, true))),
    };
    mirror(cluster.api(&kind, None), &kind, Some(NAME), is_marked, report).await;
}

fn kind(phase: Phase) -> &'static str {
    match phase {
        Phase::Mutating => "MutatingWebhookConfiguration",
        Phase::Validating => "ValidatingWebhookConfiguration",
    }
}

fn collection(phase: Phase) -> String {
    format!("/apis/{API_VERSION}/{}s", kind(phase).to_lowercase())
}

fn path(phase: Phase) -> String {
    format!("{}/{NAME}", collection(phase))
}
