//! Reads a type from a value, with errors in the terms of YAML and not of Rust.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Value};

/// The error is `key.path: cause`.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(Reader(value)).map_err(|error| {
        let mut cause = error.inner().to_string();
        if cause.starts_with("data did not match any variant") {
            cause = "it has none of the forms that are allowed here".to_owned();
        }
        match error.path().iter().next() {
            Some(_) => format!("{}: {cause}", error.path()),
            None => cause,
        }
    })
}

/// Unlike the deserializer of `Value`, this one never reads a list as the fields of a struct.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a Value);

impl Reader<'_> {
    fn expect(self, fits: bool, wanted: impl FnOnce() -> String) -> Result<Self, Error> {
        let found = match self.0 {
            _ if fits => return Ok(self),
            Value::Null => "an empty value".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "a map".to_owned(),
            scalar => scalar.to_string(),
        };
        Err(Error::custom(format_args!("expected {}, not {found}", wanted())))
    }
}

fn quoted(names: &[&str]) -> String {
    format!("`{}`", names.join("`, `"))
}

macro_rules! scalars {
    ($($($method:ident)+: $fits:ident, $wanted:literal;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.expect(self.0.$fits(), || $wanted.to_owned())?.0.$method(visitor)
        }
    )+)+};
}

macro_rules! integers {
    ($($method:ident $type:ty),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let fits = self.0.as_number().is_some_and(|number| number.to_string().parse::<$type>().is_ok());
            let wanted = || match <$type>::BITS {
                ..=16 => format!("a whole number from {} to {}", <$type>::MIN, <$type>::MAX),
                _ if self.0.is_i64() => format!("a number from {} to {}", <$type>::MIN, <$type>::MAX),
                _ => "a whole number".to_owned(),
            };
            self.expect(fits, wanted)?.0.$method(visitor)
        }
    )+};
}

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => SeqDeserializer::new(items.iter().map(Reader)).deserialize_any(visitor),
            Value::Object(map) => {
                MapDeserializer::new(map.iter().map(|(key, value)| (key.as_str(), Reader(value))))
                    .deserialize_any(visitor)
            }
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect(self.0.is_array(), || "a list".to_owned())?.deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.expect(self.0.is_object(), || "a map".to_owned())?.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let wanted = || match keys {
            [] => "a map".to_owned(),
            _ => format!("a map (with keys such as {})", quoted(&keys[..keys.len().min(3)])),
        };
        self.expect(self.0.is_object(), wanted)?.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let fits = self.0.is_string() || self.0.as_object().is_some_and(|map| map.len() == 1);
        self.expect(fits, || format!("one of {}", quoted(choices)))?
            .0
            .deserialize_enum(name, choices, visitor)
    }

    scalars! {
        deserialize_bool: is_boolean, "true or false";
        deserialize_f32 deserialize_f64: is_number, "a number";
        deserialize_char deserialize_str deserialize_string: is_string, "a string";
    }

    integers! {
        deserialize_i8 i8, deserialize_i16 i16, deserialize_i32 i32, deserialize_i64 i64, deserialize_i128 i128,
        deserialize_u8 u8, deserialize_u16 u16, deserialize_u32 u32, deserialize_u64 u64, deserialize_u128 u128
    }

    serde::forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Reader<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Sample {
        inner: Option<Box<Sample>>,
        names: Vec<String>,
        ports: BTreeMap<String, u16>,
        count: u32,
        on: bool,
        mode: Option<Mode>,
        either: Option<Either>,
        free: Value,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    enum Mode {
        Fail,
        Ignore,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(untagged)]
    enum Either {
        One(String),
        Many(Vec<String>),
    }

    #[test]
    fn it_reads_what_serde_json_reads() {
        let text = r#"{"inner": {"inner": null, "names": ["a"], "either": ["b"]}, "ports": {"a": 80}, "on": true,
            "mode": "Fail", "free": [1.30, 9007199254740993, 1e400, {"a": null}]}"#;
        let value = serde_json::from_str(text).expect("JSON");
        assert_eq!(from_value::<Sample>(&value), Ok(serde_json::from_str(text).expect("a sample")));
    }

    #[test]
    fn a_mismatch_names_no_rust_type() {
        for (value, error) in [
            (json!(7), "expected a map (with keys such as `inner`, `names`, `ports`), not 7"),
            (
                json!({"inner": []}),
                "inner: expected a map (with keys such as `inner`, `names`, `ports`), not a list",
            ),
            (json!({"names": "a"}), "names: expected a list, not \"a\""),
            (json!({"names": [null]}), "names[0]: expected a string, not an empty value"),
            (json!({"ports": {"a": 70000}}), "ports.a: expected a whole number from 0 to 65535, not 70000"),
            (json!({"count": "2s"}), "count: expected a whole number, not \"2s\""),
            (json!({"count": -1}), "count: expected a number from 0 to 4294967295, not -1"),
            (json!({"on": {}}), "on: expected true or false, not a map"),
            (json!({"mode": true}), "mode: expected one of `Fail`, `Ignore`, not true"),
            (json!({"either": 1}), "either: it has none of the forms that are allowed here"),
        ] {
            assert_eq!(from_value::<Sample>(&value), Err(error.to_owned()));
        }
    }
}
