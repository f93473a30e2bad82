//! The work of `preview`: runs the current and the proposed policies over the same objects, and keeps what differs.

mod comparison;
mod exceptions;
mod report;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wasmgate_cluster::{Cluster, Target};
use wasmgate_core::kinds::Resource;
use wasmgate_core::{Chain, GroupVersionKind, Inventory, RequestBuilder, defaults};
use wasmgate_loader::{Config, Loader, title};

pub use comparison::Comparison;

pub struct Preview<'a> {
    pub current: &'a Config,
    pub proposed: &'a Config,
    /// Only this namespace. For files it is that of the objects which name none.
    pub namespace: Option<&'a str>,
}

impl Preview<'_> {
    pub fn over_files(&self, objects: &[Value]) -> Result<Comparison> {
        let default_namespace = self.namespace.unwrap_or("default");
        let context = [self.current, self.proposed].map(|config| &config.policy_files.objects);
        let ([current, proposed], mut comparison) =
            (self.chains(Inventory::of_files())?, Comparison::default());
        for object in context.into_iter().flatten().chain(objects) {
            current.add_manifest(object, default_namespace);
            proposed.add_manifest(object, default_namespace);
        }
        let crds: Vec<_> =
            objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition").collect();
        for written in objects {
            let kind = GroupVersionKind::of(written).context("an object has no apiVersion or no kind")?;
            let is_namespaced = Resource::guess(kind.group_and_version().0, &kind.kind).namespaced;
            let mut object = written.clone();
            defaults::add(&mut object, if is_namespaced { default_namespace } else { "" });
            crds.iter()
                .filter_map(|crd| defaults::schema_in(crd, &kind))
                .for_each(|it| defaults::add_from_schema(&mut object, it));
            let review =
                RequestBuilder::create(&object).build().with_context(|| title(written))?.of_a_manifest();
            comparison.add(&object, &current.admit(&review), &proposed.admit(&review));
        }
        Ok(comparison)
    }

    /// It blocks the calling thread.
    pub fn over_cluster(&self, target: &Target) -> Result<Comparison> {
        let chains = self.chains(Arc::default())?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let comparison = runtime.block_on(self.survey(target, &chains));
        runtime.shutdown_background();
        comparison
    }

    async fn survey(&self, target: &Target, chains @ [current, proposed]: &[Chain; 2]) -> Result<Comparison> {
        let cluster = Cluster::find_without_retries(target).await?;
        if let Some(name) = self.namespace {
            ensure!(!matches!(cluster.namespace(name).await, Ok(None)), "there is no namespace {name}");
        }
        let (discovery, mut comparison, mut gaps) =
            (cluster.discover_all().await?, Comparison::default(), BTreeSet::new());
        for chain in chains {
            let unread = cluster.take_inventory(chain, &discovery, self.namespace).await;
            gaps.extend(unread.iter().map(|gap| format!("{}: {}", gap.what, gap.error)));
        }
        let policies = [current.policies(), proposed.policies()].concat();
        let unread = cluster.survey(&discovery, &policies, self.namespace, |stored| {
            comparison.add(stored.object, &stored.verdict_of(current), &stored.verdict_of(proposed));
            ControlFlow::Continue(())
        });
        gaps.extend(unread.await.iter().map(|unread| format!("{}: {}", unread.what, unread.error)));
        comparison.not_checked.extend(gaps);
        Ok(comparison)
    }

    fn chains(&self, inventory: Arc<Inventory>) -> Result<[Chain; 2]> {
        let loader = Loader::new()?;
        let chain = |config: &Config| anyhow::Ok(config.chain(loader.policies(config)?, inventory.clone()));
        Ok([chain(self.current).context("the current policies")?, chain(self.proposed)?])
    }
}
