//! Everything that talks to a Kubernetes API server. Only the relay is on the path of a request.

mod aggregation;
mod client;
mod discovery;
mod inventory;
mod list;
mod mirror;
mod objects;
mod observer;
mod registration;
mod relay;
mod resources;
mod rounds;
mod schemas;
mod secret;
mod target;

pub use aggregation::{BRIDGE_NAME, BridgeRegistrar, Unavailable};
pub use client::{Cluster, Error};
pub use discovery::{Discovery, ServedResource, api_resource, qualified_name};
pub use inventory::Gap;
pub use kube::api::ApiResource;
pub use list::{Pages, Query};
pub use objects::Patched;
pub use observer::Observer;
pub use registration::{Endpoint, Registrar};
pub use relay::Relay;
pub use resources::{
    CONFIG_MAP_PREFIX, PolicyResource, PolicyResources, PolicyStatus, PolicyStatuses, is_name,
};
pub use secret::{Revision, SharedSecret};
pub use target::Target;

/// The name of each object that registration makes.
pub const NAME: &str = "wasmgate";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
