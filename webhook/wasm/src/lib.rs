//! Runs policy modules: a clean instance for each evaluation, under a time and a memory limit.

mod guest;
mod native;
mod runtime;
mod sections;
mod wasi;

pub use runtime::{LoadError, Loaded, MAX_INSTANCES, MAX_MODULE_BYTES, Runtime};
