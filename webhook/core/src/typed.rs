use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads a type from a value. The error is `key.path: cause`.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    // Through text, because a value's own deserializer words a wrong number as just "invalid number".
    crate::abi::parse_naming_the_key(&value.to_string())
}
