//! All that shapes compiled code. The build precompiles the built-ins with it, and the runtime must load
//! with the same settings.

pub mod tracking;

use wasmtime::{Config, Engine};

pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
    config.wasm_multi_memory(false).wasm_memory64(false);
    // Twice wasmtime's default for the guest, since tracking makes some frames larger, and as much as usual for the host.
    config.max_wasm_stack(1 << 20).async_stack_size(5 << 19);
    config
}

/// Machine code for any processor of the `target` triple.
pub fn precompile(wasm: &[u8], target: &str) -> wasmtime::Result<Vec<u8>> {
    machine_code(&Engine::new(config().target(target)?)?, wasm)
}

pub fn machine_code(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    engine.precompile_module(tracking::track_writes(wasm).as_deref().unwrap_or(wasm))
}
