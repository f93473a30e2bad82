//! The built-in policies, which `build.rs` compiles from source.

pub struct Builtin {
    pub name: &'static str,
    pub wasm: &'static [u8],
    pub sha256: &'static [u8],
    /// `wasm` as machine code for this binary's target, so that starting compiles nothing.
    pub machine_code: &'static [u8],
}

/// The four that run by default, and then the library.
pub static BUILTINS: &[Builtin] = &include!(concat!(env!("OUT_DIR"), "/builtins.rs"));
