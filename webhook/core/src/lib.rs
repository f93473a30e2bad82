//! The policy engine, without I/O: a [`Review`] goes through a [`Chain`] and comes out as a [`Verdict`].

mod budget;
mod cel_request;
mod chain;
mod containers;
mod decode;
pub mod defaults;
mod description;
mod evaluator;
mod exception;
mod facts;
mod finding;
mod inventory;
mod json_reply;
pub mod kinds;
pub mod matching;
pub mod merge_keys;
mod meter;
pub mod names;
pub mod objects;
mod pod_references;
mod policy;
mod record;
mod response;
mod review;
mod spec;
mod verdict;
mod workloads;

pub use budget::Budget;
pub use cel_request::CelRequest;
pub use chain::{
    Call, Chain, CheckedByApiServer, FINALIZER_BOOKKEEPING, ImmutableFields, LiveChain, WITHOUT_CONDITIONS,
    Webhook,
};
pub use containers::containers_at;
pub use decode::{DecodeError, from_value};
pub use description::{ABI_VERSION, CodeAlias, Description, DescriptionError, ExistingFaults, Fact, Phase};
pub use evaluator::{Evaluator, Failure, Input, PendingReply, Prepared, Reply, Report};
pub use exception::{Exception, ExceptionSpec};
pub use facts::{ClusterFacts, Facts, InvalidVersion, KubeVersion, NODE_ANNOTATION_PREFIX, NodeFacts};
pub use finding::{Detail, EditSummary, Excerpt, Finding, Level, ObjectReference, Phrasing};
pub use inventory::{Field, GroupVersionKind, Inventory, Listing, Lookup, ObjectName, Table, Version};
pub use meter::Meter;
pub use pod_references::pod_references;
pub use policy::{Module, Policy, PolicyError};
pub use review::{Operation, RequestBuilder, Review, ReviewError};
pub use spec::{FailurePolicy, Limits, Mode, PolicySpec, Registry};
pub use verdict::{Outcome, Run, Verdict, excerpt, one_line};
pub use wasmgate_json as json;
pub use wasmgate_sdk::abi::{self, Action, Edit, Path, Step};
pub use wasmgate_sdk::merge::carry_over;
pub use workloads::{Workloads, is_made_by_a_workload, owners_of};

/// The API group of wasmgate's own kinds.
pub const API_GROUP: &str = "wasmgate.dev";
