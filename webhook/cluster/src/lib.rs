//! Everything that talks to a Kubernetes API server. Only the relay is on the path of a request.

mod aggregation;
mod client;
mod mirror;
mod observer;
mod registration;
mod relay;
mod resources;
mod rounds;
mod secret;
mod store;
mod target;

pub use aggregation::{BRIDGE_NAME, BridgeRegistrar, Unavailable};
pub use client::{Cluster, Error};
pub use observer::Observer;
pub use registration::{Endpoint, Registrar};
pub use relay::Relay;
pub use resources::{
    CONFIG_MAP_PREFIX, PolicyResource, PolicyResources, PolicyStatus, PolicyStatuses, is_name,
};
pub use secret::{Revision, SharedSecret};
pub use store::{Collection, Discovery, Gap, Pages, Patched, Query, Store};
pub use target::Target;

/// The name of each object that registration makes.
pub const NAME: &str = "wasmgate";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
