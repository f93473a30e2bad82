//! Everything that talks to a Kubernetes API server. None of it is on the path of a request.

mod client;
mod mirror;
mod observer;
mod registration;

pub use client::{Cluster, Error};
pub use observer::Observer;
pub use registration::{Endpoint, Registrar};

/// The name of each object that registration makes.
pub const NAME: &str = "wasmgate";
