//! `wasmgate audit`: the chain, run over what a cluster stores.

mod diff;
mod finding;
mod helm;
mod judge;
mod last_applied;
mod obstacle;
mod plan;
mod policies;
mod progress;
mod removed;
mod repairs;
mod replay;
mod report;
mod secrecy;
mod table;
mod walk;

use std::io::{ErrorKind, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use wasmgate_cluster::Store;

use self::policies::Policies;
use self::repairs::Repairs;
use self::report::Report;
use self::walk::Walk;
use crate::cluster_flags::ClusterFlags;

#[derive(clap::Args)]
pub struct Args {
    /// A config file with the policies to run beside the cluster's WasmPolicies [default: the four built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Audit only this namespace, and no cluster-scoped object
    #[arg(short, long, value_parser = wasmgate_core::names::dns_label)]
    namespace: Option<String>,
    /// Audit the whole cluster, which is the default; overrides --namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Parts to leave out, such as those that you have no right to read
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    skip: Vec<Part>,
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Show the repairs, then apply them; on a terminal it asks first
    #[arg(long)]
    fix: bool,
    /// With --fix, have the API server try each repair and store nothing
    #[arg(long, requires = "fix")]
    dry_run: bool,
    /// With --fix, do not ask
    #[arg(short, long, requires = "fix")]
    yes: bool,
    /// wasmgate's own namespace, in which no policy acts
    #[arg(long, value_name = "NAMESPACE", default_value = "wasmgate-system", value_parser = wasmgate_core::names::dns_label)]
    own_namespace: String,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Helm's releases, which need the right to list Secrets
    Helm,
    /// kubectl's last-applied annotations
    LastApplied,
    /// The cluster's WasmPolicies
    WasmPolicies,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Table,
    Json,
}

impl Args {
    /// The one namespace to audit.
    fn scope(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| !self.all_namespaces)
    }

    fn includes(&self, part: Part) -> bool {
        !self.skip.contains(&part)
    }

    fn asks(&self) -> bool {
        self.fix && !self.dry_run && !self.yes && std::io::stdin().is_terminal()
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    ensure!(
        !args.asks() || std::io::stderr().is_terminal(),
        "--fix cannot ask while standard error is redirected; add --yes or --dry-run"
    );
    let policies = Policies::load(args)?;
    let repairs = args.fix.then(Repairs::new).transpose()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let mut report = Report::new(args.output);
    let result = runtime.block_on(audit(args, policies, repairs, &mut report)).and_then(|()| report.finish());
    // A name lookup that has timed out must not hold up the exit.
    runtime.shutdown_background();
    match result {
        Ok(()) => Ok(report.exit_code(true)),
        // The reader has seen enough, as `head` has.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(report.exit_code(false)),
        Err(error) => Err(anyhow::Error::new(error).context("cannot write the report")),
    }
}

async fn audit(
    args: &Args,
    mut policies: Policies,
    mut repairs: Option<Repairs>,
    report: &mut Report,
) -> std::io::Result<()> {
    let connect = async {
        let store = Store::find(&args.cluster.target()).await?;
        let (version, discovery) = (store.cluster.version().await?, store.discover().await?);
        Ok::<_, wasmgate_cluster::Error>((store, version, discovery))
    };
    let (store, version, discovery) = match connect.await {
        Ok(connected) => connected,
        Err(error) => return report.not_checked("the cluster", &error),
    };
    // One who may read a namespace's objects may still have no right to the Namespace.
    if let Some(name) = args.scope()
        && let Ok(None) = store.namespace(name).await
    {
        return report.not_checked(&format!("the namespace {name}"), &"there is no such namespace");
    }
    policies.complete(args, &store, version, &discovery, report).await?;
    let mut walk = Walk {
        args,
        store: &store,
        discovery: &discovery,
        policies: &policies,
        report,
        repairs: repairs.as_mut(),
    };
    walk.everything().await?;
    match repairs {
        Some(repairs) => repairs.apply(args, &store, report).await,
        None => Ok(()),
    }
}
