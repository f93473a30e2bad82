//! Keeps a repair from changing what a kustomize tree deploys.

mod comparison;
mod field_path;
mod guard;
mod kustomization;
mod render;
mod retarget;
mod stage;
mod trees;

pub(crate) use guard::guard_trees;
pub(crate) use kustomization::is_kustomization;
pub use render::{KustomizeError, kustomize};
pub(crate) use retarget::Conversion;
pub(crate) use trees::Kustomizations;
