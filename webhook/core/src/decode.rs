//! Reads a type from a value that a user wrote.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Says which key does not fit its type and why, as `key.path: cause`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, DecodeError> {
    crate::abi::from_value(value).map_err(DecodeError)
}
