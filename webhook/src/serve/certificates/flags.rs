use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use time::Duration;

/// Certificates count in whole seconds, so a shorter one would be due as soon as it is made.
const SHORTEST: Duration = Duration::seconds(3);
const LONGEST: Duration = Duration::days(36_525);

#[derive(clap::Args)]
#[group(id = "certificates")]
pub struct Args {
    /// A folder with tls.crt, tls.key and ca.crt, reloaded on change. An empty one gets certificates
    /// that renew themselves [default: certificates in memory]
    #[arg(long, value_name = "DIR")]
    pub(super) cert_dir: Option<PathBuf>,
    /// A Secret in --namespace through which replicas share certificates that renew themselves. One
    /// that holds someone else's certificate is served as it is
    #[arg(long, value_name = "NAME", conflicts_with = "cert_dir", value_parser = secret_name)]
    pub(super) cert_secret: Option<String>,
    /// How long a self-managed CA is valid, from 3s to 100y
    #[arg(long, value_name = "TIME", default_value = "10y", value_parser = lifetime)]
    pub(super) ca_lifetime: Duration,
    /// How long a self-managed serving certificate is valid; it never outlives its CA
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = lifetime)]
    pub(super) cert_lifetime: Duration,
}

fn lifetime(text: &str) -> Result<Duration> {
    let lifetime = humantime::parse_duration(text).context("expected a time such as 30s, 12h, 90d or 10y")?;
    let lifetime = Duration::seconds(lifetime.as_secs().try_into().unwrap_or(i64::MAX));
    ensure!((SHORTEST..=LONGEST).contains(&lifetime), "it must be from 3s to 100y");
    Ok(lifetime)
}

fn secret_name(text: &str) -> Result<String> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    ensure!(
        text.len() <= 253 && text.split('.').all(is_label),
        "a Secret's name has only lower-case letters, digits, '-' and '.'; its namespace goes in --namespace"
    );
    Ok(text.to_owned())
}
