//! Where the serving certificate comes from, and keeping it fresh.

mod flags;
mod folder;
mod secret;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use time::OffsetDateTime;
use tokio::sync::watch;
use wasmgate_certs::{Bundle, Plan};
use wasmgate_cluster::{Cluster, SharedSecret, Target};
use wasmgate_server::{Metrics, Tls};

use super::stamp::Stamp;
pub use flags::Args;

/// The files of a folder and the keys of a Secret, in the order of writing. The CA's key has a name
/// that nobody else's would have, so that a supplied certificate is never overwritten.
const ENTRIES: [&str; 4] = ["wasmgate-ca.key", "ca.crt", "tls.key", "tls.crt"];
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

pub struct Certificates {
    store: Store,
    plan: Plan,
    serving: Bundle,
    tls: Arc<Tls>,
    metrics: Option<Arc<Metrics>>,
    ca_bundle: watch::Sender<String>,
    certified: watch::Sender<bool>,
}

enum Store {
    Memory,
    Folder(PathBuf, Stamp),
    Secret(SharedSecret),
}

impl Certificates {
    /// A bad folder fails here. A Secret is first read by `follow`, since the API server may be away.
    pub async fn open(
        args: &Args,
        target: &Target,
        namespace: &str,
        names: Vec<String>,
        tls: Arc<Tls>,
        metrics: Option<Arc<Metrics>>,
    ) -> Result<Self> {
        let store = match (&args.cert_dir, &args.cert_secret) {
            (Some(folder), _) => {
                Store::Folder(folder.clone(), Stamp::of(ENTRIES.map(|name| folder.join(name))))
            }
            (None, Some(name)) => Store::Secret(SharedSecret::watch(
                Cluster::find(target).await.context("--cert-secret")?,
                namespace,
                name,
            )),
            (None, None) => Store::Memory,
        };
        let mut certificates = Self {
            store,
            plan: Plan { names, ca_lifetime: args.ca_lifetime, lifetime: args.cert_lifetime },
            serving: Bundle::default(),
            tls,
            metrics,
            ca_bundle: watch::Sender::default(),
            certified: watch::Sender::default(),
        };
        if args.cert_secret.is_none() {
            certificates.refresh().await?;
        }
        Ok(certificates)
    }

    pub fn ca_bundle(&self) -> watch::Receiver<String> {
        self.ca_bundle.subscribe()
    }

    /// True from the first certificate on.
    pub fn certified(&self) -> watch::Receiver<bool> {
        self.certified.subscribe()
    }

    pub async fn follow(mut self) {
        let mut last_failure = None;
        loop {
            let failure = self.refresh().await.err().map(|error| format!("{error:#}"));
            let interval = match &failure {
                None => self.serving.check_interval(),
                Some(_) if failure == last_failure => RETRY_INTERVAL,
                Some(cause) => {
                    let certified = *self.certified.borrow();
                    let outcome =
                        if certified { "kept the last good certificate" } else { "no certificate yet" };
                    tracing::error!("{outcome}: {cause}");
                    RETRY_INTERVAL.min(self.serving.check_interval())
                }
            };
            last_failure = failure;
            let _ = tokio::time::timeout(interval, self.store.changed()).await;
        }
    }

    async fn refresh(&mut self) -> Result<()> {
        let (bundle, origin) = match &self.store {
            Store::Memory => {
                let renewed = self.serving.renewed(&self.plan, OffsetDateTime::now_utc())?;
                return renewed.map_or(Ok(()), |bundle| self.serve(bundle));
            }
            Store::Folder(folder, _) => {
                let starting = !*self.certified.borrow();
                (folder::renew(folder, &self.plan, starting), format!("--cert-dir {}", folder.display()))
            }
            Store::Secret(shared) => (
                secret::renew(shared, &self.plan, &self.serving).await,
                format!("--cert-secret {}", shared.name()),
            ),
        };
        bundle.and_then(|bundle| self.serve(bundle)).context(origin)
    }

    fn serve(&mut self, bundle: Bundle) -> Result<()> {
        ensure!(
            !bundle.certificate.is_empty() && !bundle.key.is_empty(),
            "it must hold both tls.crt and tls.key, or be empty at the start"
        );
        if bundle == self.serving {
            return Ok(());
        }
        ensure!(bundle.has_readable_cas(), "ca.crt must hold PEM certificates and nothing else");
        let expiry = self.tls.set_certificate(bundle.certificate.as_bytes(), bundle.key.as_bytes());
        let expiry = expiry.context("tls.crt and tls.key")?;
        if let Some(metrics) = &self.metrics {
            metrics.certificate_expiry.set(expiry);
        }
        let expiry =
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(expiry.unsigned_abs()));
        tracing::info!("serving a certificate that expires at {expiry}");
        self.ca_bundle.send_replace(bundle.ca_certificates.clone());
        self.certified.send_replace(true);
        self.serving = bundle;
        Ok(())
    }
}

impl Store {
    async fn changed(&mut self) {
        match self {
            Self::Memory => std::future::pending().await,
            Self::Folder(_, stamp) => stamp.changed().await,
            Self::Secret(shared) => shared.changed().await,
        }
    }
}

fn from_entries([ca_keys, ca_certificates, key, certificate]: [String; 4]) -> Bundle {
    Bundle { ca_certificates, ca_keys, certificate, key }
}

fn entries(bundle: &Bundle) -> [(&str, &str); 4] {
    let texts = [&bundle.ca_keys, &bundle.ca_certificates, &bundle.key, &bundle.certificate];
    std::array::from_fn(|index| (ENTRIES[index], texts[index].as_str()))
}
