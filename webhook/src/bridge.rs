//! `wasmgate bridge`. It is ready once it knows what to serve and, if asked, has registered that.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::sync::{oneshot, watch};
use wasmgate_bridge::{Body, BoxFuture, Bridge, Converter, Family, FrontProxy, Request, Response, Upstream};
use wasmgate_cluster::{BRIDGE_NAME, BridgeRegistrar, Cluster, Relay};
use wasmgate_core::PolicySpec;
use wasmgate_server::{Peer, Router, Tls};

use crate::frontend::{self, Frontend};
use wasmgate_loader::Config;
use wasmgate_loader::{Loader, Source};

const POLICY: &str = "legacy-apis";
const FRONT_PROXY: &str = "the ConfigMap kube-system/extension-apiserver-authentication";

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

struct ApiServer(Relay);

pub async fn run(args: Args) -> Result<()> {
    let converter = converter(&Config::read(args.config.as_deref())?)?;
    let families: Vec<_> = args.enable.iter().flat_map(|kinds| kinds.families()).copied().collect();
    let target = args.frontend.cluster.target();
    let cluster = Cluster::find(&target).await?;
    let bridge = Arc::new(Bridge::new(ApiServer(Relay::find(&target).await?), converter, &families));
    let mut frontend = Frontend::bind(&args.frontend, BRIDGE_NAME).await?;

    // Before the first handshake: a connection that was asked for no certificate would stay anonymous.
    let data = cluster.front_proxy().await.context(FRONT_PROXY)?;
    trust(&bridge, &frontend.tls, &data).context(FRONT_PROXY)?;
    let (trusting, tls) = (bridge.clone(), frontend.tls.clone());
    frontend.spawn(cluster.clone().follow_front_proxy(move |data| {
        if let Err(error) = trust(&trusting, &tls, &data) {
            trusting.trust(None);
            tracing::error!("refusing every request: {FRONT_PROXY}: {error:#}");
        }
    }));

    let (publish, mut versions) = watch::channel(Vec::new());
    let (surveying, health) = (bridge.clone(), frontend.health.clone());
    frontend.spawn(async move { surveying.survey(|offered| drop(publish.send_replace(offered))).await });
    let (give_up, gave_up) = oneshot::channel();
    if args.register {
        let (endpoint, ca_bundle) = (frontend.endpoint.clone(), frontend.ca_bundle.clone());
        let own_namespace = args.frontend.namespace();
        let unavailable_time = Duration::from_secs(args.unavailable_seconds.into());
        let registrar =
            BridgeRegistrar { cluster, endpoint, own_namespace, versions, ca_bundle, unavailable_time };
        frontend.spawn(async move { _ = give_up.send(registrar.run(move || health.set_started()).await) });
    } else {
        frontend.spawn(async move { versions.changed().await.map_or((), |()| health.set_started()) });
    }

    let answer = move |request: Request<Body>| async move {
        let peer = request.extensions().get::<Peer>().map(|peer| peer.common_name.clone());
        bridge.answer(peer.as_deref(), request).await
    };
    tokio::select! {
        result = frontend.serve(Router::new().fallback(answer)) => result,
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
    let module = Loader::new()?.module(&Source::parse(&spec.module, config.folder()));
    let converter = module.and_then(|module| Converter::new(spec, &module).map_err(|cause| anyhow!(cause)));
    converter.with_context(|| format!("the policy {}", spec.name.escape_debug()))
}

fn trust(bridge: &Bridge, tls: &Tls, data: &BTreeMap<String, String>) -> Result<()> {
    let front_proxy = FrontProxy::new(data).map_err(|cause| anyhow!(cause))?;
    tls.set_client_cas(front_proxy.ca.as_bytes()).context("requestheader-client-ca-file")?;
    bridge.trust(Some(front_proxy));
    Ok(())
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

impl Upstream for ApiServer {
    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Body>, String>> {
        Box::pin(async { Ok(self.0.send(request).await.map_err(|error| error.to_string())?.map(Body::new)) })
    }
}
