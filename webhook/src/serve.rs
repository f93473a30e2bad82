//! `wasmgate serve`. All that can be wrong with the flags and files fails before the port answers.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wasmgate_cluster::Cluster;
use wasmgate_controller::{Controller, Options, Policies};
use wasmgate_server::{Admission, DecisionLog};

use crate::frontend::{self, Frontend};

#[derive(clap::Args)]
pub struct Args {
    /// A config file with the policies to run, reloaded when it or a module changes [default: the four built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep the cluster's webhook configurations in step with the policies, and watch the cluster for
    /// WasmPolicies and facts
    #[arg(long)]
    register: bool,
    /// Judge the stored objects this often, such as 1h, and keep OpenReports of their violations; it needs --register
    #[arg(long, value_name = "DURATION", requires = "register", value_parser = parse_interval)]
    scan_interval: Option<Duration>,
    /// Append a JSON line for each request with a finding to this file, or to standard output for -
    #[arg(long, value_name = "FILE")]
    decision_log: Option<PathBuf>,
    /// Answer reviews only for clients with a certificate from one of these CAs
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    #[command(flatten)]
    frontend: frontend::Args,
}

pub async fn run(args: Args) -> Result<()> {
    let cluster =
        if args.register { Some(Cluster::find(&args.frontend.cluster.target()).await?) } else { None };
    let own_namespace = args.frontend.namespace();
    let policies = Policies::load(args.config, &own_namespace)?;
    let mut frontend = Frontend::bind(&args.frontend, wasmgate_cluster::NAME).await?;
    if let Some(file) = &args.client_ca_file {
        frontend.trust_clients_from(file).with_context(|| format!("--client-ca-file {}", file.display()))?;
    }
    let mut policies = policies.with_metrics(frontend.metrics.clone());
    let admission = Admission::new(policies.live(), frontend.metrics.clone(), args.client_ca_file.is_some())?;
    let dropped =
        frontend.metrics.as_ref().map(|metrics| metrics.dropped_decisions.clone()).unwrap_or_default();
    let open = |file: PathBuf| {
        DecisionLog::open(&file, dropped).with_context(|| format!("--decision-log {}", file.display()))
    };
    let admission = admission.with_decision_log(args.decision_log.map(open).transpose()?);
    let Some(cluster) = cluster else {
        tracing::info!("without --register, no cluster is read or told of this webhook");
        policies.start().await;
        frontend.health.set_started();
        frontend.spawn(policies.follow());
        return frontend.serve(admission.routes()).await;
    };
    tracing::info!("no policy acts in the namespace {own_namespace}");
    let controller = Controller::new(Options {
        cluster,
        endpoint: frontend.endpoint.clone(),
        own_namespace,
        replica_name: frontend.replica_name(),
        ca_bundle: frontend.ca_bundle.clone(),
        health: frontend.health.clone(),
        metrics: frontend.metrics.clone(),
        scan_interval: args.scan_interval,
    });
    frontend.spawn(controller.clone().run(policies));
    frontend.serve(admission.routes()).await?;
    controller.leave().await;
    Ok(())
}

fn parse_interval(text: &str) -> Result<Duration> {
    let interval = humantime::parse_duration(text)?;
    ensure!((1..=30 * 86_400).contains(&interval.as_secs()), "expected from 1s to 30d");
    Ok(interval)
}
