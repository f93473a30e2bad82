//! The libFuzzer entry. `tests/fuzz/run` builds it and names the target.
#![cfg_attr(feature = "libfuzzer", no_main)]

#[cfg(feature = "libfuzzer")]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static TARGET: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap_or_default());
    wasmgate_fuzz::check(&TARGET, input);
});

#[cfg(not(feature = "libfuzzer"))]
fn main() {
    eprintln!("run tests/fuzz/run");
}
