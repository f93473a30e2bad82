//! `wasmgate serve`. All that can be wrong with the flags and files fails before the port answers.

mod certificates;
pub mod frontend;
mod policies;
mod resources;
mod stamp;

use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::task::JoinSet;
use wasmgate_cluster::{Cluster, Registrar};
use wasmgate_core::Chain;
use wasmgate_server::Admission;

use frontend::Frontend;
use policies::Policies;

#[derive(clap::Args)]
pub struct Args {
    /// A config file with the policies to run, reloaded when it or a module changes [default: the four built-ins]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep the cluster's webhook configurations in step with the policies, and watch the cluster for
    /// WasmPolicies and facts
    #[arg(long)]
    register: bool,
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
    let mut policies = Policies::load(args.config, &own_namespace)?;
    let mut frontend = Frontend::bind(&args.frontend, wasmgate_cluster::NAME).await?;
    if let Some(file) = &args.client_ca_file {
        frontend.trust_clients_from(file).with_context(|| format!("--client-ca-file {}", file.display()))?;
    }
    let admission = Admission::new(policies.live(), frontend.metrics.clone(), args.client_ca_file.is_some())?;
    let (health, metrics) = (frontend.health.clone(), frontend.metrics.clone());
    let Some(cluster) = cluster else {
        tracing::info!("without --register, no cluster is read or told of this webhook");
        policies.synchronise().await;
        health.set_started();
        frontend.spawn(policies.follow(metrics));
        return frontend.serve(admission.routes()).await;
    };
    tracing::info!("no policy acts in the namespace {own_namespace}");
    let (registered, fingerprint) = watch::channel(String::new());
    policies.connect(&cluster, fingerprint)?;
    let registrar = Registrar {
        cluster,
        endpoint: frontend.endpoint.clone(),
        own_namespace,
        chain: policies.subscribe(),
        ca_bundle: frontend.ca_bundle.clone(),
    };
    frontend.spawn(async move {
        policies.synchronise().await;
        let register = async move {
            let report = |chain: &Chain| {
                registered.send_if_modified(|last| {
                    std::mem::replace(last, chain.fingerprint().to_owned()) != *last
                });
                health.set_started();
            };
            // A replica on its way out must not undo what its successor registers.
            tokio::select! {
                () = registrar.run(report) => {}
                () = health.draining() => {}
            }
        };
        // Tasks of their own, so that a compile does not hold up a new CA bundle.
        let mut tasks = JoinSet::new();
        tasks.spawn(register);
        tasks.spawn(policies.follow(metrics));
        tasks.join_all().await;
    });
    frontend.serve(admission.routes()).await
}
