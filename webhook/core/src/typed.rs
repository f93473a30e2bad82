use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads a type from a value. The error is `key.path: cause`.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    // Through text, because a value's own deserializer words a wrong number as just "invalid number".
    let text = value.to_string();
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
        let cause = error.inner().to_string();
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
        match error.path().iter().next() {
            Some(_) => format!("{}: {cause}", error.path()),
            None => cause.to_owned(),
        }
    })
}
