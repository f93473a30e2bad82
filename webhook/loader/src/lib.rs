//! Turns a config file and the modules that it names into policies that can run.

mod config;
mod error;
mod in_force;
mod load;
pub mod oci;
mod policy_files;
mod resource;
mod source;
mod sync;

pub use config::{Config, read_one_document};
pub use error::ModuleError;
pub use load::{Loader, builtin_names, sha256};
pub use policy_files::{PolicyFiles, PolicyManifest, read_all, read_objects, title};
pub use resource::{LoadFailure, LoadedPolicy, ResourceLoader, in_order};
pub use source::{Source, read_module, unpack};
pub use wasmgate_cluster::CONFIG_MAP_PREFIX;
