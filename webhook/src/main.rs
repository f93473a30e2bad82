mod agent;
mod audit;
mod bridge;
mod cli;
mod cluster_flags;
mod doctor;
mod files;
mod frontend;
mod logging;
mod output;
mod policy;
mod preview;
mod progress;
mod serve;
mod shell;
mod unregister;
mod usage;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    wasmgate_wasm::compile_in_child_processes();
    // It fails only if a provider is installed already.
    let _ = wasmgate_server::crypto_provider().install_default();
    shell::run(std::env::args_os().collect()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(cli::COULD_NOT_RUN)
    })
}
