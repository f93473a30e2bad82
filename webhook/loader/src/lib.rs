//! Turns a config file and the modules that it names into policies that can run.

mod config;
mod error;
mod load;
pub mod oci;
mod resource;
mod source;
mod sync;

pub use config::{Config, read_one_document};
pub use error::ModuleError;
pub use load::{Loader, sha256};
pub use resource::{LoadFailure, LoadedPolicy, ResourceLoader, in_order};
pub use source::{Source, read_module, unpack};
pub use wasmgate_cluster::CONFIG_MAP_PREFIX;
