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
use crate::rounds::Rounds;
use crate::{Cluster, Error, MANAGED_BY, NAME};
use conditions::Conditions;
use rules::Served;
pub use webhooks::Endpoint;
use webhooks::Plan;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const PHASES: [Phase; 2] = [Phase::Mutating, Phase::Validating];
/// Tells running replicas that a deletion is meant, so that they do not register again.
pub(crate) const UNREGISTERED: &str = "wasmgate.dev/unregistered";
/// The first version with matchConditions on by default.
const MATCH_CONDITIONS: KubeVersion = KubeVersion(28);

pub struct Registrar {
    pub cluster: Cluster,
    pub endpoint: Endpoint,
    pub own_namespace: String,
    pub chain: watch::Receiver<Arc<Chain>>,
    /// PEM; empty when something else, such as cert-manager's injector, fills it in.
    pub ca_bundle: watch::Receiver<String>,
}

#[derive(PartialEq)]
enum Applied {
    Already,
    Now,
    WithoutConditions,
}

impl Registrar {
    /// Calls `registered` with the chain after each pass that leaves the cluster in step. Ends after an `unregister`.
    pub async fn run(mut self, registered: impl Fn(&Chain)) {
        let (notify, unregistered) = watch::channel(false);
        let mut watches = JoinSet::new();
        for phase in PHASES {
            watches.spawn(watch_configuration(self.cluster.clone(), phase, notify.clone()));
        }
        watches.spawn(watch_api_groups(self.cluster.clone(), notify));
        let (mut rounds, mut conditions_dropped) = (Rounds::new("webhook", unregistered), false);
        while rounds.go_on() {
            let chain = self.chain.borrow_and_update().clone();
            let wrote = self.reconcile(&chain, &mut conditions_dropped).await.inspect(|_| registered(&chain));
            rounds.rest(wrote, &mut self.chain, &mut self.ca_bundle).await;
        }
        tracing::warn!("the webhook was unregistered; this process will not register it again");
    }

    /// Whether it had to write. `conditions_dropped` remembers a server that has switched them off.
    async fn reconcile(&mut self, chain: &Chain, conditions_dropped: &mut bool) -> Result<bool, Error> {
        let ca_bundle = &self.ca_bundle.borrow_and_update().clone();
        let supported = !*conditions_dropped && self.cluster.version().await? >= MATCH_CONDITIONS;
        let mut plan = Plan {
            chain,
            endpoint: &self.endpoint,
            own_namespace: &self.own_namespace,
            ca_bundle,
            served: Served::discover(&self.cluster).await?,
            conditions: if supported { Conditions::WithPolicies } else { Conditions::Unsupported },
        };
        let mut wrote = false;
        for phase in PHASES {
            wrote |= loop {
                match self.apply(phase, plan.webhooks(phase)).await {
                    Err(error) if error.has_code(422) && plan.conditions == Conditions::WithPolicies => {
                        tracing::warn!(
                            "registering without the policies' matchConditions, which still apply here: {error}"
                        );
                        plan.conditions = Conditions::OursOnly;
                    }
                    Ok(Applied::WithoutConditions) if plan.conditions != Conditions::Unsupported => {
                        (plan.conditions, *conditions_dropped) = (Conditions::Unsupported, true);
                    }
                    applied => break applied? != Applied::Already,
                }
            };
        }
        Ok(wrote)
    }

    async fn apply(&self, phase: Phase, webhooks: Vec<Value>) -> Result<Applied, Error> {
        let live = self.cluster.get(&path(phase)).await?;
        // The mutating one always exists, so that `unregister` has something to tell replicas through.
        // One that came with an install is only emptied, since the release owns it.
        let is_ours = live.as_ref().is_none_or(|live| live["metadata"]["labels"][MANAGED_BY] == NAME);
        if webhooks.is_empty() && phase == Phase::Validating && is_ours {
            let deleted = live.is_some() && self.cluster.delete(&path(phase)).await?;
            return Ok(if deleted { Applied::Now } else { Applied::Already });
        }
        let labels = json!({"app.kubernetes.io/name": NAME, MANAGED_BY: NAME});
        let new = json!({"apiVersion": API_VERSION, "kind": kind(phase), "metadata": {"name": NAME, "labels": labels}});
        let wanted = merge::onto(live.as_ref().unwrap_or(&new), webhooks);
        let stored = match live {
            Some(live) if live == wanted => return Ok(Applied::Already),
            Some(_) => self.cluster.replace(&path(phase), &wanted).await?,
            None => self.cluster.create(&collection(phase), &wanted).await?,
        };
        tracing::info!("registered the {} {NAME}", kind(phase));
        let conditions = |configuration: &Value| {
            configuration["webhooks"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|it| it.get("matchConditions").is_some())
        };
        Ok(if conditions(&wanted) && !conditions(&stored) {
            Applied::WithoutConditions
        } else {
            Applied::Now
        })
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

/// Each API group has an APIService, custom ones too.
async fn watch_api_groups(cluster: Cluster, notify: watch::Sender<bool>) {
    let kind = Kind::new("apiregistration.k8s.io/v1", "APIService");
    let report = |update| _ = notify.send_if_modified(|_| !matches!(update, Update::Failed(_)));
    mirror(cluster.api(&kind, None), &kind, None, drop, report).await;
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
