//! Runs policies over what a cluster stores, and repairs it.
//!
//! An [`Audit`] reports each [`Event`] as it happens, so that its memory does not grow with the cluster.
//! [`Summary`] counts the events, and [`Report`] turns them into a table or JSON.

mod diff;
mod event;
mod finding;
mod helm;
mod judge;
mod last_applied;
mod obstacle;
mod plan;
mod policies;
mod removed;
mod repairs;
mod report;
mod restart;
mod secrecy;
mod walk;

use std::io;
use std::sync::Arc;

use wasmgate_cluster::{Cluster, Target};
use wasmgate_loader::{Config, Loader};

pub use self::event::{Event, Listener, Step, Summary};
pub use self::finding::{AuditFinding, Origin, Release};
use self::policies::Policies;
use self::repairs::Queue;
pub use self::repairs::{Outcome, RepairResult, Repairs};
pub use self::report::{Format, Report};
use self::walk::Walk;

pub struct Options {
    pub target: Target,
    /// Audit only this namespace, and no cluster-scoped object.
    pub namespace: Option<String>,
    /// wasmgate's own namespace, in which no policy acts.
    pub own_namespace: String,
    /// Look for removed APIs in Helm's releases.
    pub helm: bool,
    /// Look for removed APIs in kubectl's last-applied annotations.
    pub last_applied: bool,
    /// Run the cluster's WasmPolicies too.
    pub wasm_policies: bool,
    /// Give findings their diffs, and keep the repairs.
    pub fix: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(Box<dyn std::error::Error + Send + Sync>),
    #[error("--fix needs a temporary file; point TMPDIR at a writable folder")]
    NoTemporaryFile(#[source] io::Error),
}

pub struct Audit {
    options: Options,
    policies: Policies,
    queue: Option<Queue>,
}

impl Audit {
    /// Loads the config's policies, so that a mistake in it shows before the cluster is asked anything.
    pub fn new(options: Options, config: Config, loader: Arc<Loader>) -> Result<Self, Error> {
        let policies = Policies::load(&options, config, loader)?;
        let queue = options.fix.then(Queue::new).transpose().map_err(Error::NoTemporaryFile)?;
        Ok(Self { options, policies, queue })
    }

    /// Changes nothing in the cluster. With [`Options::fix`], it returns the repairs for the caller to apply.
    ///
    /// Whatever cannot be read is reported as not checked. Only the listener or the temporary file can fail.
    pub async fn run(self, listener: &mut Listener<'_>) -> io::Result<Option<Repairs>> {
        let Self { options, mut policies, mut queue } = self;
        let connect = async {
            let cluster = Cluster::find_without_retries(&options.target).await?;
            let (version, discovery) = (cluster.version().await?, cluster.discover_all().await?);
            Ok::<_, wasmgate_cluster::Error>((cluster, version, discovery))
        };
        let (cluster, version, discovery) = match connect.await {
            Ok(connected) => connected,
            Err(error) => return listener(Event::not_checked("the cluster", error)).map(|()| None),
        };
        // An error is ignored, because a user who may read a namespace's objects may have no right to the Namespace.
        if let Some(name) = &options.namespace
            && let Ok(None) = cluster.namespace(name).await
        {
            listener(Event::not_checked(&format!("the namespace {name}"), "there is no such namespace"))?;
            return Ok(None);
        }
        policies.complete(&options, &cluster, version, &discovery, listener).await?;
        let walk = Walk {
            options: &options,
            cluster: &cluster,
            discovery: &discovery,
            policies: &policies,
            listener,
            queue: queue.as_mut(),
        };
        walk.run().await?;
        Ok(queue.map(|queue| Repairs { cluster, target: options.target, queue }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_audit_runs_as_a_task_and_returns_its_findings_as_data() {
        let folder = tempfile::tempdir().unwrap();
        let options = Options {
            target: Target { kubeconfig: Some(folder.path().join("missing")), context: None },
            namespace: None,
            own_namespace: "wasmgate-system".to_owned(),
            helm: true,
            last_applied: true,
            wasm_policies: true,
            fix: false,
        };
        let config = Config { policies: Vec::new(), ..Config::read(None).unwrap() };
        let load = || Audit::new(options, config, Arc::new(Loader::new().unwrap())).unwrap();
        let audit = tokio::task::spawn_blocking(load).await.unwrap();
        let task = tokio::spawn(async move {
            let mut summary = Summary::default();
            let mut count = |event| {
                summary.add(&event);
                Ok(())
            };
            audit.run(&mut count).await.unwrap();
            summary
        });
        assert_eq!(task.await.unwrap(), Summary { not_checked: 1, ..Summary::default() });
    }
}
