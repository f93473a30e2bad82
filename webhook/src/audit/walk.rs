//! Goes through the cluster, one object at a time.

use std::io;

use wasmgate_cluster::{Collection, Discovery, Error, Query, Store};

use super::helm::{self, Current, Revision};
use super::judge::{Judge, Judgement};
use super::plan::{self, Listing};
use super::policies::Policies;
use super::repairs::Repairs;
use super::report::Report;
use super::{Args, Part, last_applied};

pub struct Walk<'a> {
    pub args: &'a Args,
    pub store: &'a Store,
    pub discovery: &'a Discovery,
    pub policies: &'a Policies,
    pub report: &'a mut Report,
    /// Present with `--fix`.
    pub repairs: Option<&'a mut Repairs>,
}

enum Stop {
    Output(io::Error),
    /// Each further call would only wait out its time.
    ClusterLost(Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl Walk<'_> {
    pub async fn everything(&mut self) -> io::Result<()> {
        match self.until_stopped().await {
            Ok(()) => Ok(()),
            Err(Stop::Output(error)) => Err(error),
            Err(Stop::ClusterLost(error)) => self.report.not_checked("the rest of the cluster", &error),
        }
    }

    async fn until_stopped(&mut self) -> Result<(), Stop> {
        for (api_version, error) in &self.discovery.failures {
            if plan::may_need(self.args, api_version, self.policies) {
                self.report.not_checked(&format!("the API {api_version}"), error)?;
            }
        }
        let listings = plan::listings(self.args, self.discovery, self.policies);
        self.announce(listings.len());
        for listing in &listings {
            self.objects(listing).await?;
        }
        if self.args.includes(Part::Helm) {
            for kind in ["Secret", "ConfigMap"] {
                self.releases(&Collection::core(kind, true)).await?;
            }
        }
        Ok(())
    }

    fn announce(&mut self, listings: usize) {
        let names: Vec<&str> = self.policies.in_force.iter().map(|policy| &*policy.name).collect();
        let names = if names.is_empty() { "no policy".to_owned() } else { names.join(", ") };
        let within =
            self.args.scope().map_or("all namespaces".to_owned(), |name| format!("the namespace {name}"));
        let progress = &mut self.report.progress;
        progress.say(&format!("auditing {within} with {names}"));
        if self.args.scope() == Some(&self.args.own_namespace) {
            progress.say("no policy acts there, since it is wasmgate's own (--own-namespace)");
        }
        progress.steps = listings + if self.args.includes(Part::Helm) { 2 } else { 0 };
    }

    async fn objects(&mut self, listing: &Listing<'_>) -> Result<(), Stop> {
        let (collection, metadata_only) = (listing.collection, listing.policies.is_empty());
        self.report.progress.begin(collection.name());
        let query = Query { namespace: self.args.scope(), metadata_only, ..Query::default() };
        let mut pages = self.store.list(collection, query);
        let mut judge = Judge::new(self.policies, listing, self.args.fix);
        while let Some(next) = pages.next().await {
            let Some(object) = self.or_report(next, || collection.name()).await? else { continue };
            let mut judgement = judge.judge(&object);
            if listing.reads_last_applied {
                let findings = last_applied::findings(
                    &self.policies.removed,
                    &object,
                    collection,
                    &self.args.cluster.target(),
                );
                if let Some(repair) = &mut judgement.repair {
                    repair.is_complete &= !findings.iter().any(|finding| finding.is_fault());
                }
                judgement.findings.extend(findings);
            }
            if !listing.is_repeat {
                self.report.count_object();
            }
            self.record(judgement)?;
        }
        Ok(())
    }

    /// Reads the labels of every revision, and the contents of only those that Helm will use again.
    async fn releases(&mut self, storage: &Collection) -> Result<(), Stop> {
        let what = || format!("Helm releases in {}", storage.name());
        self.report.progress.begin(what());
        let query = Query {
            namespace: self.args.scope(),
            label_selector: Some(helm::LABELS),
            metadata_only: true,
            name: None,
        };
        let (mut pages, mut current) = (self.store.list(storage, query), Current::default());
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

    async fn release(&mut self, storage: &Collection, revision: &Revision) -> Result<(), Stop> {
        let (namespace, name) = (&revision.record.namespace, &revision.record.name);
        let query = Query { namespace: Some(namespace), name: Some(name), ..Query::default() };
        let Some(found) = self.store.list(storage, query).next().await else { return Ok(()) };
        let what = || format!("the Helm release {namespace}/{}", revision.release.name);
        let Some(record) = self.or_report(found, what).await? else { return Ok(()) };
        let inspection = helm::Inspection {
            policies: self.policies,
            discovery: self.discovery,
            storage,
            revision,
            fixing: self.args.fix,
        };
        self.report.count_release(revision.is_latest);
        Ok(self.record(inspection.judge(&record))?)
    }

    fn record(&mut self, judgement: Judgement) -> io::Result<()> {
        self.report.add(&judgement.findings)?;
        match (&mut self.repairs, judgement.repair) {
            (Some(repairs), Some(repair)) => repairs.keep(&repair),
            _ => Ok(()),
        }
    }

    async fn or_report<T>(
        &mut self,
        result: Result<T, Error>,
        what: impl Fn() -> String,
    ) -> Result<Option<T>, Stop> {
        let error = match result {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error,
        };
        self.report.not_checked(&what(), &error)?;
        if matches!(error, Error::Unreachable(_)) {
            self.store.cluster.version().await.map_err(Stop::ClusterLost)?;
        }
        Ok(None)
    }
}
