//! Version skew: the kinds and fields that the cluster, or a saved description of it, does not know.

mod live;
mod saved;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;
use wasmgate_core::{Chain, Kind, KubeVersion, Path, Verdict, one_line};
use wasmgate_schema::{Catalog, Lookup, Unknown, Unserved, impossible_kind, is_only_a_file, without};

use self::live::Live;
use super::report::{Level, Note};
use crate::cluster_flags::ClusterFlags;

pub const UNKNOWN_FIELD: &str = "unknown-field";
pub const UNKNOWN_KIND: &str = "unknown-kind";
pub const NOT_CHECKED: &str = "not-checked";
const MAX_NAME: usize = 300;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Version skew")]
pub struct SkewFlags {
    /// Use the cluster's facts, and report the kinds and fields that it does not know
    #[arg(long, group = "reference")]
    against_cluster: bool,
    /// Report what a saved OpenAPI v2 or v3 document, a CRD or a folder of them does not know; may be repeated
    #[arg(long, value_name = "PATH", num_args = 1.., group = "reference")]
    openapi: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub struct Skew {
    catalog: Catalog,
    source: Source,
    drops_unknown: bool,
}

enum Source {
    None,
    Saved,
    Live(Box<Live>),
    /// Why the cluster could not be read.
    Lost(String),
}

#[derive(Default)]
pub struct Comparison {
    /// They have a path, and no range yet.
    pub notes: Vec<Note>,
    /// The object without its unknown fields, if any were dropped.
    pub rest: Option<Value>,
}

impl Skew {
    pub fn open(flags: &SkewFlags, drops_unknown: bool) -> Result<Self> {
        let (target, mut catalog) = (flags.cluster.target(), Catalog::default());
        ensure!(
            flags.against_cluster || (target.kubeconfig.is_none() && target.context.is_none()),
            "--kubeconfig and --context need --against-cluster; without it no cluster is read"
        );
        let source = if flags.against_cluster {
            Live::connect(&target)
                .map_or_else(|error| Source::Lost(error.to_string()), |live| Source::Live(live.into()))
        } else if flags.openapi.is_empty() {
            Source::None
        } else {
            flags.openapi.iter().try_for_each(|path| saved::add(path, &mut catalog))?;
            Source::Saved
        };
        Ok(Self { catalog, source, drops_unknown })
    }

    pub fn why_lost(&self) -> Option<&str> {
        if let Source::Lost(cause) = &self.source { Some(cause) } else { None }
    }

    pub fn default_namespace(&self) -> &str {
        if let Source::Live(live) = &self.source { live.default_namespace() } else { "default" }
    }

    pub fn version(&self) -> Option<KubeVersion> {
        match &self.source {
            Source::Live(live) => Some(live.version),
            _ => self.catalog.release()?.parse().ok(),
        }
    }

    /// Learns the CRDs among the inputs, and gives the chain what it needs from the cluster.
    pub fn prepare(&mut self, objects: &[&Value], chain: &Chain, namespace: &str) {
        if matches!(self.source, Source::Saved | Source::Live(_)) {
            self.catalog.add_crds(objects.iter().copied());
        }
        if let Source::Live(live) = &mut self.source {
            live.take_inventory(chain, objects, namespace);
        }
    }

    /// What the chain needed for this verdict and did not get.
    pub fn gaps(&self, chain: &Chain, verdict: &Verdict) -> Vec<Note> {
        match &self.source {
            Source::Live(live) => live.gaps(chain, verdict).iter().map(|gap| not_checked(gap)).collect(),
            Source::Lost(cause) => vec![not_checked(cause)],
            Source::None | Source::Saved => Vec::new(),
        }
    }

    pub fn compare(&mut self, object: &Value) -> Comparison {
        let Some(kind) = Kind::of(object).filter(|_| !is_only_a_file(object)) else {
            return Comparison::default();
        };
        let release =
            self.version().map_or("the API server".to_owned(), |version| format!("Kubernetes {version}"));
        let found = match &mut self.source {
            Source::None | Source::Lost(_) => Err(None),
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
            None => Comparison { notes: gap.iter().map(|gap| not_checked(gap)).collect(), rest: None },
        }
    }
}

fn fields(object: &Value, unknown: &[Unknown], owner: &str, drops: bool) -> Comparison {
    let note = |field: &Unknown| {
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
        let message = format!("{UNKNOWN_FIELD}: {}: {text}", one_line(&field.path.to_string(), MAX_NAME));
        Note::of_check(UNKNOWN_FIELD, level, field.path.clone(), &message)
    };
    let certain = || unknown.iter().filter(|field| !field.is_disputed);
    let removals = certain().filter_map(|field| field.removal.as_ref().ok());
    let rest = (drops && certain().next().is_some()).then(|| without(object, removals));
    Comparison { notes: unknown.iter().map(note).collect(), rest }
}

fn unknown_kind(denial: &str, kind: &Kind, Unserved { key, hint }: Unserved) -> Comparison {
    let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
    let message = format!("{UNKNOWN_KIND}: {denial} {}{hint}", one_line(&kind.to_string(), MAX_NAME));
    let note = Note::of_check(UNKNOWN_KIND, Level::Refused, Path::from_keys(&[key]), &message);
    Comparison { notes: vec![note], rest: None }
}

fn not_checked(cause: &str) -> Note {
    Note::of_check(NOT_CHECKED, Level::NotChecked, Path::from_keys(&["kind"]), cause)
}
