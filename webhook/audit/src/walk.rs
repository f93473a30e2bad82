//! Goes through the cluster, one object at a time.

use std::io;

use wasmgate_cluster::{ApiResource, Cluster, Discovery, Error, Query, api_resource, qualified_name};

use crate::helm::{self, CurrentRevisions, Revision};
use crate::judge::{Judge, Judgement};
use crate::plan::{self, Listing};
use crate::policies::Policies;
use crate::repairs::Queue;
use crate::{AuditFinding, Event, Listener, Options, Step, last_applied};

pub struct Walk<'a, 'l> {
    pub options: &'a Options,
    pub cluster: &'a Cluster,
    pub discovery: &'a Discovery,
    pub policies: &'a Policies,
    pub listener: &'a mut Listener<'l>,
    /// Present if repairs are wanted.
    pub queue: Option<&'a mut Queue>,
}

#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error(transparent)]
    Output(#[from] io::Error),
    /// The API server no longer answers, so each further call would only time out.
    #[error(transparent)]
    Unreachable(Error),
}

impl Walk<'_, '_> {
    pub async fn run(mut self) -> io::Result<()> {
        match self.all_steps().await {
            Ok(()) => Ok(()),
            Err(Stop::Output(error)) => Err(error),
            Err(Stop::Unreachable(error)) => self.emit(Event::not_checked("the rest of the cluster", error)),
        }
    }

    async fn all_steps(&mut self) -> Result<(), Stop> {
        for (api_version, error) in &self.discovery.failures {
            if plan::may_need(self.options, api_version, self.policies) {
                self.emit(Event::not_checked(&format!("the API {api_version}"), error))?;
            }
        }
        self.announce()?;
        let listings = plan::listings(self.options, self.discovery, self.policies);
        let helm_storage: &[&str] = if self.options.helm { &["Secret", "ConfigMap"] } else { &[] };
        let (mut number, total) = (0, listings.len() + helm_storage.len());
        let mut next_step = |what: &str| {
            number += 1;
            Event::Step(Step { number, total, what: what.to_owned() })
        };
        for listing in &listings {
            let what = qualified_name(listing.resource);
            self.emit(next_step(&what))?;
            self.objects(listing, &what).await?;
        }
        for kind in helm_storage {
            let storage = api_resource("v1", kind);
            let what = format!("Helm releases in {}", storage.plural);
            self.emit(next_step(&what))?;
            self.releases(&storage, &what).await?;
        }
        Ok(())
    }

    fn announce(&mut self) -> io::Result<()> {
        let names: Vec<&str> = self.policies.in_force.iter().map(|policy| &*policy.name).collect();
        let names = if names.is_empty() { "no policy".to_owned() } else { names.join(", ") };
        let namespace = self.options.namespace.as_ref();
        let within = namespace.map_or("all namespaces".to_owned(), |name| format!("the namespace {name}"));
        self.emit(Event::Notice(format!("auditing {within} with {names}")))?;
        if namespace == Some(&self.options.own_namespace) {
            let notice = "no policy acts there, since it is wasmgate's own (--own-namespace)";
            self.emit(Event::Notice(notice.to_owned()))?;
        }
        Ok(())
    }

    async fn objects(&mut self, listing: &Listing<'_>, what: &str) -> Result<(), Stop> {
        let Options { namespace, target, fix, .. } = self.options;
        let metadata_only = listing.policies.is_empty();
        let query = Query { namespace: namespace.as_deref(), metadata_only, ..Query::default() };
        let mut pages = self.cluster.list(listing.resource, query);
        let mut judge = Judge::new(self.policies, listing, *fix);
        while let Some(next) = pages.next().await {
            let Some(object) = self.or_report(next, what).await? else { continue };
            let mut judgement = judge.judge(&object);
            if listing.reads_last_applied {
                let findings =
                    last_applied::findings(&self.policies.removed, &object, listing.resource, target);
                if let Some(repair) = &mut judgement.repair {
                    repair.is_complete &= !findings.iter().any(AuditFinding::is_fault);
                }
                judgement.findings.extend(findings);
            }
            if !listing.is_repeat {
                self.emit(Event::Object)?;
            }
            self.record(judgement)?;
        }
        Ok(())
    }

    /// Reads the labels of every revision, and the contents of only those that Helm will use again.
    async fn releases(&mut self, storage: &ApiResource, what: &str) -> Result<(), Stop> {
        let namespace = self.options.namespace.as_deref();
        let query = Query { namespace, label_selector: Some(helm::LABELS), metadata_only: true, name: None };
        let (mut pages, mut current) = (self.cluster.list(storage, query), CurrentRevisions::default());
        while let Some(next) = pages.next().await {
            let Some(record) = self.or_report(next, what).await? else { continue };
            for revision in current.add(&record) {
                self.release(storage, &revision).await?;
            }
        }
        for revision in current.take() {
            self.release(storage, &revision).await?;
        }
        Ok(())
    }

    async fn release(&mut self, storage: &ApiResource, revision: &Revision) -> Result<(), Stop> {
        // Listing by name spares the user the right to get Secrets as well.
        let (namespace, name) = (&revision.record.namespace, &revision.record.name);
        let query = Query { namespace: Some(namespace), name: Some(name), ..Query::default() };
        let Some(found) = self.cluster.list(storage, query).next().await else { return Ok(()) };
        let what = format!("the Helm release {namespace}/{}", revision.release.name);
        let Some(record) = self.or_report(found, &what).await? else { return Ok(()) };
        let (policies, discovery, fixing) = (self.policies, self.discovery, self.options.fix);
        self.emit(Event::HelmRevision { is_latest: revision.is_latest })?;
        Ok(self.record(helm::Inspection { policies, discovery, storage, revision, fixing }.judge(&record))?)
    }

    fn record(&mut self, Judgement { findings, repair }: Judgement) -> io::Result<()> {
        if !findings.is_empty() {
            self.emit(Event::Findings(findings))?;
        }
        self.queue.as_mut().zip(repair).map_or(Ok(()), |(queue, repair)| queue.push(&repair))
    }

    async fn or_report<T>(&mut self, result: Result<T, Error>, what: &str) -> Result<Option<T>, Stop> {
        let error = match result {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error,
        };
        self.emit(Event::not_checked(what, &error))?;
        if matches!(error, Error::Unreachable(_)) {
            self.cluster.version().await.map_err(Stop::Unreachable)?;
        }
        Ok(None)
    }

    fn emit(&mut self, event: Event) -> io::Result<()> {
        (self.listener)(event)
    }
}
