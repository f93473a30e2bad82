use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::cluster_flags::ClusterFlags;
use crate::{agent, audit, bridge, doctor, files, logging, policy, preview, serve, shell, unregister, usage};

pub const COULD_NOT_RUN: u8 = 2;

/// A Kubernetes admission webhook that repairs or refuses objects with WebAssembly policies.
#[derive(Parser)]
#[command(version, after_help = usage::OVERVIEW)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    #[command(after_help = usage::SERVE)]
    Serve(serve::Args),
    /// Serve removed API versions, such as extensions/v1beta1, as an aggregated API server
    Bridge(bridge::Args),
    /// Keep a Node's annotations up to date with its resolvers, as the chart's DaemonSet does
    Agent(agent::Args),
    /// Say what in manifests or node files would be refused or changed
    #[command(after_help = usage::CHECK)]
    Check(files::CheckArgs),
    /// Repair manifests or node files, keeping their comments and layout
    #[command(after_help = usage::FIX)]
    Fix(files::FixArgs),
    /// Say what in a cluster would be refused or changed, Helm releases included
    #[command(after_help = usage::AUDIT)]
    Audit(audit::Args),
    /// Say what would change if the policies did
    #[command(after_help = usage::PREVIEW)]
    Preview(preview::Args),
    /// Say what is already broken in a cluster or on a node, and how to fix it
    #[command(after_help = usage::DOCTOR)]
    Doctor(doctor::Args),
    /// Write, test and publish policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Remove from the cluster whatever --register made
    Unregister(ClusterFlags),
    /// Print a script that completes commands and flags in a shell
    Completions(shell::CompletionsArgs),
}

impl Cli {
    pub fn run(self) -> Result<ExitCode> {
        self.logging
            .install(matches!(self.command, Command::Serve(_) | Command::Bridge(_) | Command::Agent(_)));
        match self.command {
            Command::Serve(args) => block_on(serve::run(args)),
            Command::Bridge(args) => block_on(bridge::run(args)),
            Command::Agent(args) => {
                // It runs on every node, where a thread for each core would be waste.
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                runtime.block_on(agent::run(args)).map(|()| ExitCode::SUCCESS)
            }
            Command::Check(args) => files::check(&args),
            Command::Fix(args) => files::fix(&args),
            Command::Audit(args) => audit::run(&args),
            Command::Preview(args) => preview::run(&args),
            Command::Doctor(args) => finish(doctor::run(args)),
            Command::Policy(command) => command.run(),
            Command::Unregister(flags) => block_on(unregister::run(&flags.target())),
            Command::Completions(args) => shell::completions(&args),
        }
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<ExitCode> {
    finish(command).map(|()| ExitCode::SUCCESS)
}

fn finish<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // A compile or a pull that is under way must not hold up the exit.
    runtime.shutdown_background();
    result
}
