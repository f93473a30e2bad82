//! The codes of this policy's findings. Users' exceptions and tests name them, so they never change.

pub const FORWARDING_LOOP: &str = "forwarding-loop";
pub const POSSIBLE_LOOP: &str = "possible-loop";
pub const POD_RESOLVERS: &str = "pod-resolvers";
pub const FILE_NOT_IN_POD: &str = "file-not-in-pod";
pub const UNUSABLE_UPSTREAM: &str = "unusable-upstream";
pub const INVALID_SYNTAX: &str = "invalid-syntax";
pub const TOO_LARGE: &str = "too-large";
pub const PLACEHOLDER: &str = "unexpanded-placeholder";
pub const NO_UPSTREAM: &str = "no-upstream";
