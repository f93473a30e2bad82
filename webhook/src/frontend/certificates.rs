//! The flags that say where the serving certificate comes from.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use time::Duration;
use wasmgate_certs::Plan;
use wasmgate_cluster::{Cluster, Target};
use wasmgate_controller::certificates::Source;
use wasmgate_core::names::dns_subdomain;

/// Certificates count in whole seconds, so a shorter one would be due as soon as it is made.
const SHORTEST: Duration = Duration::seconds(3);
const LONGEST: Duration = Duration::days(36_525);

#[derive(clap::Args)]
#[group(id = "certificates")]
pub struct Args {
    /// A folder with tls.crt, tls.key and ca.crt, reloaded on change. An empty one gets certificates
    /// that renew themselves [default: certificates in memory]
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// A Secret in --namespace through which replicas share certificates that renew themselves. One
    /// that holds someone else's certificate is served as it is
    #[arg(long, value_name = "NAME", conflicts_with = "cert_dir", value_parser = secret_name)]
    cert_secret: Option<String>,
    /// How long a self-managed CA is valid, from 3s to 100y
    #[arg(long, value_name = "DURATION", default_value = "10y", value_parser = lifetime)]
    ca_lifetime: Duration,
    /// How long a self-managed serving certificate is valid; it never outlives its CA
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = lifetime)]
    cert_lifetime: Duration,
}

fn secret_name(text: &str) -> Result<String, String> {
    dns_subdomain(text).map_err(|error| format!("{error}; its namespace goes in --namespace"))
}

impl Args {
    pub async fn source(&self, target: &Target, namespace: String) -> Result<Source> {
        Ok(match (self.cert_dir.clone(), self.cert_secret.clone()) {
            (Some(folder), _) => Source::Folder(folder),
            (None, Some(name)) => Source::Secret {
                cluster: Cluster::find(target).await.context("--cert-secret")?,
                namespace,
                name,
            },
            (None, None) => Source::Memory,
        })
    }

    pub fn plan(&self, names: Vec<String>) -> Plan {
        Plan { names, ca_lifetime: self.ca_lifetime, lifetime: self.cert_lifetime }
    }
}

fn lifetime(text: &str) -> Result<Duration> {
    let lifetime = humantime::parse_duration(text).context("expected a time such as 30s, 12h, 90d or 10y")?;
    let lifetime = Duration::seconds(lifetime.as_secs().try_into().unwrap_or(i64::MAX));
    ensure!((SHORTEST..=LONGEST).contains(&lifetime), "it must be from 3s to 100y");
    Ok(lifetime)
}
