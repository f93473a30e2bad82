//! Version skew: the kinds and fields that the cluster, or a saved description of it, does not know.

mod live;
mod saved;

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;
use wasmgate_cluster::Target;
use wasmgate_core::{
    Chain, Detail, Finding, GroupVersionKind, KubeVersion, Level, ObjectName, Path, Verdict, one_line,
};
use wasmgate_report::code;
use wasmgate_schema::{Catalog, Lookup, Unknown, Unserved, impossible_kind, is_only_a_file, without};

use self::live::Live;
pub use self::saved::OpenApiError;
use crate::admission::Admission;
use crate::known::Known;
use crate::survey::Outline;

const MAX_NAME: usize = 300;

/// What objects are compared with.
pub enum Reference<'a> {
    None,
    Cluster(Target),
    /// Saved OpenAPI documents and CRDs, or folders of them.
    OpenApi(&'a [PathBuf]),
}

pub struct Skew {
    catalog: Catalog,
    /// Those among the saved documents.
    crds: Vec<Value>,
    source: Source,
    drops_unknown: bool,
}

enum Source {
    None,
    Saved,
    Live(Box<Live>),
    /// Why the cluster could not be read.
    Unreadable(String),
}

#[derive(Default)]
pub(crate) struct Comparison {
    pub findings: Vec<Finding>,
    /// The object without its unknown fields, if any were dropped.
    pub rest: Option<Value>,
}

impl Skew {
    /// A cluster that cannot be read is no error here. Each object is then reported as not checked.
    pub fn open(reference: Reference, drops_unknown: bool) -> Result<Self, OpenApiError> {
        let (mut catalog, mut crds) = (Catalog::default(), Vec::new());
        let source = match reference {
            Reference::None => Source::None,
            Reference::Cluster(target) => Live::connect(&target)
                .map_or_else(|error| Source::Unreadable(error.to_string()), |live| Source::Live(live.into())),
            Reference::OpenApi(paths) => {
                paths.iter().try_for_each(|path| saved::add(path, &mut catalog, &mut crds))?;
                Source::Saved
            }
        };
        Ok(Self { catalog, crds, source, drops_unknown })
    }

    pub fn why_unreadable(&self) -> Option<&str> {
        if let Source::Unreadable(cause) = &self.source { Some(cause) } else { None }
    }

    pub(crate) fn default_namespace(&self) -> &str {
        if let Source::Live(live) = &self.source { live.default_namespace() } else { "default" }
    }

    pub fn version(&self) -> Option<KubeVersion> {
        match &self.source {
            Source::Live(live) => Some(live.version),
            _ => self.catalog.release()?.parse().ok(),
        }
    }

    /// Learns the CRDs among the inputs, and gives the chain what it needs from the cluster.
    pub(crate) fn prepare(&mut self, objects: &[Outline], crds: &[Value], chain: &Chain, namespace: &str) {
        if matches!(self.source, Source::Saved | Source::Live(_)) {
            self.catalog.add_crds(crds);
        }
        if let Source::Live(live) = &mut self.source {
            live.take_inventory(chain, objects, namespace);
        }
    }

    /// Finds the resource and the CRD of each kind among the objects. Their own CRDs come first.
    pub(crate) fn learn_kinds(&self, objects: &[Outline], crds: &[Value], known: &mut Known) {
        for kind in objects.iter().map(|object| &object.kind).unique() {
            known.add_schema(kind, crds.iter().chain(&self.crds));
            if let Source::Live(live) = &self.source {
                live.learn_kind(kind, known);
            }
        }
    }

    pub(crate) fn read_stored(&mut self, objects: &[Outline], admission: &mut Admission<'_>) {
        let Source::Live(live) = &mut self.source else { return };
        for Outline { kind, name, .. } in objects {
            let stored = live
                .stored(kind, ObjectName::new(&admission.namespace_for(kind, &name.namespace), &name.name));
            stored.into_iter().for_each(|stored| admission.known.add_stored(stored));
        }
    }

    /// Returns a finding for each fact or kind that a policy needed and that could not be read from the cluster.
    pub(crate) fn gaps(&self, chain: &Chain, verdict: &Verdict) -> Vec<Finding> {
        match &self.source {
            Source::Live(live) => live.gaps(chain, verdict).iter().map(|gap| not_checked(gap)).collect(),
            Source::Unreadable(cause) => vec![not_checked(cause)],
            Source::None | Source::Saved => Vec::new(),
        }
    }

    pub(crate) fn compare(&mut self, object: &Value) -> Comparison {
        let Some(kind) = GroupVersionKind::of(object).filter(|_| !is_only_a_file(object)) else {
            return Comparison::default();
        };
        let release =
            self.version().map_or("the API server".to_owned(), |version| format!("Kubernetes {version}"));
        let found = match &mut self.source {
            Source::None | Source::Unreadable(_) => Err(None),
            Source::Saved => Ok(self.catalog.find(&kind.api_version, &kind.kind)),
            Source::Live(live) => live.find(&kind, &mut self.catalog).map_err(Some),
        };
        let gap = match found {
            Ok(Lookup::Found(schema)) => {
                let owner = if schema.is_from_a_crd() { "its CRD" } else { &release };
                return fields(object, &schema.unknown_fields(object), owner, self.drops_unknown);
            }
            Ok(Lookup::Unserved(unserved)) => {
                return unknown_kind(&format!("{release} does not serve"), &kind, unserved);
            }
            Ok(Lookup::NotCovered) => Some(format!("no OpenAPI document or CRD describes {kind}")),
            Err(gap) => gap,
        };
        match impossible_kind(&kind.api_version, &kind.kind) {
            Some(unserved) => unknown_kind("no version of Kubernetes serves", &kind, unserved),
            None => Comparison { findings: gap.iter().map(|gap| not_checked(gap)).collect(), rest: None },
        }
    }
}

fn fields(object: &Value, unknown: &[Unknown], owner: &str, drops: bool) -> Comparison {
    let finding = |field: &Unknown| {
        let (level, mut text) = match &field.removal {
            _ if field.is_disputed => {
                (Level::Warning, "not all the CRDs of its kind have this field".to_owned())
            }
            _ if !drops => (Level::Refused, format!("{owner} has no such field")),
            Ok(removal) => {
                let effect = removal.effect.map(|effect| format!("; {effect}")).unwrap_or_default();
                (Level::Changed, format!("dropped, since {owner} has no such field{effect}"))
            }
            Err(reason) => {
                (Level::Refused, format!("{owner} has no such field; not dropped, since {reason}"))
            }
        };
        text.extend(field.hint.iter().filter(|_| !field.is_disputed).map(|hint| format!("; {hint}")));
        Finding { detail: Detail::Report, ..at(field.path.clone(), code::UNKNOWN_FIELD, level, &text) }
    };
    let certain = || unknown.iter().filter(|field| !field.is_disputed);
    let removals = certain().filter_map(|field| field.removal.as_ref().ok());
    let rest = (drops && certain().next().is_some()).then(|| without(object, removals));
    Comparison { findings: unknown.iter().map(finding).collect(), rest }
}

fn unknown_kind(denial: &str, kind: &GroupVersionKind, Unserved { key, hint }: Unserved) -> Comparison {
    let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
    let message = format!("{denial} {}{hint}", one_line(&kind.to_string(), MAX_NAME));
    let finding = at(Path::from_keys(&[key]), code::UNKNOWN_KIND, Level::Refused, &message);
    Comparison { findings: vec![finding], rest: None }
}

fn not_checked(cause: &str) -> Finding {
    at(Path::from_keys(&["kind"]), code::NOT_CHECKED, Level::NotChecked, cause)
}

fn at(path: Path, code: &'static str, level: Level, message: &str) -> Finding {
    Finding { path, ..Finding::new(level, message).with_code(code) }
}
