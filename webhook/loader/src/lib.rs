//! Turns a config file and the modules that it names into policies that can run.

mod config;
mod load;
pub mod oci;
mod resource;
mod sync;

pub use config::{Config, read_one_document};
pub use load::{Loader, Source, read_module, sha256, unpack};
pub use resource::{LoadFailure, LoadedPolicy, ResourceLoader, in_order};
pub use wasmgate_cluster::CONFIG_MAP_PREFIX;
