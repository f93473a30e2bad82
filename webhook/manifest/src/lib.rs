//! Reads YAML and JSON files as kubectl does, finds where a value is written, and edits it in place.

mod dialect;
mod document;
mod edit;
mod error;
mod json;
mod layout;
mod likely_cause;
mod list;
mod locate;
mod repeats;
mod replace;
mod scalar;
mod splice;
mod text;
mod tree;
mod yaml;

pub use document::{Document, Malformed, read_documents, read_objects, read_values};
pub use edit::{EditError, Edited};
pub use error::SyntaxError;
pub use replace::replace_file;
pub use splice::splice;
pub use text::{DecodeError, Text, decode, read_at_most};
pub use wasmgate_sdk::abi::Step;

/// How deep collections may nest.
pub const MAX_DEPTH: usize = 128;
