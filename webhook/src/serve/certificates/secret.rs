//! Certificates in `--cert-secret`. A replica serves only what is stored, so all of them agree.

use anyhow::{Context, Result, bail};
use time::OffsetDateTime;
use wasmgate_certs::{Bundle, Plan};
use wasmgate_cluster::SharedSecret;

use super::{ENTRIES, entries, from_entries};

/// A replica that loses a race takes the winner's work, so a second attempt is nearly always the last.
const ATTEMPTS: usize = 5;

pub async fn renew(secret: &SharedSecret, plan: &Plan, serving: &Bundle) -> Result<Bundle> {
    for _ in 0..ATTEMPTS {
        let revision = secret.read().await?;
        let stored = from_entries(ENTRIES.map(|key| revision.text(key)));
        let is_empty = stored == Bundle::default();
        // Deleting a Secret is a way to make its owner issue again.
        let is_supplied = match is_empty {
            true => *serving != stored && !serving.is_self_managed(),
            false => !stored.is_self_managed() && !stored.is_vacant(),
        };
        if is_supplied {
            return Ok(stored);
        }
        // An emptied Secret gets back the CA that the API server already trusts.
        let current = if is_empty { serving } else { &stored };
        let wanted = current.renewed(plan, OffsetDateTime::now_utc())?.unwrap_or_else(|| current.clone());
        if wanted == stored || secret.write(revision, entries(&wanted)).await.context("cannot write it")? {
            return Ok(wanted);
        }
    }
    bail!("another writer keeps changing it")
}
