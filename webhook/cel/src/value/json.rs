//! Turns the result of a mutation into JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value as Json;

use super::{List, Map, Value};
use crate::error::Result;
use crate::library::to_text;
use crate::spending::Spending;

/// The approximate size of one JSON value with its key and its share of the map.
const BYTES_PER_VALUE: usize = 128;

impl Value<'_> {
    /// `place` is the type name that a literal must have here, such as `Object.spec`, where one is required.
    pub(crate) fn to_json(&self, place: Option<&str>, spending: &Spending<'_>) -> Result<Json> {
        spending.allocate(BYTES_PER_VALUE + self.scalar_bytes())?;
        Ok(match self {
            Self::Null => Json::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(number) => (*number).into(),
            Self::Uint(number) => (*number).into(),
            // Go writes a whole number without a fraction, so that an integer field takes it.
            Self::Double(number) if number.fract() == 0.0 && number.abs() < 1e18 => (*number as i64).into(),
            Self::Double(number) => {
                serde_json::Number::from_f64(*number).ok_or("JSON has no infinity or NaN")?.into()
            }
            Self::String(text) => (**text).into(),
            Self::Bytes(bytes) => STANDARD.encode(bytes).into(),
            Self::Duration(_) | Self::Timestamp(_) => to_text(self)?.into_owned().into(),
            Self::List(List::Json(node)) | Self::Map(Map::Json(node)) => {
                spending.allocate(node.raw().len() + node.value_count() * BYTES_PER_VALUE)?;
                node.to_value()
            }
            Self::List(list) => {
                list.items(spending).map(|item| item?.to_json(place, spending)).collect::<Result<_>>()?
            }
            Self::Map(map) => Json::Object(map_to_json(map, place, spending)?),
            Self::Optional(Some(value)) => value.to_json(place, spending)?,
            _ => return Err(format!("a value of type {} cannot be written as JSON", self.type_name()).into()),
        })
    }
}

fn map_to_json(
    map: &Map<'_>,
    place: Option<&str>,
    spending: &Spending<'_>,
) -> Result<serde_json::Map<String, Json>> {
    let own = map.type_name().filter(|name| *name != "JSONPatch");
    if let Some((own, place)) = own.zip(place).filter(|(own, place)| own != place) {
        return Err(format!("a literal of type {own} stands where {place} belongs").into());
    }
    let member = |entry: Result<(Value<'_>, Value<'_>)>| {
        let (key, value) = entry?;
        let key = key.as_str().ok_or("the keys of a JSON object must be strings")?;
        spending.allocate(key.len())?;
        let place = own.map(|own| format!("{own}.{key}"));
        Ok((key.to_owned(), value.to_json(place.as_deref(), spending)?))
    };
    map.entries(spending).map(member).collect()
}
