mod bridge;
mod cli;
mod config;
mod files;
mod load;
mod logging;
mod oci;
mod policy;
mod serve;
mod unregister;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // It fails only if a provider is installed already.
    let _ = wasmgate_server::crypto_provider().install_default();
    cli::Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(cli::COULD_NOT_RUN)
    })
}
