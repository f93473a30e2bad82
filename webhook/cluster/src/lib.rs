//! Everything that talks to a Kubernetes API server. None of it is on the path of a request.

mod client;
mod mirror;
mod observer;
mod registration;
mod resources;
mod secret;

pub use client::{Cluster, Error};
pub use observer::Observer;
pub use registration::{Endpoint, Registrar};
pub use resources::{CONFIG_MAP_PREFIX, PolicyResource, PolicyResources, PolicyStatus, PolicyStatuses};
pub use secret::{Revision, SharedSecret};

/// The name of each object that registration makes.
pub const NAME: &str = "wasmgate";
