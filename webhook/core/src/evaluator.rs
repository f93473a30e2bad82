//! The interface between the chain and whatever runs a module.

use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;

use crate::json::Document;
use crate::{Edit, Inventory, Limits, Lookup, Meter, Path, Phase, PolicySpec, Review};

pub type PendingReply<'a> = Pin<Box<dyn Future<Output = Result<Reply, Failure>> + Send + 'a>>;

pub trait Evaluator: Send + Sync {
    /// The future must return `Pending` once whenever [`Meter::should_yield`], so that other requests can run.
    fn evaluate<'a>(&'a self, review: &'a Review, input: Input<'a>) -> PendingReply<'a>;

    fn check_settings(&self, input: Input<'_>) -> Result<(), Failure>;

    /// Starts any work on the policy's lookups that its first request would have to wait for.
    fn warm_up(&self, _: Input<'_>) {}

    /// For a module whose settings are its code: compiles those of one policy. The error starts with the key at fault.
    fn prepare(&self, _: &PolicySpec) -> Result<Option<Prepared>, String> {
        Ok(None)
    }
}

/// What takes the place of a module's own for one policy.
pub struct Prepared {
    pub evaluator: Arc<dyn Evaluator>,
    pub phase: Phase,
    pub lookups: Vec<Lookup>,
}

/// What a policy is given besides the request.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub policy: &'a Arc<str>,
    pub settings: &'a Arc<Document>,
    pub facts: &'a Arc<Document>,
    pub lookups: &'a Arc<[Lookup]>,
    pub inventory: &'a Arc<Inventory>,
    pub limits: Limits,
    pub meter: &'a Arc<Meter>,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub denials: Vec<Report>,
    pub warnings: Vec<Report>,
    /// Each gives the reason for the edits at or under its path.
    pub explanations: Vec<Report>,
    pub edits: Vec<Edit>,
    /// Keys and values for the API server's audit log.
    pub audit_annotations: Vec<(String, String)>,
    /// Set if the policy's own conditions leave the request out.
    pub is_unmatched: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub path: Path,
    /// The bytes at fault, where the value is a string.
    pub span: Option<Range<usize>>,
    pub message: String,
    pub code: Option<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("it ran out of time")]
    OutOfTime,
    /// It was within its own limit, but the request could wait no longer.
    #[error("the request ran out of time before wasmgate could finish it")]
    Unfinished,
    #[error("it needs more than its {0} MiB of memory (limits.memoryMiB)")]
    OutOfMemory(u32),
    /// The answer depends on an object that is not among the files.
    #[error("{0}")]
    Undecided(String),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::OutOfTime | Self::Unfinished)
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

impl From<&str> for Failure {
    fn from(cause: &str) -> Self {
        Self::Other(cause.to_owned())
    }
}

impl Reply {
    /// An evaluator keeps at most this many denials, and as many warnings and explanations.
    pub const MAX_REPORTS: usize = 1000;
}

impl Report {
    pub fn new(path: Path, message: impl Into<String>) -> Self {
        Self { path, span: None, message: message.into(), code: None }
    }
}
