//! A Secret that several replicas read and write. Of two writes to one revision, only the first lands.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use wasmgate_core::Kind;

use crate::mirror::{Update, mirror};
use crate::{Cluster, Error, NAME};

pub struct SharedSecret {
    cluster: Cluster,
    collection: String,
    name: String,
    changes: watch::Receiver<()>,
    _watch: JoinSet<()>,
}

/// The Secret as it was read, or its absence.
pub struct Revision(Option<Value>);

impl SharedSecret {
    pub fn watch(cluster: Cluster, namespace: &str, name: &str) -> Self {
        let (notify, changes) = watch::channel(());
        let kind = Kind::new("v1", "Secret");
        let (api, only_name) = (cluster.api(&kind, Some(namespace)), name.to_owned());
        let report = move |update| {
            if !matches!(update, Update::Failed(_)) {
                notify.send_replace(());
            }
        };
        let mut watch = JoinSet::new();
        watch.spawn(async move { mirror(api, &kind, Some(&only_name), drop, report).await });
        let collection = format!("/api/v1/namespaces/{namespace}/secrets");
        Self { cluster, collection, name: name.to_owned(), changes, _watch: watch }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn changed(&mut self) {
        if self.changes.changed().await.is_err() {
            std::future::pending().await
        }
    }

    pub async fn read(&self) -> Result<Revision, Error> {
        self.cluster.get(&self.path()).await.map(Revision)
    }

    /// Sets these entries and keeps the others. False if someone else has written since `read`.
    pub async fn write<'a>(
        &self,
        read: Revision,
        entries: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<bool, Error> {
        let exists = read.0.is_some();
        let mut secret = read.0.unwrap_or_else(|| {
            let metadata = json!({"name": self.name, "labels": {"app.kubernetes.io/name": NAME}});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/tls"})
        });
        for (key, text) in entries {
            secret["data"][key] = json!(STANDARD.encode(text));
        }
        let written = match exists {
            true => self.cluster.replace(&self.path(), &secret).await,
            false => self.cluster.create(&self.collection, &secret).await,
        };
        written.map(|_| true).or_else(|error| if error.has_code(409) { Ok(false) } else { Err(error) })
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, self.name)
    }
}

impl Revision {
    /// Empty when there is no such entry.
    pub fn text(&self, key: &str) -> String {
        let encoded = self.0.as_ref().and_then(|secret| secret["data"][key].as_str()).unwrap_or_default();
        String::from_utf8_lossy(&STANDARD.decode(encoded).unwrap_or_default()).into_owned()
    }
}
