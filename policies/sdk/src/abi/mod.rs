//! The constants and types of the ABI, which the host and the SDK share.

mod edit;
mod path;
mod typed;

pub use edit::{Action, Edit, EditError, apply};
pub use path::{Path, Step, field_steps};
pub use typed::from_value;

/// The low bits of a handle give the kind of value that it names.
pub mod kind {
    pub const BITS: u32 = 3;
    pub const MASK: u32 = 7;
    pub const ABSENT: u32 = 0;
    pub const NULL: u32 = 1;
    pub const FALSE: u32 = 2;
    pub const TRUE: u32 = 3;
    pub const NUMBER: u32 = 4;
    pub const STRING: u32 = 5;
    pub const ARRAY: u32 = 6;
    pub const OBJECT: u32 = 7;
}

/// The handle that names no place, and so ends an iteration.
pub const NOWHERE: u32 = 0;

pub mod root {
    pub const OBJECT: u32 = 0;
    pub const OLD_OBJECT: u32 = 1;
    pub const REQUEST: u32 = 2;
    pub const SETTINGS: u32 = 3;
    pub const CLUSTER: u32 = 4;
}

/// The forms in which `read` copies a node out.
pub mod form {
    pub const TEXT: u32 = 0;
    pub const KEY: u32 = 1;
    pub const JSON: u32 = 2;
    pub const PATH: u32 = 3;
}

pub mod action {
    pub const SET: u32 = 0;
    pub const REMOVE: u32 = 1;
    pub const APPEND: u32 = 2;
    pub const INSERT_BEFORE: u32 = 3;
}

pub mod report {
    pub const DENY: u32 = 0;
    pub const WARN: u32 = 1;
    pub const EXPLAIN: u32 = 2;
}

/// A report's stable code.
pub mod code {
    /// An optional exported global. It holds the address of two `u32`s, the pointer and the length of a code,
    /// which the host reads at each `report`. Unlike an import, it does no harm on a host that predates it.
    pub const EXPORT: &str = "wasmgate_code";

    /// Empty text is no code. The few characters allowed need no quoting in a label, a log or a config file.
    pub fn parse(text: &[u8]) -> Result<Option<String>, &'static str> {
        let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        if text.len() > 63 || !text.iter().all(is_allowed) {
            return Err("a report's code must be at most 63 ASCII letters, digits, '-', '_' and '.'");
        }
        Ok((!text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned()))
    }
}

pub mod level {
    pub const DEBUG: u32 = 0;
    pub const INFO: u32 = 1;
    pub const WARN: u32 = 2;
    pub const ERROR: u32 = 3;
}
