//! Fields and elements. Once one step of a path is optional, so are those after it.

use super::unexpected;
use crate::Value;
use crate::error::Result;
use crate::spending::Spending;

pub(super) fn select<'a>(
    operand: &Value<'a>,
    field: &str,
    is_optional: bool,
    spending: &Spending<'_>,
) -> Result<Value<'a>> {
    step(operand, &field.into(), is_optional, spending)?.ok_or_else(|| format!("no such key: {field}").into())
}

pub(super) fn index<'a>(
    operand: &Value<'a>,
    key: &Value<'_>,
    is_optional: bool,
    spending: &Spending<'_>,
) -> Result<Value<'a>> {
    let missing = if matches!(operand, Value::List(_)) { "index out of range" } else { "no such key" };
    step(operand, key, is_optional, spending)?.ok_or_else(|| missing.into())
}

pub(super) fn has(operand: &Value<'_>, field: &str) -> Result<bool> {
    match operand {
        Value::Map(map) => Ok(map.contains(&field.into())),
        Value::Optional(Some(value)) => has(value, field),
        Value::List(_) => Err(unexpected("a map", operand)),
        _ => Ok(false),
    }
}

fn step<'a>(
    operand: &Value<'a>,
    key: &Value<'_>,
    is_optional: bool,
    spending: &Spending<'_>,
) -> Result<Option<Value<'a>>> {
    let found = match operand {
        Value::Optional(None) => return Ok(Some(operand.clone())),
        Value::Optional(Some(value)) => return step(value, key, true, spending),
        Value::Map(map) => map.get(key, spending)?,
        Value::List(list) => match key.as_double().filter(|index| index.fract() == 0.0) {
            Some(index) if index < 0.0 => None,
            Some(index) => list.get(index as usize, spending)?,
            None => return Err(unexpected("a whole number as the index of a list", key)),
        },
        _ => None,
    };
    if is_optional { Value::optional(found, spending).map(Some) } else { Ok(found) }
}
