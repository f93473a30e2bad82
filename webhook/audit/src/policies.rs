//! The policies that `serve --register` would have in force, and what they need from the cluster.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use serde_json::Value;
use wasmgate_cluster::{Cluster, Discovery, Gap, WasmPolicyException};
use wasmgate_core::matching::{Rule, RuleOperation};
use wasmgate_core::{Chain, Inventory, KubeVersion, Mode, Policy, RequestBuilder};
use wasmgate_loader::{Config, Loader, ResourceLoader, in_order};

use crate::removed::{RemovedApis, is_legacy_apis};
use crate::{Error, Event, Listener, Options};

pub struct Policies {
    /// In the order in which they run.
    pub in_force: Vec<Arc<Policy>>,
    pub removed: RemovedApis,
    /// The names under which `legacy-apis` runs.
    converters: HashSet<String>,
    loader: Arc<Loader>,
    config: Config,
    inventory: Arc<Inventory>,
    own_namespace: String,
}

impl Policies {
    pub fn load(options: &Options, config: Config, loader: Arc<Loader>) -> Result<Self, Error> {
        let (config, inventory) = (config.with_room_for_builtins(), Arc::<Inventory>::default());
        let converters = config.policies.iter().filter(|spec| is_legacy_apis(&spec.module));
        Ok(Self {
            converters: converters.map(|spec| spec.name.clone()).collect(),
            in_force: loader.policies(&config).map_err(|error| Error::Load(error.into()))?,
            removed: RemovedApis::new(&loader, &config, &inventory)?,
            loader,
            config,
            inventory,
            own_namespace: options.own_namespace.clone(),
        })
    }

    /// Adds the cluster's own policies and facts, and drops the policies that cannot run.
    pub async fn complete(
        &mut self,
        options: &Options,
        cluster: &Cluster,
        version: KubeVersion,
        discovery: &Discovery,
        listener: &mut Listener<'_>,
    ) -> io::Result<()> {
        self.inventory.observe(|facts| facts.kube_version = Some(version));
        if options.wasm_policies {
            self.add_wasm_policies(cluster, discovery, listener).await?;
            self.add_exceptions(cluster, discovery, listener).await?;
        }
        let chain = self.chain(self.in_force.clone());
        for notice in chain.exceptions().iter().filter_map(|exception| chain.unknown_policies_of(exception)) {
            listener(Event::Notice(notice))?;
        }
        let creates = |rule: &Rule| {
            rule.operations.iter().any(|it| [RuleOperation::Create, RuleOperation::Any].contains(it))
        };
        for idle in self.in_force.extract_if(.., |policy| !policy.matcher.spec.rules.iter().any(creates)) {
            listener(Event::Notice(format!("{} has no rule for CREATE, so it is not run", idle.name)))?;
        }
        let chain = self.chain(self.in_force.clone());
        for gap in cluster.take_inventory(&chain, discovery, options.namespace.as_deref()).await {
            self.do_without(&gap, listener)?;
        }
        Ok(())
    }

    pub fn chain(&self, policies: Vec<Arc<Policy>>) -> Chain {
        self.config.chain(policies, self.inventory.clone()).protecting(&self.own_namespace)
    }

    pub fn is_a_converter(&self, policy: &Policy) -> bool {
        self.converters.contains(&*policy.name)
    }

    /// Whether a converter in enforce mode matches this manifest. Only then may `--fix` convert or drop it.
    pub fn enforce_conversion(&self, manifest: &Value, namespace: &str) -> bool {
        let converters =
            self.in_force.iter().filter(|policy| self.is_a_converter(policy) && policy.mode == Mode::Enforce);
        // This chain protects no kind, because a chart's old webhook configurations block its upgrade too.
        let chain = self.config.chain(converters.cloned().collect(), self.inventory.clone());
        let request = RequestBuilder { default_namespace: namespace, ..RequestBuilder::create(manifest) };
        namespace != self.own_namespace
            && request.build().is_ok_and(|review| !chain.admit(&review.of_a_manifest()).runs.is_empty())
    }

    async fn add_wasm_policies(
        &mut self,
        cluster: &Cluster,
        discovery: &Discovery,
        listener: &mut Listener<'_>,
    ) -> io::Result<()> {
        let resources = match cluster.policies(discovery).await {
            Ok(resources) => resources,
            Err(error) => return listener(Event::not_checked("the cluster's WasmPolicies", error)),
        };
        let loader = ResourceLoader {
            loader: self.loader.clone(),
            cluster: cluster.clone(),
            own_namespace: self.own_namespace.clone(),
            stated_facts: self.config.cluster.clone(),
        };
        let mut loaded = Vec::new();
        for resource in resources.iter().filter(|it| self.in_force.iter().all(|own| *own.name != *it.name)) {
            match loader.load(resource).await {
                Ok(it) => {
                    if resource.spec["module"].as_str().is_some_and(is_legacy_apis) {
                        self.converters.insert(resource.name.clone());
                    }
                    loaded.push((resource.order(), it.policy));
                }
                Err(failure) => {
                    let cause = format!("this WasmPolicy did not load: {}", failure.cause);
                    listener(Event::policy_not_run(&resource.name, cause))?;
                }
            }
        }
        self.in_force = in_order(&self.in_force, loaded);
        Ok(())
    }

    /// One among the files takes the place of the cluster's of that name.
    async fn add_exceptions(
        &mut self,
        cluster: &Cluster,
        discovery: &Discovery,
        listener: &mut Listener<'_>,
    ) -> io::Result<()> {
        let stored = match cluster.exceptions(discovery).await {
            Ok(stored) => stored,
            // Without them the audit can only report more, never less.
            Err(error) => {
                return listener(Event::Notice(format!("the cluster's exceptions do not count: {error}")));
            }
        };
        let exceptions = &mut self.config.policy_files.exceptions;
        let mut stored: Vec<_> = stored.iter().flat_map(WasmPolicyException::read).collect();
        stored.retain(|exception| exceptions.iter().all(|own| own.name != exception.name));
        exceptions.extend(stored.into_iter().map(Arc::new));
        Ok(())
    }

    /// A policy still runs without a fact, but without its lookups it would fail on every object, so it is dropped.
    fn do_without(&mut self, gap: &Gap, listener: &mut Listener<'_>) -> io::Result<()> {
        let Some(kind) = &gap.kind else { return listener(Event::not_checked(&gap.what, &gap.error)) };
        let needs_it = |policy: &Arc<Policy>| self.chain(vec![policy.clone()]).looks_up(kind);
        let (dropped, kept): (Vec<_>, Vec<_>) = self.in_force.iter().cloned().partition(needs_it);
        self.in_force = kept;
        let cause = format!("it did not run, since it reads {}: {}", gap.what, gap.error);
        dropped.iter().try_for_each(|policy| listener(Event::policy_not_run(&policy.name, cause.clone())))
    }
}
