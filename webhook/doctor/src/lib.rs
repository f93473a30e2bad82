//! Finds what is already broken in a cluster or on a node, and how to fix it. Only the node [`Agent`] writes anything.
//!
//! A check is a module in `cluster/` or `node/` with a function `check` that returns [`Diagnosis`] values.
//! To add one, write that module, call it from `examine` in the folder's `mod.rs`, and list its causes in
//! `docs/reference/doctor.md`. `cluster/api_services.rs` is a short one to copy.

mod agent;
mod builtins;
mod cluster;
mod commands;
mod diagnosis;
mod node;
mod report;

use std::path::PathBuf;

pub use agent::Agent;
pub use builtins::Builtins;
pub use cluster::examine as examine_cluster;
pub use diagnosis::{Diagnosis, Impact, Remedy};
pub use node::{Host, examine as examine_node};
pub use report::Report;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(Box<dyn std::error::Error + Send + Sync>),
    #[error("--root {}: it is not a folder", .0.display())]
    NotAFolder(PathBuf),
}
