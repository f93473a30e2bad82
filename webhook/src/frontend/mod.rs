//! What any long-running command needs: a TLS port with a certificate, health, metrics and an orderly end.

mod certificates;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use wasmgate_cluster::Endpoint;
use wasmgate_controller::FileWatch;
use wasmgate_controller::certificates::Certificates;
use wasmgate_core::names::dns_label;
use wasmgate_server::{Health, Listener, Metrics, Router, Tls, Uri};

use crate::cluster_flags::ClusterFlags;

const DEFAULT_NAMESPACE: &str = "wasmgate-system";
const POD_NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

#[derive(clap::Args)]
#[group(id = "frontend")]
pub struct Args {
    /// The address of the TLS listener
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = socket_address)]
    listen: SocketAddr,
    #[command(flatten)]
    certificates: certificates::Args,
    /// Where the API server reaches this process [default: the listen address]
    #[arg(long, value_parser = https_url)]
    url: Option<Uri>,
    /// Be reached through port 443 of this Service in --namespace, instead of by URL
    #[arg(long, value_name = "NAME", conflicts_with = "url", value_parser = dns_label)]
    service: Option<String>,
    /// wasmgate's own namespace, in which no policy acts [default: with --service the pod's, else wasmgate-system]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// Serve Prometheus metrics over plain HTTP at this address
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    metrics_listen: Option<SocketAddr>,
    /// How long to keep answering after SIGTERM, while the API server learns that this replica is going
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    drain_seconds: u16,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

pub struct Frontend {
    pub endpoint: Endpoint,
    pub tls: Arc<Tls>,
    /// PEM, or empty when the certificate came without its CA.
    pub ca_bundle: watch::Receiver<String>,
    pub health: Arc<Health>,
    pub metrics: Option<Arc<Metrics>>,
    certified: watch::Receiver<bool>,
    listener: Listener,
    drain_time: Duration,
    background: JoinSet<()>,
}

impl Args {
    pub fn namespace(&self) -> String {
        let of_pod = || std::fs::read_to_string(POD_NAMESPACE_FILE).ok().map(|name| name.trim().to_owned());
        // Without a Service, the pod may be a CI job that has nothing to do with the guarded cluster.
        let of_service = || self.service.as_ref().and_then(|_| of_pod());
        self.namespace.clone().or_else(of_service).unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned())
    }

    fn endpoint(&self, bound: SocketAddr) -> Endpoint {
        match (&self.service, &self.url) {
            (Some(name), _) => {
                Endpoint::Service { namespace: self.namespace(), name: name.clone(), port: 443 }
            }
            (None, Some(url)) => Endpoint::Url(url.to_string().trim_end_matches('/').to_owned()),
            (None, None) if bound.ip().is_unspecified() => {
                Endpoint::Url(format!("https://127.0.0.1:{}", bound.port()))
            }
            (None, None) => Endpoint::Url(format!("https://{bound}")),
        }
    }

    fn certificate_names(&self, default_service: &str) -> Vec<String> {
        let service =
            format!("{}.{}.svc", self.service.as_deref().unwrap_or(default_service), self.namespace());
        let listen = Some(self.listen.ip())
            .filter(|address| !address.is_unspecified())
            .map(|address| address.to_string());
        let host = self.url.as_ref().and_then(Uri::host).map(|host| host.trim_matches(['[', ']']));
        let host = host.map(|host| {
            host.parse::<IpAddr>().map_or_else(|_| host.to_ascii_lowercase(), |address| address.to_string())
        });
        let mut names = ["localhost", "127.0.0.1", "::1", &service].map(str::to_owned).to_vec();
        names.extend(listen.into_iter().chain(host));
        names.sort();
        names.dedup();
        names
    }
}

impl Frontend {
    /// The certificate is valid for `default_service` too, unless `--service` names another.
    pub async fn bind(args: &Args, default_service: &str) -> Result<Self> {
        let listener = Listener::bind(args.listen).with_context(|| format!("--listen {}", args.listen))?;
        let (tls, health) = (Arc::<Tls>::default(), Arc::<Health>::default());
        let mut background = JoinSet::new();
        let mut metrics = None;
        if let Some(address) = args.metrics_listen {
            let listener = Listener::bind(address).with_context(|| format!("--metrics-listen {address}"))?;
            tracing::info!("metrics are at http://{}/metrics", listener.address());
            let routes = metrics.insert(Arc::<Metrics>::default()).clone().routes();
            background.spawn(listener.serve(routes, None, health.clone(), std::future::pending::<()>()));
        }
        let source = args.certificates.source(&args.cluster.target(), args.namespace()).await?;
        let plan = args.certificates.plan(args.certificate_names(default_service));
        let certificates = Certificates::open(source, plan, tls.clone(), metrics.clone()).await?;
        let ca_bundle = certificates.ca_bundle();
        let certified = certificates.certified();
        background.spawn(certificates.follow());
        let (endpoint, drain_time) =
            (args.endpoint(listener.address()), Duration::from_secs(args.drain_seconds.into()));
        Ok(Self { endpoint, tls, ca_bundle, health, metrics, certified, listener, drain_time, background })
    }

    /// The host's name and the port, which in a pod is the same after a restart.
    pub fn replica_name(&self) -> String {
        let system = rustix::system::uname();
        let host = system.nodename().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        // The end of a pod's name is what tells it from the others.
        let host = host[host.len().saturating_sub(57)..].trim_start_matches('-');
        format!("{host}-{}", self.listener.address().port()).trim_start_matches('-').to_owned()
    }

    /// Runs a task for as long as requests are served. It starts once there is a certificate, so that
    /// nothing registers without its CA.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let mut certified = self.certified.clone();
        self.background.spawn(async move {
            if certified.wait_for(|certified| *certified).await.is_ok() {
                task.await;
            }
        });
    }

    pub fn trust_clients_from(&mut self, file: &Path) -> Result<()> {
        let (tls, file) = (self.tls.clone(), file.to_owned());
        let mut watch = FileWatch::new([file.clone()]);
        let load = move || anyhow::Ok(tls.set_client_cas(&std::fs::read(&file)?)?);
        load()?;
        self.spawn(async move {
            loop {
                watch.changed().await;
                load().unwrap_or_else(|error| tracing::error!("kept the last good client CAs: {error:#}"));
            }
        });
        Ok(())
    }

    /// Returns after SIGTERM or SIGINT, once the requests under way are answered.
    pub async fn serve(mut self, routes: Router) -> Result<()> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let health = self.health.clone();
        let stop = async move {
            let drain_time = tokio::select! {
                _ = terminate.recv() => self.drain_time,
                _ = interrupt.recv() => Duration::ZERO,
            };
            health.set_draining();
            tracing::info!("shutting down in {} s", drain_time.as_secs());
            tokio::select! {
                () = tokio::time::sleep(drain_time) => {}
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        tracing::info!("listening on https://{}", self.listener.address());
        let routes = routes.merge(self.health.clone().routes());
        // On a worker, so that a connection's task starts on the thread that accepted it.
        tokio::spawn(self.listener.serve(routes, Some(self.tls), self.health, stop)).await?;
        self.background.shutdown().await;
        Ok(())
    }
}

fn socket_address(text: &str) -> Result<SocketAddr> {
    if let Some(Ok(port)) = text.strip_prefix(':').map(str::parse) {
        return Ok((Ipv4Addr::UNSPECIFIED, port).into());
    }
    let addresses = text.to_socket_addrs().context("expected HOST:PORT, such as 0.0.0.0:8443")?;
    addresses.min().context("the host has no address")
}

fn https_url(text: &str) -> Result<Uri> {
    let url: Uri = text.parse()?;
    ensure!(url.scheme_str() == Some("https"), "the API server calls only https:// URLs");
    if url.query().is_some() || url.path() != "/" {
        bail!("give only the host and port, such as https://wasmgate.example:8443");
    }
    Ok(url)
}
