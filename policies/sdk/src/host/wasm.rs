#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

mod imports {
    #[link(wasm_import_module = "wasmgate_v1")]
    unsafe extern "C" {
        pub safe fn root(which: u32) -> u32;
        pub safe fn first(node: u32) -> u32;
        pub safe fn next(node: u32) -> u32;
        pub safe fn get(node: u32, key: *const u8, key_len: usize) -> u32;
        pub fn read(form: u32, node: u32, buffer: *mut u8, capacity: usize) -> usize;
        pub safe fn lookup(query: *const u8, query_len: usize) -> u32;
        pub safe fn edit(action: u32, node: u32, json: *const u8, json_len: usize);
        pub safe fn report(kind: u32, node: u32, start: usize, end: usize, text: *const u8, text_len: usize);
        pub safe fn log(level: u32, text: *const u8, text_len: usize);
        pub safe fn fail(text: *const u8, text_len: usize);
    }
}

pub(crate) use imports::{first, next, root};

/// The pointer and the length of the next report's code. See [`crate::abi::code::EXPORT`].
#[unsafe(export_name = "wasmgate_code")]
static CODE: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];

pub(crate) fn get(node: u32, key: &str) -> u32 {
    imports::get(node, key.as_ptr(), key.len())
}

/// Copies as much as fits and returns the whole length.
pub(crate) fn read_into(form: u32, node: u32, buffer: &mut [u8]) -> usize {
    // SAFETY: the host writes at most `buffer.len()` bytes.
    unsafe { imports::read(form, node, buffer.as_mut_ptr(), buffer.len()) }
}

pub(crate) fn lookup(query: &str) -> u32 {
    imports::lookup(query.as_ptr(), query.len())
}

pub(crate) fn edit(action: u32, node: u32, json: &str) {
    imports::edit(action, node, json.as_ptr(), json.len());
}

pub(crate) fn report(kind: u32, node: u32, span: Range<usize>, code: &str, text: &str) {
    CODE[0].store(code.as_ptr().expose_provenance(), Relaxed);
    CODE[1].store(code.len(), Relaxed);
    imports::report(kind, node, span.start, span.end, text.as_ptr(), text.len());
}

pub(crate) fn log(level: u32, text: &str) {
    imports::log(level, text.as_ptr(), text.len());
}

pub(crate) fn fail(text: &str) {
    imports::fail(text.as_ptr(), text.len());
}
