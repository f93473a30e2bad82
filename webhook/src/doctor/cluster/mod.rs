//! `doctor` for a cluster. Each check reports for itself what it could not read.

mod api_services;
mod config_maps;
mod installation;
mod pods;
mod validity;
mod webhooks;

use serde_json::Value;
use wasmgate_cluster::{Collection, Error, Query, Store, Target};
use wasmgate_core::kinds::Resource;
use wasmgate_core::{Kind, KubeVersion, ObjectName};

use super::builtins::Builtins;
use super::finding::Finding;
use super::shell::Commands;

/// What every check works with.
struct Visit {
    store: Store,
    version: KubeVersion,
    /// From `--namespace`.
    namespace: Option<String>,
    commands: Commands,
    builtins: Builtins,
}

pub async fn examine(target: &Target, namespace: Option<String>, builtins: Builtins) -> Vec<Finding> {
    let connect = async {
        let store = Store::find(target).await?;
        Ok::<_, Error>((store.cluster.version().await?, store))
    };
    let visit = match connect.await {
        Ok((version, store)) => {
            Visit { store, version, namespace, commands: Commands::new(target), builtins }
        }
        Err(error) => return vec![Finding::not_checked("the cluster", error)],
    };
    let admission = async {
        let api_services = visit.list("apiregistration.k8s.io/v1", "APIService", Query::default()).await;
        let configurations = webhooks::configurations(&visit).await;
        let mut findings = webhooks::check(&visit, &configurations, &api_services).await;
        findings.extend(api_services::check(&visit, &api_services));
        findings.extend(installation::check(&visit, &configurations, &findings).await);
        findings
    };
    let workloads = async {
        let mut findings = config_maps::check(&visit).await;
        findings.extend(pods::check(&visit, &findings).await);
        findings
    };
    let (admission, workloads) = tokio::join!(admission, workloads);
    [admission, workloads].concat()
}

impl Visit {
    async fn list(&self, api_version: &str, kind: &str, query: Query<'_>) -> Result<Vec<Value>, Error> {
        let (kind, mut objects) = (Kind::new(api_version, kind), Vec::new());
        let resource = Resource::guess(kind.group_and_version().0, &kind.kind);
        let collection = Collection { kind, resource, has_status: false };
        self.store.each(&collection, query, |object| objects.push(object)).await.map(|()| objects)
    }

    /// One object of the core group.
    async fn get(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>, Error> {
        self.store.object(&Collection::core(kind, true), &ObjectName::new(namespace, name)).await
    }

    /// Goes through a core kind, and returns `what` as not checked where that fails. `kube-system`
    /// serves every namespace, so it is always in.
    async fn walk(&self, kind: &str, what: &str, mut take: impl FnMut(Value)) -> Vec<Finding> {
        let mut namespaces = vec![self.namespace.as_deref(), self.namespace.as_ref().map(|_| "kube-system")];
        namespaces.dedup();
        let (collection, mut gaps) = (Collection::core(kind, true), Vec::new());
        for namespace in namespaces {
            let mut pages = self.store.list(&collection, Query { namespace, ..Query::default() });
            while let Some(object) = pages.next().await {
                object.map_or_else(|error| gaps.push(Finding::not_checked(what, error)), &mut take);
            }
        }
        gaps
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// One of `status.conditions`, or null.
fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

/// `a, b, c and 4 more`
fn some_of(names: &[String], most: usize) -> String {
    match names.split_at(names.len().min(most)) {
        (shown, []) => shown.join(", "),
        (shown, rest) => format!("{} and {} more", shown.join(", "), rest.len()),
    }
}
