//! Asks a cluster for its facts, and for each schema when it is first needed.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use tokio::runtime::Runtime;
use wasmgate_cluster::{Cluster, Discovery, Error, Gap, Target};
use wasmgate_core::kinds::{Resource, built_in_kind};
use wasmgate_core::{Chain, GroupVersionKind, KubeVersion, ObjectName, Policy, Verdict};
use wasmgate_schema::{Catalog, Lookup, Unserved};

use crate::known::Known;
use crate::survey::Outline;

/// Its document is small, and describes the `metadata` that CRDs leave out.
const FOR_METADATA: &str = "coordination.k8s.io/v1";

pub struct Live {
    pub version: KubeVersion,
    cluster: Cluster,
    discovery: Discovery,
    gaps: Vec<Gap>,
    /// Why the stored version of an object, by its kind and name, is not known.
    unread: HashMap<(String, String), Error>,
    /// Whether each kind is served.
    kinds: HashMap<GroupVersionKind, Result<bool, Error>>,
    /// The v3 documents asked for, by apiVersion.
    documents: HashMap<String, Result<(), Error>>,
    v2: Option<Result<(), Error>>,
    runtime: Runtime,
}

impl Live {
    pub fn connect(target: &Target) -> Result<Self, Box<dyn std::error::Error>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let cluster = runtime.block_on(Cluster::find_without_retries(target))?;
        let version = runtime.block_on(cluster.version())?;
        let discovery = runtime.block_on(cluster.discover_all())?;
        let (kinds, documents, unread) = Default::default();
        Ok(Self {
            version,
            cluster,
            discovery,
            gaps: Vec::new(),
            unread,
            kinds,
            documents,
            v2: None,
            runtime,
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.cluster.default_namespace()
    }

    pub fn take_inventory(&mut self, chain: &Chain, objects: &[Outline], default_namespace: &str) {
        let stated = objects.iter().map(|object| object.name.namespace.as_str());
        let namespaces: BTreeSet<_> =
            stated.map(|it| if it.is_empty() { default_namespace } else { it }).collect();
        let within = namespaces.first().filter(|_| namespaces.len() == 1).copied();
        self.gaps = self.runtime.block_on(self.cluster.take_inventory(chain, &self.discovery, within));
    }

    pub fn learn_kind(&self, kind: &GroupVersionKind, known: &mut Known) {
        let Ok(Some(served)) = self.discovery.resolve(kind) else { return };
        known.resources.insert(
            kind.clone(),
            Resource { plural: served.plural.clone(), namespaced: served.is_namespaced() },
        );
        if built_in_kind(&served.group, &served.plural).is_none() {
            known.add_schema(kind, &self.runtime.block_on(self.cluster.crd(served)).ok().flatten());
        }
    }

    pub fn stored(&mut self, kind: &GroupVersionKind, name: ObjectName) -> Option<Value> {
        let served = self.discovery.resolve(kind).ok().flatten().filter(|_| !name.name.is_empty())?;
        let read = self.runtime.block_on(self.cluster.object(served, &name));
        read.map_err(|error| self.unread.insert((kind.kind.clone(), name.name), error)).ok()?
    }

    pub fn gaps(&self, chain: &Chain, verdict: &Verdict) -> Vec<String> {
        let known = chain.stated_facts().or(&chain.inventory().observed_facts());
        let needs = |policy: &Policy, gap: &Gap| {
            let Some(run) = verdict.runs.iter().find(|run| run.policy == policy.name) else { return false };
            match &gap.kind {
                None => policy.facts.iter().any(|fact| known.lacks(*fact)),
                // A selector fails for want of its Namespace's labels.
                Some(kind) => {
                    policy.looks_up(kind)
                        || (*kind == GroupVersionKind::namespace() && run.outcome.is_failure())
                }
            }
        };
        let object = verdict.review().object();
        let text = |key| {
            object
                .and_then(|it| it.str_at(&[key]).or(it.str_at(&["metadata", key])))
                .unwrap_or_default()
                .into_owned()
        };
        let pairs = chain.policies().iter().flat_map(|policy| self.gaps.iter().map(move |gap| (policy, gap)));
        pairs
            .filter(|(policy, gap)| needs(policy, gap))
            .map(|(policy, gap)| format!("{} needs {}: {}", policy.name, gap.what, gap.error))
            .chain(
                self.unread
                    .get(&(text("kind"), text("name")))
                    .map(|error| format!("cannot tell whether it exists: {error}")),
            )
            .collect()
    }

    pub fn find<'c>(
        &mut self,
        kind: &GroupVersionKind,
        catalog: &'c mut Catalog,
    ) -> Result<Lookup<'c>, String> {
        if !self.kinds.contains_key(kind) {
            let is_served = self.learn(kind, catalog);
            self.kinds.insert(kind.clone(), is_served);
        }
        match &self.kinds[kind] {
            Err(error) => Err(format!("cannot read the schema of {kind}: {error}")),
            Ok(true) => match catalog.find(&kind.api_version, &kind.kind) {
                Lookup::Unserved(_) if !catalog.has_crd(&kind.api_version, &kind.kind) => {
                    Ok(Lookup::NotCovered)
                }
                found => Ok(found),
            },
            Ok(false) => {
                let stored = self.discovery.stored().into_iter().flatten();
                let stored = stored.map(|it| (it.api_version.clone(), it.kind.clone()));
                let served: Vec<_> = stored.chain(catalog.served()).collect();
                Ok(Lookup::Unserved(Unserved::among(&kind.api_version, &kind.kind, &served)))
            }
        }
    }

    /// Adds the kind's schema to the catalog, and returns whether it is served.
    fn learn(&mut self, kind: &GroupVersionKind, catalog: &mut Catalog) -> Result<bool, Error> {
        if !catalog.has_crd(&kind.api_version, &kind.kind) {
            let stored = self.discovery.resolve(kind)?;
            if !self.discovery.serves(kind) {
                return Ok(false);
            }
            // A CRD is exact where its published schema is not, but not everyone may read it.
            let crd = stored.and_then(|resource| self.runtime.block_on(self.cluster.crd(resource)).ok()?);
            if catalog.add_crds(&crd) == 0 {
                return self.read_document(&kind.api_version, catalog).map(|()| true);
            }
        }
        self.read_document(FOR_METADATA, catalog).map(|()| true)
    }

    fn read_document(&mut self, api_version: &str, catalog: &mut Catalog) -> Result<(), Error> {
        let mut add = |document: Option<Value>| _ = document.map(|document| catalog.add_openapi(document));
        let read = self.documents.entry(api_version.to_owned()).or_insert_with(|| {
            match self.runtime.block_on(self.cluster.openapi_v3(api_version))? {
                None => self
                    .v2
                    .get_or_insert_with(|| self.runtime.block_on(self.cluster.openapi_v2()).map(add))
                    .clone(),
                document => {
                    add(document);
                    Ok(())
                }
            }
        });
        read.clone()
    }
}
