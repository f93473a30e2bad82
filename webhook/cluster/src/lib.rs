//! Everything that talks to a Kubernetes API server. Only the relay is on the path of a request.

mod aggregation;
mod client;
mod discovery;
mod endpoint;
mod exception;
mod inventory;
mod list;
mod objects;
mod observer;
mod reconcile;
mod reflector;
mod relay;
pub mod replay;
mod schemas;
mod survey;
mod target;
mod wasm_policy;

pub use aggregation::{BRIDGE_NAME, BridgeRegistrar, Unavailable};
pub use client::{Cluster, Error};
pub use discovery::{Discovery, ServedResource, api_resource, qualified_name};
pub use endpoint::Endpoint;
pub use exception::{ExceptionStatus, WasmPolicyException};
pub use inventory::Gap;
pub use kube::api::ApiResource;
pub use list::{Pages, Query};
pub use objects::Patched;
pub use observer::Observer;
pub use reconcile::ReconcileLoop;
pub use reflector::{Update, reflect};
pub use relay::Relay;
pub use survey::{Stored, Unread};
pub use target::Target;
pub use wasm_policy::{
    CONFIG_MAP_PREFIX, Condition, ModuleBytes, ModuleReference, PolicyResource, WasmPolicy, WasmPolicySpec,
    WasmPolicyStatus,
};

/// The name of each object that registration makes.
pub const NAME: &str = "wasmgate";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// An annotation that tells running replicas that a deletion is meant, so that they do not register again.
pub const UNREGISTERED: &str = "wasmgate.dev/unregistered";
/// `doctor` reads these two annotations of a webhook configuration to name a policy that could lock wasmgate out.
pub const FAIL_CLOSED_POLICIES: &str = "wasmgate.dev/fail-closed-policies";
pub const EXEMPT_NAMESPACES: &str = "wasmgate.dev/exempt-namespaces";
/// The annotation of the mutating configuration that holds the config in force.
pub const CONFIG_IN_FORCE: &str = "wasmgate.dev/config";
