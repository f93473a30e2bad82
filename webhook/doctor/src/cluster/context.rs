//! What every check of a cluster works with.

use serde_json::Value;
use wasmgate_cluster::{Cluster, Error, Query, Target, api_resource};
use wasmgate_core::{KubeVersion, ObjectName};

use crate::commands::Commands;
use crate::{Builtins, Diagnosis};

pub struct Context {
    pub cluster: Cluster,
    pub version: KubeVersion,
    /// The one namespace that the user asked about.
    pub namespace: Option<String>,
    pub commands: Commands,
    pub builtins: Builtins,
}

impl Context {
    pub async fn connect(
        target: &Target,
        namespace: Option<String>,
        builtins: Builtins,
    ) -> Result<Self, Error> {
        let cluster = Cluster::find_without_retries(target).await?;
        let version = cluster.version().await?;
        Ok(Self { cluster, version, namespace, commands: Commands(target.clone()), builtins })
    }

    /// Holds all the objects in memory. For a kind that may have thousands, use [`Self::walk`].
    pub async fn list(&self, api_version: &str, kind: &str, query: Query<'_>) -> Result<Vec<Value>, Error> {
        let mut objects = Vec::new();
        self.cluster.each(&api_resource(api_version, kind), query, |object| objects.push(object)).await?;
        Ok(objects)
    }

    /// Reads one object of the core group.
    pub async fn get(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>, Error> {
        self.cluster.object(&api_resource("v1", kind), &ObjectName::new(namespace, name)).await
    }

    /// Passes each object of a core kind to `take`, and reports `what` as not checked if some cannot be read.
    /// It always includes `kube-system`, on which every namespace depends.
    pub async fn walk(&self, kind: &str, what: &str, mut take: impl FnMut(Value)) -> Vec<Diagnosis> {
        let mut namespaces = vec![self.namespace.as_deref(), self.namespace.as_ref().map(|_| "kube-system")];
        namespaces.dedup();
        let (resource, mut unread) = (api_resource("v1", kind), Vec::new());
        for namespace in namespaces {
            let mut pages = self.cluster.list(&resource, Query { namespace, ..Query::default() });
            while let Some(object) = pages.next().await {
                object.map_or_else(|error| unread.push(Diagnosis::not_checked(what, error)), &mut take);
            }
        }
        unread
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The entry of `status.conditions` with this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}
