//! The codes of this policy's findings. Users' exceptions and tests name them, so they never change.

pub const UNSET: &str = "resolv-conf-unset";
pub const EMPTY: &str = "resolv-conf-empty";
pub const STUB: &str = "resolv-conf-stub";
pub const MISSING: &str = "resolv-conf-missing";
pub const LOOPBACK: &str = "resolv-conf-loopback";
pub const MISSPELT_KEY: &str = "misspelt-key";
pub const INVALID_SYNTAX: &str = "invalid-syntax";
pub const TOO_LARGE: &str = "too-large";
pub const OS_HINT: &str = "os-hint";
pub const NODES_DISAGREE: &str = "nodes-disagree";
