//! `wasmgate bridge`. It is ready once it knows what to serve and, if asked, has registered that.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{oneshot, watch};
use wasmgate_bridge::{Bridge, Converter, Family};
use wasmgate_cluster::{BRIDGE_NAME, BridgeRegistrar, Cluster, Relay};
use wasmgate_core::PolicySpec;
use wasmgate_loader::{Config, Loader, Source};

use crate::frontend::{self, Frontend};

const POLICY: &str = "legacy-apis";

#[derive(clap::Args)]
pub struct Args {
    /// A config file, of which only the module and limits of its legacy-apis policy count
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep an APIService for each version. No namespace finishes deleting while a registered bridge is down
    #[arg(long)]
    register: bool,
    /// With --register, remove the APIServices and exit when they stay unavailable for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    unavailable_seconds: u32,
    /// What to serve besides Ingresses, separated by commas
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    enable: Vec<Kinds>,
    #[command(flatten)]
    frontend: frontend::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "lower")]
enum Kinds {
    Workloads,
    CronJobs,
    #[value(alias = "pdb")]
    PodDisruptionBudgets,
    #[value(alias = "hpa")]
    HorizontalPodAutoscalers,
    All,
}

pub async fn run(args: Args) -> Result<()> {
    let converter = converter(&Config::read(args.config.as_deref())?)?;
    let families: Vec<_> = args.enable.iter().flat_map(|kinds| kinds.families()).copied().collect();
    let target = args.frontend.cluster.target();
    let cluster = Cluster::find(&target).await?;
    let bridge = Arc::new(Bridge::new(Relay::find(&target).await?, converter, &families));
    let mut frontend = Frontend::bind(&args.frontend, BRIDGE_NAME).await?;
    frontend.spawn(bridge.clone().trust_front_proxy(cluster, frontend.tls.clone()).await?);

    let (publish, mut versions) = watch::channel(Vec::new());
    let (surveying, health) = (bridge.clone(), frontend.health.clone());
    frontend.spawn(async move { surveying.survey(|offered| drop(publish.send_replace(offered))).await });
    let (give_up, gave_up) = oneshot::channel();
    if args.register {
        let cluster = Cluster::find_without_retries(&target).await?;
        let (endpoint, ca_bundle) = (frontend.endpoint.clone(), frontend.ca_bundle.clone());
        let own_namespace = args.frontend.namespace();
        let unavailable_time = Duration::from_secs(args.unavailable_seconds.into());
        let registrar =
            BridgeRegistrar { cluster, endpoint, own_namespace, versions, ca_bundle, unavailable_time };
        frontend.spawn(async move { _ = give_up.send(registrar.run(move || health.set_started()).await) });
    } else {
        frontend.spawn(async move { versions.changed().await.map_or((), |()| health.set_started()) });
    }

    tokio::select! {
        result = frontend.serve(bridge.router()) => result,
        Ok(Err(unavailable)) = gave_up => {
            Err(unavailable).context("removed the bridge's APIServices, which kept namespaces from being deleted")
        }
    }
}

fn converter(config: &Config) -> Result<Converter> {
    let built_in = PolicySpec::new(POLICY, &format!("{}{POLICY}", PolicySpec::BUILTIN_PREFIX));
    let configured =
        config.policies.iter().find(|spec| spec.name == POLICY || spec.module == built_in.module);
    let spec = configured.unwrap_or(&built_in);
    let load = || {
        let module = Loader::new()?.module(&Source::parse(&spec.module, config.folder()))?;
        anyhow::Ok(Converter::new(spec, &module)?)
    };
    load().with_context(|| format!("the policy {}", spec.name.escape_debug()))
}

impl Kinds {
    fn families(self) -> &'static [Family] {
        use Family::{Autoscalers, CronJobs, DisruptionBudgets, Workloads};
        match self {
            Self::Workloads => &[Workloads],
            Self::CronJobs => &[CronJobs],
            Self::PodDisruptionBudgets => &[DisruptionBudgets],
            Self::HorizontalPodAutoscalers => &[Autoscalers],
            Self::All => &[Workloads, CronJobs, DisruptionBudgets, Autoscalers],
        }
    }
}
