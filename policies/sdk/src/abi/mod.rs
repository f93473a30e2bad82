//! What the host and its guests agree on. The host is built from this module too.

mod edit;
mod path;
mod typed;

pub use edit::{Action, Edit, EditError, apply};
pub use path::{Path, Step};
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

pub mod level {
    pub const DEBUG: u32 = 0;
    pub const INFO: u32 = 1;
    pub const WARN: u32 = 2;
    pub const ERROR: u32 = 3;
}
