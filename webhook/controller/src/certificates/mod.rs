//! Where the serving certificate comes from, and keeping it fresh.

mod folder;
mod secret;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use time::OffsetDateTime;
use tokio::sync::watch;
use wasmgate_certs::{Bundle, Plan};
use wasmgate_cluster::Cluster;
use wasmgate_server::{Metrics, Tls};

use crate::FileWatch;
use secret::SharedSecret;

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

/// Where certificates are kept.
pub enum Source {
    Memory,
    Folder(PathBuf),
    Secret { cluster: Cluster, namespace: String, name: String },
}

#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Store {
    Memory,
    Folder(PathBuf, FileWatch),
    Secret(SharedSecret),
}

impl Certificates {
    /// A bad folder fails here. A Secret is first read by `follow`, since the API server may be away.
    pub async fn open(
        source: Source,
        plan: Plan,
        tls: Arc<Tls>,
        metrics: Option<Arc<Metrics>>,
    ) -> Result<Self> {
        let store = match source {
            Source::Memory => Store::Memory,
            Source::Folder(folder) => {
                Store::Folder(folder.clone(), FileWatch::new(ENTRIES.map(|name| folder.join(name))))
            }
            Source::Secret { cluster, namespace, name } => {
                Store::Secret(SharedSecret::watch(cluster, &namespace, &name))
            }
        };
        let mut certificates = Self {
            store,
            plan,
            serving: Bundle::default(),
            tls,
            metrics,
            ca_bundle: watch::Sender::default(),
            certified: watch::Sender::default(),
        };
        if !matches!(certificates.store, Store::Secret(_)) {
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
            Store::Secret(shared) => {
                (shared.renew(&self.plan, &self.serving).await, format!("--cert-secret {}", shared.name))
            }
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
            Self::Folder(_, files) => files.changed().await,
            Self::Secret(shared) => _ = shared.changes.changed().await,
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
