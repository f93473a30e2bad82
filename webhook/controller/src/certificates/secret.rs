//! Certificates in `--cert-secret`. A replica serves only what is stored, so all of them agree.

use anyhow::{Context, Result, bail};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use time::OffsetDateTime;
use tokio::sync::watch;
use tokio::task::JoinSet;
use wasmgate_certs::{Bundle, Plan};
use wasmgate_cluster::{Cluster, Error, NAME, Update, reflect};
use wasmgate_core::GroupVersionKind;

use super::{ENTRIES, entries, from_entries};

/// A replica that loses a race takes the winner's work, so a second attempt is nearly always the last.
const ATTEMPTS: usize = 5;

pub struct SharedSecret {
    pub name: String,
    cluster: Cluster,
    api: Api<Secret>,
    pub changes: watch::Receiver<()>,
    _watch: JoinSet<()>,
}

impl SharedSecret {
    pub fn watch(cluster: Cluster, namespace: &str, name: &str) -> Self {
        let (notify, changes) = watch::channel(());
        let kind = GroupVersionKind::new("v1", "Secret");
        let (untyped, only_name) = (cluster.api(&kind, Some(namespace)), name.to_owned());
        let report = move |update| _ = notify.send_if_modified(|()| !matches!(update, Update::Failed(_)));
        let mut watch = JoinSet::new();
        watch.spawn(async move { reflect(untyped, &kind, Some(&only_name), drop, report).await });
        Self {
            name: name.to_owned(),
            api: Api::namespaced(cluster.client(), namespace),
            cluster,
            changes,
            _watch: watch,
        }
    }

    pub async fn renew(&self, plan: &Plan, serving: &Bundle) -> Result<Bundle> {
        for _ in 0..ATTEMPTS {
            let secret = self.cluster.send(self.api.get_opt(&self.name)).await?;
            let text = |key| {
                Some(String::from_utf8_lossy(&secret.as_ref()?.data.as_ref()?.get(key)?.0).into_owned())
            };
            let stored = from_entries(ENTRIES.map(|key| text(key).unwrap_or_default()));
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
            if wanted == stored || self.write(secret, &wanted).await.context("cannot write it")? {
                return Ok(wanted);
            }
        }
        bail!("another writer keeps changing it")
    }

    /// It keeps the Secret's other entries. Returns false if someone else has written since the read.
    async fn write(&self, read: Option<Secret>, bundle: &Bundle) -> Result<bool, Error> {
        let exists = read.is_some();
        let mut secret = read.unwrap_or_else(|| {
            let labels = Some([("app.kubernetes.io/name".to_owned(), NAME.to_owned())].into());
            let metadata = ObjectMeta { name: Some(self.name.clone()), labels, ..ObjectMeta::default() };
            Secret { metadata, type_: Some("kubernetes.io/tls".to_owned()), ..Secret::default() }
        });
        let data = entries(bundle).map(|(key, text)| (key.to_owned(), ByteString(text.into())));
        secret.data.get_or_insert_default().extend(data);
        let options = PostParams { field_manager: Some(NAME.to_owned()), ..PostParams::default() };
        let written = match exists {
            true => self.cluster.send(self.api.replace(&self.name, &options, &secret)).await,
            false => self.cluster.send(self.api.create(&options, &secret)).await,
        };
        written.map(|_| true).or_else(|error| if error.has_code(409) { Ok(false) } else { Err(error) })
    }
}
