//! The seam between the chain and whatever runs a module.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use crate::json::Document;
use crate::{Edit, Inventory, Kind, Limits, Path, Review};

pub trait Evaluator: Send + Sync {
    fn evaluate(&self, review: &Review, input: Input<'_>) -> Result<Reply, Failure>;

    fn check_settings(&self, input: Input<'_>) -> Result<(), Failure>;
}

/// Everything but the request that a policy is given.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub policy: &'a Arc<str>,
    pub settings: &'a Arc<Document>,
    pub facts: &'a Arc<Document>,
    pub lookups: &'a Arc<[Kind]>,
    pub inventory: &'a Arc<Inventory>,
    pub limits: Limits,
    pub deadline: Instant,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub denials: Vec<Report>,
    pub warnings: Vec<Report>,
    /// Reasons for the edits at or under their places.
    pub explanations: Vec<Report>,
    pub edits: Vec<Edit>,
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
    #[error("it needs more than its {0} MiB of memory (limits.memoryMiB)")]
    OutOfMemory(u32),
    #[error("{0}")]
    Other(String),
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
    /// Evaluators keep no more reports of a kind than this.
    pub const MAX_REPORTS: usize = 1000;
}

impl Report {
    pub fn new(path: Path, message: impl Into<String>) -> Self {
        Self { path, span: None, message: message.into(), code: None }
    }
}
