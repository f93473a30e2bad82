//! Where the serving certificate comes from, and keeping it fresh.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use time::OffsetDateTime;
use tokio::sync::watch;
use wasmgate_certs::{Bundle, Plan};
use wasmgate_server::{Metrics, Tls};

use super::stamp::Stamp;

/// The CA's key has a name that nobody else's would have, so that supplied files are never overwritten.
const FILES: [&str; 4] = ["wasmgate-ca.key", "ca.crt", "tls.key", "tls.crt"];
const RENEWAL_INTERVAL: Duration = Duration::from_secs(60);

pub struct Certificates {
    folder: Option<PathBuf>,
    plan: Plan,
    serving: Bundle,
    tls: Arc<Tls>,
    metrics: Option<Arc<Metrics>>,
    ca_bundle: watch::Sender<String>,
}

impl Certificates {
    pub fn open(
        folder: Option<PathBuf>,
        names: Vec<String>,
        tls: Arc<Tls>,
        metrics: Option<Arc<Metrics>>,
    ) -> Result<Self> {
        let plan =
            Plan { names, ca_lifetime: time::Duration::days(3650), lifetime: time::Duration::days(90) };
        let mut certificates = Self {
            folder,
            plan,
            serving: Bundle::default(),
            tls,
            metrics,
            ca_bundle: watch::Sender::default(),
        };
        certificates.refresh()?;
        Ok(certificates)
    }

    pub fn ca_bundle(&self) -> watch::Receiver<String> {
        self.ca_bundle.subscribe()
    }

    pub async fn follow(mut self) {
        let mut files = Stamp::of(self.folder.iter().flat_map(|folder| FILES.map(|name| folder.join(name))));
        loop {
            if let Err(error) = self.refresh() {
                tracing::error!("kept the last good certificate: {error:#}");
            }
            let _ = tokio::time::timeout(RENEWAL_INTERVAL, files.changed()).await;
        }
    }

    fn refresh(&mut self) -> Result<()> {
        let now = OffsetDateTime::now_utc();
        let Some(folder) = self.folder.clone() else {
            return self.serving.renewed(&self.plan, now)?.map_or(Ok(()), |bundle| self.serve(bundle));
        };
        let bundle = renew_in_folder(&folder, &self.plan, now, self.serving == Bundle::default());
        bundle
            .and_then(|bundle| self.serve(bundle))
            .with_context(|| format!("--cert-dir {}", folder.display()))
    }

    fn serve(&mut self, bundle: Bundle) -> Result<()> {
        if bundle == self.serving {
            return Ok(());
        }
        let expiry = self.tls.set_certificate(bundle.certificate.as_bytes(), bundle.key.as_bytes());
        let expiry = expiry.context("tls.crt and tls.key")?;
        if let Some(metrics) = &self.metrics {
            metrics.certificate_expiry.set(expiry);
        }
        tracing::info!(
            "serving a certificate that expires on {}",
            OffsetDateTime::from_unix_timestamp(expiry)?.date()
        );
        self.ca_bundle.send_replace(bundle.ca_certificates.clone());
        self.serving = bundle;
        Ok(())
    }
}

/// Files that go missing while serving may be on their way back, so only a start fills an empty folder.
fn renew_in_folder(folder: &Path, plan: &Plan, now: OffsetDateTime, starting: bool) -> Result<Bundle> {
    let read = |name: &str| match std::fs::read(folder.join(name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        result => result.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).context(name.to_owned()),
    };
    let [ca_keys, ca_certificates, key, certificate] = FILES.map(read);
    let stored =
        Bundle { ca_keys: ca_keys?, ca_certificates: ca_certificates?, key: key?, certificate: certificate? };
    let unfinished = stored.certificate.is_empty() && !stored.ca_keys.is_empty();
    if !(stored.is_self_managed() || starting && (unfinished || stored == Bundle::default())) {
        if stored.certificate.is_empty() || stored.key.is_empty() {
            bail!("it must hold both tls.crt and tls.key, or be empty");
        }
        return Ok(stored);
    }
    let Some(renewed) = stored.renewed(plan, now)? else { return Ok(stored) };
    std::fs::create_dir_all(folder)?;
    let contents = [&renewed.ca_keys, &renewed.ca_certificates, &renewed.key, &renewed.certificate];
    for (name, text) in FILES.into_iter().zip(contents) {
        write(folder, name, text).with_context(|| format!("cannot write {name}"))?;
    }
    Ok(renewed)
}

fn write(folder: &Path, name: &str, text: &str) -> Result<()> {
    let mode =
        std::os::unix::fs::PermissionsExt::from_mode(if name.ends_with(".key") { 0o600 } else { 0o644 });
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    Ok(())
}
