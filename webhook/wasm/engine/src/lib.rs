//! The wasmtime settings that shape compiled code. The build precompiles the built-ins with them, and the
//! runtime must load with the same ones.

use wasmtime::{Config, Engine};

pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
    config.wasm_multi_memory(false).wasm_memory64(false);
    config
}

/// Machine code for any processor of the `target` triple.
pub fn precompile(wasm: &[u8], target: &str) -> wasmtime::Result<Vec<u8>> {
    Engine::new(config().target(target)?)?.precompile_module(wasm)
}
