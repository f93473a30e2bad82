//! What differs between the versions of each kind, besides `apiVersion`.

pub mod autoscaler;
pub mod crd;
pub mod disruption_budget;
pub mod endpoint_slice;
pub mod event;
pub mod flow_control;
pub mod ingress;
pub mod job;
pub mod rbac;
pub mod signing_request;
pub mod webhooks;
pub mod workload;
