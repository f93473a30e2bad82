//! The status of each WasmPolicy. `Ready` means that every serving replica enforces this spec and this
//! module, can read its lookups, and is called for it by the API server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::sync::watch;
use wasmgate_cluster::{Cluster, Condition, Error, PolicyResource, WasmPolicy, WasmPolicyStatus};

use super::{LoadState, Problem};
use crate::policies::Snapshot;
use crate::registration::Registered;
use crate::replicas::{Records, Replicas};

const PROGRESSING: &str = "Progressing";
/// How long to wait before writing `Progressing` on a policy that is not `Ready`.
const QUIET_TIME: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct StatusWriter<'a> {
    pub cluster: &'a Cluster,
    pub replicas: &'a Replicas,
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    pub registered: watch::Receiver<Registered>,
}

impl StatusWriter<'_> {
    pub async fn run(mut self) {
        let mut view = self.replicas.view.subscribe();
        // By uid: since when it has been progressing, and the resourceVersion that was last written over.
        let (mut progressing, mut replaced) = (HashMap::new(), HashMap::new());
        loop {
            let snapshot = self.snapshots.borrow_and_update().clone();
            let registered = self.registered.borrow_and_update().clone();
            let is_writer = view.borrow_and_update().is_writer;
            let (earlier, written) = (std::mem::take(&mut progressing), std::mem::take(&mut replaced));
            for state in snapshot.wasm_policies.iter().filter(|_| is_writer) {
                let PolicyResource { name, uid, resource_version, status, .. } = &state.resource;
                let wanted = || status_of(state, problem_of(state, &view.borrow().others, &registered));
                let is_quiet = !is_ready(status)
                    && problem_of(state, &view.borrow().others, &registered)
                        .is_some_and(|it| it.reason == PROGRESSING)
                    && progressing
                        .entry(uid.clone())
                        .or_insert(earlier.get(uid).copied().unwrap_or_else(Instant::now))
                        .elapsed()
                        < QUIET_TIME;
                if written.get(uid) == Some(resource_version) {
                    replaced.insert(uid.clone(), resource_version.clone());
                } else if !is_quiet && wanted() != *status {
                    match self.write(&state.resource, wanted).await {
                        Ok(()) => drop(replaced.insert(uid.clone(), resource_version.clone())),
                        Err(error) if error.has_code(409) || error.has_code(404) => {}
                        Err(error) => {
                            tracing::warn!("cannot write the status of WasmPolicy {name}: {error}");
                            tokio::time::sleep(CHECK_INTERVAL).await;
                        }
                    }
                    // The rest is decided anew, since a module may have changed meanwhile.
                    if self.snapshots.borrow().record != snapshot.record {
                        break;
                    }
                }
            }
            tokio::select! {
                Ok(()) = self.snapshots.changed() => {}
                Ok(()) = self.registered.changed() => {}
                Ok(()) = view.changed() => {}
                () = tokio::time::sleep(CHECK_INTERVAL) => {}
            }
        }
    }

    /// The status is worked out after a new read of the Lease, so that a replica which has just joined counts.
    async fn write(
        &self,
        resource: &PolicyResource,
        status: impl Fn() -> WasmPolicyStatus,
    ) -> Result<(), Error> {
        self.replicas.confirm_writer().await?;
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": resource.resource_version}, "status": status()}),
        );
        let api = self.cluster.api(&WasmPolicy::gvk(), None);
        self.cluster.send(api.patch_status(&resource.name, &PatchParams::default(), &patch)).await.map(drop)
    }
}

fn problem_of(state: &LoadState, others: &Records, registered: &Registered) -> Option<Problem> {
    let (None, Some(loaded)) = (&state.problem, &state.loaded) else {
        return state.problem.clone().or_else(|| Some(Problem::new(PROGRESSING, "it is loading")));
    };
    let behind = || others.iter().filter(|(_, record)| !record.enforces(state));
    if let Some((name, problem)) =
        behind().find_map(|(name, record)| Some((name, record.problem_with(state)?)))
    {
        return Some(Problem::new(&problem.reason, format!("on the replica {name}: {}", problem.message)));
    }
    if let Some((name, _)) = behind().next() {
        return Some(Problem::new(
            PROGRESSING,
            format!("the replica {name} does not enforce this spec and module yet"),
        ));
    }
    let PolicyResource { status, generation, .. } = &state.resource;
    // A version that was ready under another writer is registered already.
    let was_ready = is_ready(status)
        && status.observed_generation == Some(*generation)
        && status.module_digest.as_ref() == Some(&loaded.digest);
    let mut in_step = registered.chain.iter().flat_map(|chain| chain.policies());
    let is_registered = was_ready || in_step.any(|policy| Arc::ptr_eq(policy, &loaded.policy));
    match &registered.error {
        _ if is_registered && !registered.gone.contains(&loaded.policy.phase) => None,
        Some(error) => Some(Problem::new(
            "NotRegistered",
            format!("it loaded, but its webhook is not registered: {error}"),
        )),
        None => Some(Problem::new(PROGRESSING, "its webhook is being registered")),
    }
}

fn status_of(state: &LoadState, problem: Option<Problem>) -> WasmPolicyStatus {
    let (mut status, generation) = (state.resource.status.clone(), Some(state.resource.generation));
    let ready = if problem.is_none() { "True" } else { "False" };
    let Problem { reason, message } = problem.unwrap_or_else(|| Problem::new("Loaded", ""));
    if reason != PROGRESSING {
        status.observed_generation = generation;
    }
    if let Some(loaded) = &state.loaded {
        (status.module_digest, status.last_match) =
            (Some(loaded.digest.clone()), Some(loaded.last_match.to_string()));
    }
    let earlier = status.conditions.take().unwrap_or_default();
    status.conditions = Some(vec![Condition::after(
        &earlier,
        "Ready",
        ready,
        (&reason, &message),
        state.resource.generation,
    )]);
    status
}

fn is_ready(status: &WasmPolicyStatus) -> bool {
    status.conditions.iter().flatten().any(|condition| condition.status == "True")
}
