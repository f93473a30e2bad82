//! Resource quantities.

use kube_formats::Quantity;

use super::{Call, Table};
use crate::Value;
use crate::value::Opaque;

pub(super) const FUNCTIONS: Table = &[
    ("quantity(string) Quantity", |call| {
        Ok(Opaque::Quantity(Quantity::parse(call.str(0)).ok_or("the string is not a quantity")?).into())
    }),
    ("isQuantity(string) bool", |call| Ok(Quantity::parse(call.str(0)).is_some().into())),
    ("sign(Quantity) int", |call| Ok(quantity(call, 0).sign().into())),
    (".isGreaterThan(Quantity, Quantity) bool", |call| Ok((quantity(call, 0) > quantity(call, 1)).into())),
    (".isLessThan(Quantity, Quantity) bool", |call| Ok((quantity(call, 0) < quantity(call, 1)).into())),
    (".compareTo(Quantity, Quantity) int", |call| {
        Ok((quantity(call, 0).cmp(&quantity(call, 1)) as i64).into())
    }),
    (".asApproximateFloat(Quantity) double", |call| Ok(Value::Double(quantity(call, 0).as_float()))),
    (".asInteger(Quantity) int", |call| {
        Ok(quantity(call, 0).as_integer().ok_or("the quantity is not an integer")?.into())
    }),
    (".isInteger(Quantity) bool", |call| Ok(quantity(call, 0).as_integer().is_some().into())),
    (".add(Quantity, Quantity) Quantity | .add(Quantity, int) Quantity", |call| {
        Ok(Opaque::Quantity(quantity(call, 0) + quantity(call, 1)).into())
    }),
    (".sub(Quantity, Quantity) Quantity | .sub(Quantity, int) Quantity", |call| {
        Ok(Opaque::Quantity(quantity(call, 0) + -quantity(call, 1)).into())
    }),
];

fn quantity(call: Call<'_, '_>, position: usize) -> Quantity {
    if let Some(Opaque::Quantity(quantity)) = call.opaque(position) {
        *quantity
    } else {
        call.int(position).into()
    }
}
