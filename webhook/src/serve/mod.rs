//! `wasmgate serve`. All that can be wrong with the flags and files fails before the port answers.

mod certificates;
pub mod frontend;
mod policies;
mod stamp;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use wasmgate_cluster::{Cluster, Registrar};
use wasmgate_server::Admission;

use frontend::Frontend;
use policies::Policies;

#[derive(clap::Args)]
pub struct Args {
    /// The policies to run, reloaded when it or a module changes [default: the four built-ins]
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
    let cluster = if args.register { Some(Cluster::find().await?) } else { None };
    let own_namespace = args.frontend.namespace();
    let mut policies = Policies::load(args.config, &own_namespace, cluster.clone())?;
    let mut frontend = Frontend::bind(&args.frontend, wasmgate_cluster::NAME).await?;
    if let Some(file) = &args.client_ca_file {
        frontend.trust_clients_from(file).with_context(|| format!("--client-ca-file {}", file.display()))?;
    }
    let admission = Admission::new(policies.live(), frontend.metrics.clone(), args.client_ca_file.is_some());
    let (health, metrics) = (frontend.health.clone(), frontend.metrics.clone());
    let registrar = cluster.map(|cluster| Registrar {
        cluster,
        endpoint: frontend.endpoint.clone(),
        own_namespace,
        chain: policies.subscribe(),
        ca_bundle: frontend.ca_bundle.clone(),
    });
    if registrar.is_none() {
        health.set_started();
    }
    frontend.spawn(async move {
        policies.synchronise().await;
        let register = async move {
            if let Some(registrar) = registrar {
                let started = Arc::clone(&health);
                registrar.run(move || started.set_started()).await;
            }
        };
        tokio::join!(policies.follow(metrics), register);
    });
    frontend.serve(admission.routes()).await
}
