//! Arithmetic, comparison and membership.

use super::{Call, Table, size};
use crate::Value;
use crate::error::Result;
use crate::spending::Spending;

/// The signatures of an operator that compares.
macro_rules! ordering {
    ($name:literal) => {
        ordering!($name: "int, int" "string, string" "double, double" "uint, uint" "bool, bool" "bytes, bytes"
            "duration, duration" "timestamp, timestamp" "int, double" "double, int" "int, uint" "uint, int"
            "uint, double" "double, uint")
    };
    ($name:literal: $first:literal $($rest:literal)*) => {
        concat!($name, "(", $first, ") bool" $(, " | ", $name, "(", $rest, ") bool")*)
    };
}

pub(super) const FUNCTIONS: Table = &[
    ("_==_(A, A) bool", |call| Ok(call.args[0].equals(&call.args[1], call.spending)?.into())),
    ("_!=_(A, A) bool", |call| Ok((!call.args[0].equals(&call.args[1], call.spending)?).into())),
    (ordering!("_<_"), |call| Ok(call.args[0].order(&call.args[1], call.spending)?.is_lt().into())),
    (ordering!("_<=_"), |call| Ok(call.args[0].order(&call.args[1], call.spending)?.is_le().into())),
    (ordering!("_>_"), |call| Ok(call.args[0].order(&call.args[1], call.spending)?.is_gt().into())),
    (ordering!("_>=_"), |call| Ok(call.args[0].order(&call.args[1], call.spending)?.is_ge().into())),
    ("!_(bool) bool", |call| Ok(matches!(call.args[0], Value::Bool(false)).into())),
    ("-_(int) int", |call| Ok(call.int(0).checked_neg().ok_or(OVERFLOW)?.into())),
    ("-_(double) double", |call| Ok(Value::Double(-call.args[0].as_double().unwrap_or_default()))),
    (
        "_+_(int, int) int | _+_(uint, uint) uint | _+_(double, double) double | _+_(duration, duration) duration",
        |call| add(&call.args[0], &call.args[1]),
    ),
    (
        "_-_(int, int) int | _-_(uint, uint) uint | _-_(double, double) double | _-_(duration, duration) duration",
        |call| arithmetic(&call.args[0], &call.args[1], i128::checked_sub, |left, right| left - right),
    ),
    ("_*_(int, int) int | _*_(uint, uint) uint | _*_(double, double) double", |call| {
        arithmetic(&call.args[0], &call.args[1], i128::checked_mul, |left, right| left * right)
    }),
    ("_/_(int, int) int | _/_(uint, uint) uint | _/_(double, double) double", divide),
    ("_%_(int, int) int | _%_(uint, uint) uint", |call| {
        divide(call)?;
        arithmetic(&call.args[0], &call.args[1], i128::checked_rem, |left, right| left % right)
    }),
    ("_+_(string, string) string", |call| call.text([call.str(0), call.str(1)].concat())),
    ("_+_(bytes, bytes) bytes", |call| match call.args {
        [Value::Bytes(left), Value::Bytes(right)] => call.bytes(&[left, right]),
        _ => Err(call.wrong_type(0)),
    }),
    ("_+_(list<A>, list<A>) list<A>", |call| match (call.list(0)?, call.list(1)?) {
        (_, right) if right.len() == 0 => Ok(call.args[0].clone()),
        (left, right) => call.new_list(left.items(call.spending).chain(right.items(call.spending))),
    }),
    ("@in(A, list<A>) bool | @in(A, map<A,B>) bool", |call| {
        Ok(contains(&call.args[1], &call.args[0], call.spending)?.into())
    }),
    ("size(string) int | .size(string) int", |call| size(call.str(0).chars().count())),
    ("size(bytes) int | .size(bytes) int", |call| size(call.args[0].scalar_bytes())),
    ("size(list<A>) int | .size(list<A>) int | size(map<A,B>) int | .size(map<A,B>) int", |call| match &call
        .args[0]
    {
        Value::Map(map) => size(map.len()),
        _ => size(call.list(0)?.len()),
    }),
];

pub(super) const OVERFLOW: &str = "the result is out of range";

pub(super) fn add<'a>(left: &Value<'_>, right: &Value<'_>) -> Result<Value<'a>> {
    arithmetic(left, right, i128::checked_add, |left, right| left + right)
}

pub(super) fn contains(container: &Value<'_>, wanted: &Value<'_>, spending: &Spending<'_>) -> Result<bool> {
    match container {
        Value::Map(map) => Ok(map.contains(wanted)),
        Value::List(list) => {
            let mut comparisons = list.items(spending).map(|item| item?.equals(wanted, spending));
            comparisons.find(|equal| *equal != Ok(false)).unwrap_or(Ok(false))
        }
        _ => Ok(false),
    }
}

fn divide<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    if matches!(call.args[1], Value::Int(0) | Value::Uint(0)) {
        return Err("division by zero".into());
    }
    arithmetic(&call.args[0], &call.args[1], i128::checked_div, |left, right| left / right)
}

fn arithmetic<'a>(
    left: &Value<'_>,
    right: &Value<'_>,
    on_integers: fn(i128, i128) -> Option<i128>,
    on_doubles: fn(f64, f64) -> f64,
) -> Result<Value<'a>> {
    let signed = |left: i64, right: i64| on_integers(left.into(), right.into())?.try_into().ok();
    let result = match (left, right) {
        (Value::Int(left), Value::Int(right)) => signed(*left, *right).map(Value::Int),
        (Value::Duration(left), Value::Duration(right)) => signed(*left, *right).map(Value::Duration),
        (Value::Uint(left), Value::Uint(right)) => {
            on_integers((*left).into(), (*right).into()).and_then(|it| it.try_into().ok()).map(Value::Uint)
        }
        (Value::Double(left), Value::Double(right)) => Some(Value::Double(on_doubles(*left, *right))),
        _ => return Err(format!("no such overload: {} + {}", left.type_name(), right.type_name()).into()),
    };
    Ok(result.ok_or(OVERFLOW)?)
}
