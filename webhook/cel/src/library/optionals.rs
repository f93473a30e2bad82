//! Optional values. `or`, `orValue` and the macros are compiled to jumps.

use super::Table;
use crate::Value;

pub(super) const FUNCTIONS: Table = &[
    ("optional.of(A) optional<A>", |call| call.optional(Some(call.args[0].clone()))),
    ("optional.ofNonZeroValue(A) optional<A>", |call| {
        call.optional(Some(call.args[0].clone()).filter(|it| !is_zero(it)))
    }),
    ("optional.none() optional<A>", |call| call.optional(None)),
    (".hasValue(optional<A>) bool", |call| Ok(matches!(call.args[0], Value::Optional(Some(_))).into())),
    (".value(optional<A>) A", |call| match &call.args[0] {
        Value::Optional(Some(value)) => Ok(Value::clone(value)),
        _ => Err("value() of an optional that has none".into()),
    }),
    (".first(list<A>) optional<A>", |call| call.optional(call.list(0)?.get(0, call.spending)?)),
    (".last(list<A>) optional<A>", |call| {
        let list = call.list(0)?;
        call.optional(list.get(list.len().saturating_sub(1), call.spending)?)
    }),
    ("optional.unwrap(list<optional<A>>) list<A> | .unwrapOpt(list<optional<A>>) list<A>", |call| {
        call.new_list(call.items(0)?.into_iter().filter_map(|item| match item {
            Value::Optional(value) => value.as_deref().cloned().map(Ok),
            _ => Some(Err("expected a list of optionals".into())),
        }))
    }),
];

fn is_zero(value: &Value<'_>) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::Duration(0) => true,
        Value::String(_) | Value::Bytes(_) => value.scalar_bytes() == 0,
        Value::List(list) => list.len() == 0,
        Value::Map(map) => map.len() == 0,
        _ => value.as_double() == Some(0.0),
    }
}
