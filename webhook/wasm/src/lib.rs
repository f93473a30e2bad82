//! Runs policy modules: a clean instance for each evaluation, under a time and a memory limit.

mod cache;
mod compiler;
mod guest;
mod image;
mod kubewarden;
mod native;
mod rego;
mod runtime;
mod sections;
mod splice;
mod wasi;

pub use cache::Cache;
pub use compiler::{COMPILE_LOG, compile_in_child_processes};
pub use rego::Bundle;
pub use runtime::{LoadError, Loaded, MAX_INSTANCES, MAX_MODULE_BYTES, Runtime};
