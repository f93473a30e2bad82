//! Turns a config file and the modules that it names into policies that can run.

mod config;
mod load;
pub mod oci;
mod sync;

pub use config::{Config, read_one_document};
pub use load::{Loader, Source, read_module, sha256, unpack};

pub const CONFIG_MAP_PREFIX: &str = "configmap://";
