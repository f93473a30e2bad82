//! The functions that are named after a type.

use std::borrow::Cow;

use super::operators::OVERFLOW;
use super::{Call, Table};
use crate::Value;
use crate::error::Result;
use crate::value::{Opaque, Text};

pub(super) const FUNCTIONS: Table = &[
    (
        "dyn(A) dyn | int(int) int | uint(uint) uint | bool(bool) bool | string(string) string | bytes(bytes) bytes | \
         duration(duration) duration | timestamp(timestamp) timestamp",
        |call| Ok(call.args[0].clone()),
    ),
    ("type(A) type", |call| Ok(Value::Type(Text::Shared(call.args[0].type_name().into())))),
    ("int(uint) int | int(double) int | int(duration) int", to_int),
    ("int(string) int", |call| Ok(Value::Int(call.str(0).parse().map_err(|_| "the string is not an int")?))),
    ("uint(int) uint | uint(double) uint", |call| match call.args[0] {
        Value::Double(number) if (0.0..u64::MAX as f64).contains(&number) => Ok(Value::Uint(number as u64)),
        Value::Int(number @ 0..) => Ok(Value::Uint(number as u64)),
        _ => Err(OVERFLOW.into()),
    }),
    ("uint(string) uint", |call| {
        let number = call.str(0).parse().ok().filter(|_| !call.str(0).starts_with('+'));
        Ok(Value::Uint(number.ok_or("the string is not a uint")?))
    }),
    ("double(double) double | double(int) double | double(uint) double", |call| {
        Ok(Value::Double(call.args[0].as_double().unwrap_or_default()))
    }),
    ("double(string) double", |call| {
        let overflows =
            |number: &f64| number.is_infinite() && call.str(0).contains(|c: char| c.is_ascii_digit());
        let number = call.str(0).parse().ok().filter(|number| !overflows(number));
        Ok(Value::Double(number.ok_or("the string is not a double")?))
    }),
    ("bool(string) bool", |call| match call.str(0) {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true.into()),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false.into()),
        _ => Err("the string is not a bool".into()),
    }),
    ("bytes(string) bytes", |call| call.bytes(&[call.str(0).as_bytes()])),
    (
        "string(int) string | string(uint) string | string(double) string | string(bool) string | \
         string(bytes) string | string(duration) string | string(timestamp) string | string(IP) string | \
         string(CIDR) string",
        |call| call.text(to_text(&call.args[0])?),
    ),
];

pub(crate) fn to_text<'v>(value: &'v Value<'_>) -> Result<Cow<'v, str>> {
    Ok(Cow::Owned(match value {
        Value::String(text) | Value::Type(text) => return Ok((**text).into()),
        Value::Bytes(bytes) => {
            return Ok(str::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8")?.into());
        }
        Value::Null => "null".to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Uint(number) => number.to_string(),
        Value::Double(number) => shortest(*number),
        Value::Duration(nanoseconds) => {
            format!("{}s", (nanoseconds / 1_000_000_000) as f64 + (nanoseconds % 1_000_000_000) as f64 / 1e9)
        }
        Value::Timestamp(timestamp) => timestamp.to_string(),
        Value::Opaque(opaque) if let Opaque::Ip(address) = **opaque => address.to_string(),
        Value::Opaque(opaque) if let Opaque::Cidr(network) = **opaque => network.to_string(),
        _ => return Err(format!("a value of type {} has no text", value.type_name()).into()),
    }))
}

fn to_int<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let number = match call.args[0] {
        Value::Uint(number) => number.try_into().ok(),
        Value::Double(number) => (number.abs() < i64::MAX as f64).then_some(number as i64),
        Value::Duration(nanoseconds) => Some(nanoseconds),
        _ => None,
    };
    Ok(Value::Int(number.ok_or(OVERFLOW)?))
}

/// As Go's `%g` writes it.
fn shortest(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if number.is_nan() => "NaN".to_owned(),
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
    }
}
