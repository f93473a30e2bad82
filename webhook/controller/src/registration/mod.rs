//! Keeps the webhook configurations in step with the policies and the CA, while this replica is the writer.

mod conditions;
mod configuration;
mod merge;
mod rules;
mod webhooks;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use kube::api::PostParams;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use wasmgate_cluster::{Cluster, Endpoint, Error, NAME, ReconcileLoop, UNREGISTERED, Update, reflect};
use wasmgate_core::{Chain, GroupVersionKind, KubeVersion, Phase};

use crate::replicas::Replicas;
pub(crate) use configuration::owner_reference;
pub use configuration::unregister_webhooks;
use configuration::{Configuration, PHASES};
use rules::Served;
use webhooks::Plan;

/// The first version with matchConditions on by default.
const MATCH_CONDITIONS: KubeVersion = KubeVersion(28);
/// The API server learns of a new configuration through a watch of its own.
const PROPAGATION_TIME: Duration = Duration::from_millis(300);

pub(crate) struct Registrar {
    pub cluster: Cluster,
    pub endpoint: Endpoint,
    pub replicas: Arc<Replicas>,
    /// PEM. It is empty when something else, such as cert-manager's injector, fills it in.
    pub ca_bundle: watch::Receiver<String>,
    pub registered: watch::Sender<Registered>,
}

/// What this replica has registered since it last became the writer.
#[derive(Clone, Default)]
pub(crate) struct Registered {
    pub chain: Option<Arc<Chain>>,
    /// Why the latest attempt failed.
    pub error: Option<Error>,
    /// The phases that had no webhooks at all after that attempt.
    pub gone: Vec<Phase>,
}

/// What the API server has turned out not to take.
#[derive(Default)]
struct Refused {
    /// It has the matchConditions feature switched off.
    all_conditions: bool,
    /// The paths of the webhooks whose policies' conditions it does not compile.
    conditions_at: HashSet<String>,
}

#[derive(PartialEq)]
enum Applied {
    Already,
    Now,
    /// The API server dropped the matchConditions.
    WithoutConditions,
}

impl Registrar {
    /// `wanted` holds a chain only while this replica is the writer. Returns after an `unregister`.
    pub async fn run(mut self, mut wanted: watch::Receiver<Option<Arc<Chain>>>) {
        let (notify, unregistered) = watch::channel(false);
        let mut watches = JoinSet::new();
        for phase in PHASES {
            watches.spawn(watch_configuration(self.cluster.clone(), phase, notify.clone()));
        }
        watches.spawn(watch_api_groups(self.cluster.clone(), notify));
        let (mut reconciles, mut refused) = (ReconcileLoop::new("webhook", unregistered), Refused::default());
        while reconciles.go_on() {
            let chain = wanted.borrow_and_update().clone();
            let ca_bundle = self.ca_bundle.borrow_and_update().clone();
            let wrote = match &chain {
                Some(chain) => self.reconcile(chain, &ca_bundle, &mut refused).await,
                None => Ok(false),
            };
            if let Ok(true) = wrote {
                tokio::time::sleep(PROPAGATION_TIME).await;
            }
            match &wrote {
                Ok(_) => _ = self.registered.send_replace(Registered { chain, ..Registered::default() }),
                Err(error) if error.has_code(409) => {}
                Err(error) => {
                    let gone = self.phases_without_webhooks().await;
                    self.registered.send_modify(|it| (it.error, it.gone) = (Some(error.clone()), gone));
                }
            }
            reconciles.wait(wrote, &mut wanted, &mut self.ca_bundle).await;
        }
        tracing::warn!("the webhook was unregistered; this process will not register it again");
    }

    async fn phases_without_webhooks(&self) -> Vec<Phase> {
        let mut phases = Vec::new();
        for phase in PHASES {
            let live = Configuration::get(&self.cluster, phase).await;
            phases
                .extend(live.is_ok_and(|live| live.is_none_or(|it| it.webhooks.is_empty())).then_some(phase));
        }
        phases
    }

    /// Returns whether it had to write.
    async fn reconcile(&self, chain: &Chain, ca_bundle: &str, refused: &mut Refused) -> Result<bool, Error> {
        let is_recent = self.cluster.version().await? >= MATCH_CONDITIONS;
        let served = Served::discover(&self.cluster).await?;
        refused.conditions_at.retain(|path| chain.webhooks().iter().any(|webhook| webhook.path == *path));
        let mut wrote = false;
        for phase in PHASES {
            wrote |= loop {
                let plan = Plan {
                    chain,
                    endpoint: &self.endpoint,
                    ca_bundle,
                    served: &served,
                    has_conditions: is_recent && !refused.all_conditions,
                    refused_conditions: &refused.conditions_at,
                };
                let (paths, webhooks): (Vec<_>, _) = plan.webhooks(phase).into_iter().unzip();
                let live = Configuration::get(&self.cluster, phase).await?;
                let wanted = merge::onto(live.clone().unwrap_or_default(), webhooks, plan.annotations(phase));
                match self.apply(phase, live, wanted).await {
                    Ok(Applied::WithoutConditions) if !refused.all_conditions => {
                        refused.all_conditions = true
                    }
                    Err(error) if error.has_code(422) => {
                        let (message, known) = (error.to_string(), refused.conditions_at.len());
                        for (index, path) in paths.into_iter().enumerate() {
                            if message.contains(&format!("webhooks[{index}].matchConditions")) {
                                refused.conditions_at.insert(path);
                            }
                        }
                        if refused.conditions_at.len() == known {
                            return Err(error);
                        }
                        tracing::warn!(
                            "registering without some matchConditions, which still apply here: {error}"
                        );
                    }
                    applied => break applied? != Applied::Already,
                }
            };
        }
        Ok(wrote)
    }

    async fn apply(
        &self,
        phase: Phase,
        live: Option<Configuration>,
        wanted: Configuration,
    ) -> Result<Applied, Error> {
        // The mutating configuration is always kept, because `unregister` signals replicas by annotating it.
        // One that came with an install is only emptied, since the release owns it.
        let is_unwanted = phase == Phase::Validating && wanted.webhooks.is_empty() && wanted.is_ours();
        if live.as_ref() == (!is_unwanted).then_some(&wanted) {
            return Ok(Applied::Already);
        }
        // This comes after the read, so a newer writer's change either shows here or makes the write conflict.
        self.replicas.confirm_writer().await?;
        let api = Configuration::api(&self.cluster, phase);
        let options = PostParams { field_manager: Some(NAME.to_owned()), ..PostParams::default() };
        let stored = match live {
            _ if is_unwanted => return wanted.delete(&self.cluster, phase).await.map(|()| Applied::Now),
            Some(_) => self.cluster.send(api.replace(NAME, &options, &wanted.to_object(phase))).await?,
            None => self.cluster.send(api.create(&options, &wanted.to_object(phase))).await?,
        };
        tracing::info!("registered the {} {NAME}", configuration::kind(phase).kind);
        let was_dropped = wanted.has_conditions() && !Configuration::try_from(stored)?.has_conditions();
        Ok(if was_dropped { Applied::WithoutConditions } else { Applied::Now })
    }
}

async fn watch_configuration(cluster: Cluster, phase: Phase, unregistered: watch::Sender<bool>) {
    let is_marked = |configuration: Value| !configuration["metadata"]["annotations"][UNREGISTERED].is_null();
    let report = |update| match update {
        Update::Failed(_) => {}
        Update::All(_) => unregistered.send_modify(|_| {}),
        Update::Put(_, marked) | Update::Gone(_, marked) => unregistered.send_modify(|seen| *seen |= marked),
    };
    reflect(Configuration::api(&cluster, phase), &configuration::kind(phase), Some(NAME), is_marked, report)
        .await;
}

/// Each API group has an APIService, custom ones too.
async fn watch_api_groups(cluster: Cluster, notify: watch::Sender<bool>) {
    let kind = GroupVersionKind::new("apiregistration.k8s.io/v1", "APIService");
    let report = |update| _ = notify.send_if_modified(|_| !matches!(update, Update::Failed(_)));
    reflect(cluster.api(&kind, None), &kind, None, drop, report).await;
}
