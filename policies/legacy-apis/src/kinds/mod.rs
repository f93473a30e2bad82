//! What differs between the versions of each kind, besides `apiVersion`.

pub mod ingress;
