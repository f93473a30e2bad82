//! All that shapes compiled code. The build precompiles the built-ins this way, and the runtime must load
//! with the same settings.

mod headroom;

pub use headroom::with_headroom;
use wasmtime::{Config, Engine};

pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
    config.wasm_multi_memory(false).wasm_memory64(false);
    config
}

/// Machine code for any processor of the `target` triple.
pub fn precompile(wasm: &[u8], target: &str) -> wasmtime::Result<Vec<u8>> {
    Engine::new(config().target(target)?)?.precompile_module(with_headroom(wasm).as_deref().unwrap_or(wasm))
}
