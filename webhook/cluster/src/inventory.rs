//! Reads, once, what the webhook keeps by watching: WasmPolicies, facts and the kinds for lookups.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use wasmgate_core::{Chain, Fact, GroupVersionKind, Inventory, Lookup, ObjectName};

use crate::observer::{Need, dns_address, needs, node_facts};
use crate::{
    Cluster, Discovery, Error, PolicyResource, Query, WasmPolicy, WasmPolicyException, api_resource,
};

/// Something that a chain needs and that could not be read.
pub struct Gap {
    pub what: String,
    /// Absent for a fact.
    pub kind: Option<GroupVersionKind>,
    pub error: Error,
}

impl Cluster {
    pub async fn policies(&self, discovery: &Discovery) -> Result<Vec<PolicyResource>, Error> {
        let (mut stored, mut policies) = (Vec::new(), Vec::new());
        self.each_of_kind(discovery, &WasmPolicy::gvk(), |policy| stored.push(policy)).await?;
        for policy in stored {
            policies.push(PolicyResource::read(self, policy).await);
        }
        Ok(policies)
    }

    pub async fn exceptions(&self, discovery: &Discovery) -> Result<Vec<Value>, Error> {
        let mut stored = Vec::new();
        self.each_of_kind(discovery, &WasmPolicyException::gvk(), |exception| stored.push(exception)).await?;
        Ok(stored)
    }

    /// Fills the chain's inventory, for objects in one namespace or in all.
    pub async fn take_inventory(
        &self,
        chain: &Chain,
        discovery: &Discovery,
        within: Option<&str>,
    ) -> Vec<Gap> {
        let (inventory, mut gaps) = (chain.inventory(), Vec::new());
        inventory.start_watching();
        let is_looked_up = |lookup| chain.policies().iter().any(|policy| policy.lookups.contains(lookup));
        let needs = needs(chain);
        for need in &needs {
            let (what, kind, result) = match need {
                Need::Fact(fact) => {
                    let what = format!("the cluster fact {}", serde_json::json!(fact));
                    (what, None, self.read_fact(*fact, inventory).await)
                }
                Need::Objects(lookup) => {
                    let result = match within.filter(|_| !is_looked_up(lookup)) {
                        Some(namespace) => self.read_namespace(namespace, inventory).await,
                        None => self.read_kind(discovery, lookup, inventory).await,
                    };
                    (lookup.gvk().to_string(), Some(lookup.gvk()), result)
                }
            };
            // Several lookups may be of one kind.
            let is_new = gaps.iter().all(|gap: &Gap| gap.what != what);
            gaps.extend(result.err().filter(|_| is_new).map(|error| Gap { what, kind, error }));
        }
        gaps
    }

    async fn read_fact(&self, fact: Fact, inventory: &Inventory) -> Result<(), Error> {
        match fact {
            Fact::KubeVersion => {
                let version = self.version().await?;
                inventory.observe(|facts| facts.kube_version = Some(version));
            }
            Fact::Nodes => {
                let mut distinct = BTreeSet::new();
                let keep = |node| _ = distinct.insert(node_facts(node));
                self.each(&api_resource("v1", "Node"), Query::default(), keep).await?;
                inventory.observe(|facts| facts.nodes = Some(distinct.into_iter().collect()));
            }
            Fact::ClusterDns => {
                let query =
                    Query { namespace: Some("kube-system"), name: Some("kube-dns"), ..Query::default() };
                let keep = |service| inventory.observe(|facts| facts.cluster_dns = dns_address(service));
                self.each(&api_resource("v1", "Service"), query, keep).await?;
            }
        }
        Ok(())
    }

    /// Reads only this Namespace, so that the user needs no right to list them all.
    async fn read_namespace(&self, name: &str, inventory: &Inventory) -> Result<(), Error> {
        let labels = Lookup::namespace_labels();
        let entry = |namespace: Value| (ObjectName::new("", name), labels.keep(&namespace));
        inventory.replace(labels, self.namespace(name).await?.map(entry).into_iter().collect());
        Ok(())
    }

    async fn read_kind(
        &self,
        discovery: &Discovery,
        lookup: &Lookup,
        inventory: &Inventory,
    ) -> Result<(), Error> {
        let mut objects = BTreeMap::new();
        let keep = |mut object: Value| {
            if let Some(metadata) = object["metadata"].as_object_mut() {
                metadata.remove("managedFields");
            }
            objects.insert(ObjectName::of(&object), lookup.keep(&object));
        };
        self.each_of_kind(discovery, &lookup.gvk(), keep).await?;
        inventory.replace(lookup, objects);
        Ok(())
    }

    /// A kind that is not served has no objects.
    async fn each_of_kind(
        &self,
        discovery: &Discovery,
        kind: &GroupVersionKind,
        take: impl FnMut(Value),
    ) -> Result<(), Error> {
        match discovery.resolve(kind)? {
            Some(served) => self.each(served, Query::default(), take).await,
            None => Ok(()),
        }
    }
}
