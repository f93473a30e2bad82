//! The codes of this policy's findings. Users' exceptions and tests name them, so they never change.

pub const CONVERTED: &str = "converted";
pub const HALF_MIGRATED: &str = "half-migrated";
pub const CONVERSION_WARNING: &str = "conversion-warning";
pub const CANNOT_CONVERT: &str = "cannot-convert";
pub const REMOVED_KIND: &str = "removed-kind";
pub const REMOVED_FIELD: &str = "removed-field";
pub const UNSERVED_VERSION: &str = "unserved-version";
pub const OPT_IN_VERSION: &str = "opt-in-version";
pub const UNREACHABLE_VERSION: &str = "unreachable-version";
