//! Reads YAML and JSON files as kubectl does, finds where a value is written, and edits it in place.

#[expect(dead_code, reason = "spans are kept for locating and editing")]
mod document;
mod error;
mod json;
mod scalar;
mod text;
#[expect(dead_code, reason = "spans are kept for locating and editing")]
mod tree;
mod yaml;

pub use document::{Document, Malformed, read_documents, read_values};
pub use error::SyntaxError;
pub use text::{DecodeError, Text, decode};

/// How deep collections may nest.
pub const MAX_DEPTH: usize = 128;
