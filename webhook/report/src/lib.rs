//! Findings as text, table, JSON, SARIF and GitHub annotations. Every function returns a string, and prints nothing.

mod annotation;
mod file;
mod github;
mod json;
mod sarif;
mod table;
mod text;

pub use file::{FileFinding, FileReport, Origin, Remark, Totals};
pub use github::github;
pub use json::json;
pub use sarif::sarif;
pub use table::Table;
pub use text::text;
use wasmgate_core::Level;

/// The codes of the findings that `check` and `fix` make themselves.
pub mod code {
    /// A file could not be read, parsed or written.
    pub const INPUT: &str = "input";
    /// A kustomization was changed with its objects, or kept them from being written.
    pub const KUSTOMIZE: &str = "kustomize";
    pub const NOT_CHECKED: &str = "not-checked";
    pub const UNKNOWN_FIELD: &str = "unknown-field";
    pub const UNKNOWN_KIND: &str = "unknown-kind";
}

/// A level as a person reads it.
pub fn level_name(level: Level) -> &'static str {
    match level {
        Level::Error => "error",
        Level::Refused => "refused",
        Level::Changed => "change",
        Level::NotChecked => "not checked",
        Level::Warning => "warning",
    }
}

/// Such as `1 object` or `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
