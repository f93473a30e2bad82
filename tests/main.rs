//! End-to-end tests of the real binary. One module for each topic keeps it to a single link step.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod support;

mod agent;
mod audit;
mod authoring;
mod authoring_cases;
mod bridge;
mod certificates;
mod chart;
mod cluster;
mod codes;
mod coredns;
mod demo;
mod docs;
mod doctor;
mod files;
mod files_kustomize;
mod files_nodes;
mod files_pipelines;
mod files_repositories;
mod files_skew;
mod files_tools;
mod foreign;
mod foreign_import;
mod foreign_rego;
mod harness;
mod independence;
mod legacy;
mod legacy_old_cluster;
mod loading;
mod mistakes;
mod packages;
mod protocol;
mod registration;
mod registry;
mod registry_protocol;
mod replicas;
mod running;
mod sandbox;
mod shared_cases;
mod shell;
mod tools;
mod wasm_policies;
mod workloads;
