//! The policy function, run natively.

mod addresses;
mod containers;
mod fields;
mod files;
mod properties;
mod samples;
mod support;
mod workloads;
