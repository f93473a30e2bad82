//! The list functions of Kubernetes and of CEL's extensions, and sets.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::RandomState;

use super::operators::{add, contains};
use super::{Call, Table};
use crate::Value;
use crate::error::Result;
use crate::spending::Spending;
use crate::value::List;

/// The signatures of a method of lists whose elements have an order.
macro_rules! of_ordered {
    ($name:literal, bool) => {
        of_ordered!(@each $name: "int" "bool", "uint" "bool", "double" "bool", "bool" "bool", "duration" "bool",
            "timestamp" "bool", "string" "bool", "bytes" "bool")
    };
    ($name:literal, element) => {
        of_ordered!(@each $name: "int" "int", "uint" "uint", "double" "double", "bool" "bool", "duration" "duration",
            "timestamp" "timestamp", "string" "string", "bytes" "bytes")
    };
    (@each $name:literal: $element:literal $result:literal $(, $elements:literal $results:literal)*) => {
        concat!($name, "(list<", $element, ">) ", $result $(, " | ", $name, "(list<", $elements, ">) ", $results)*)
    };
}

pub(super) const FUNCTIONS: Table = &[
    (of_ordered!(".isSorted", bool), |call| {
        let items = ordered_items(call)?;
        Ok(items.windows(2).all(|pair| pair[0].compare(&pair[1]) != Some(Ordering::Greater)).into())
    }),
    (of_ordered!(".min", element), |call| extreme(ordered_items(call)?, Ordering::Less)),
    (of_ordered!(".max", element), |call| extreme(ordered_items(call)?, Ordering::Greater)),
    (".sum(list<int>) int", |call| sum(call, Value::Int(0))),
    (".sum(list<uint>) uint", |call| sum(call, Value::Uint(0))),
    (".sum(list<double>) double", |call| sum(call, Value::Double(0.0))),
    (".sum(list<duration>) duration", |call| sum(call, Value::Duration(0))),
    (".indexOf(list<A>, A) int", |call| Ok(positions(call)?.first().copied().unwrap_or(-1).into())),
    (".lastIndexOf(list<A>, A) int", |call| Ok(positions(call)?.last().copied().unwrap_or(-1).into())),
    (".includes(dyn, dyn) bool", |call| match &call.args[0] {
        list @ Value::List(_) => Ok(contains(list, &call.args[1], call.spending)?.into()),
        single => Ok(single.equals(&call.args[1], call.spending)?.into()),
    }),
    (".slice(list<A>, int, int) list<A>", |call| {
        let (list, start, end) = (call.list(0)?, call.int(1), call.int(2));
        if start < 0 || start > end || end > list.len() as i64 {
            return Err("index out of range".into());
        }
        call.new_list((start..end).filter_map(|index| list.get(index as usize, call.spending).transpose()))
    }),
    (".flatten(list<list<A>>) list<A> | .flatten(list<dyn>, int) list<dyn>", |call| {
        let depth = call.optional_int(1).unwrap_or(1).try_into().map_err(|_| "the depth is negative")?;
        let mut items = Vec::new();
        flatten(call.list(0)?, depth, &mut items, call.spending)?;
        call.new_list(items.into_iter().map(Ok))
    }),
    (".sort(list<A>) list<A>", |call| {
        call.items(0).and_then(|items| sorted_by_keys(&items, &items, call.spending))
    }),
    (".reverse(list<A>) list<A>", |call| call.new_list(call.items(0)?.into_iter().rev().map(Ok))),
    (".distinct(list<A>) list<A>", |call| {
        let mut seen = Set::new(call.spending);
        let items = call.list(0)?.items(call.spending);
        call.new_list(
            items.filter_map(|item| item.and_then(|it| Ok(seen.insert(&it)?.then_some(it))).transpose()),
        )
    }),
    ("lists.range(int) list<int>", |call| call.new_list((0..call.int(0)).map(|number| Ok(number.into())))),
    ("sets.contains(list<A>, list<A>) bool", |call| Ok(memberships(call, 0, 1)?.iter().all(|it| *it).into())),
    ("sets.intersects(list<A>, list<A>) bool", |call| Ok(memberships(call, 0, 1)?.contains(&true).into())),
    ("sets.equivalent(list<A>, list<A>) bool", |call| {
        Ok([memberships(call, 0, 1)?, memberships(call, 1, 0)?].iter().flatten().all(|it| *it).into())
    }),
];

struct Set<'s, 'a> {
    by_fingerprint: HashMap<u64, Vec<Value<'a>>>,
    hasher: RandomState,
    spending: &'s Spending<'a>,
}

impl<'s, 'a> Set<'s, 'a> {
    fn new(spending: &'s Spending<'a>) -> Self {
        Self { by_fingerprint: HashMap::new(), hasher: RandomState::new(), spending }
    }

    /// Returns whether the value is new.
    fn insert(&mut self, value: &Value<'a>) -> Result<bool> {
        let (fingerprint, is_known) = self.find(value)?;
        if !is_known {
            self.spending.allocate(6 * size_of::<Value<'_>>())?;
            self.by_fingerprint.entry(fingerprint).or_default().push(value.clone());
        }
        Ok(!is_known)
    }

    fn find(&self, value: &Value<'_>) -> Result<(u64, bool)> {
        let fingerprint = value.fingerprint(&self.hasher, self.spending)?;
        for member in self.by_fingerprint.get(&fingerprint).into_iter().flatten() {
            if member.equals(value, self.spending)? {
                return Ok((fingerprint, true));
            }
        }
        Ok((fingerprint, false))
    }
}

/// For each element of the argument at `tested`, whether the one at `members` has it.
fn memberships(call: Call<'_, '_>, members: usize, tested: usize) -> Result<Vec<bool>> {
    let mut set = Set::new(call.spending);
    call.list(members)?.items(call.spending).try_for_each(|item| set.insert(&item?).map(drop))?;
    call.list(tested)?.items(call.spending).map(|item| Ok(set.find(&item?)?.1)).collect()
}

pub(crate) fn sorted_by_keys<'a>(
    items: &[Value<'a>],
    keys: &[Value<'_>],
    spending: &Spending<'_>,
) -> Result<Value<'a>> {
    if !keys.iter().all(|key| key.type_name() == keys[0].type_name() && key.compare(key).is_some()) {
        return Err("only values of one type, which has an order, can be sorted".into());
    }
    let rounds = keys.len().max(1).ilog2() as usize;
    keys.iter().try_for_each(|key| spending.read(rounds * (32 + key.scalar_bytes())))?;
    let mut order: Vec<_> = (0..items.len()).collect();
    order.sort_by(|one, other| keys[*one].compare(&keys[*other]).unwrap_or(Ordering::Equal));
    List::build(order.into_iter().map(|position| Ok(items[position].clone())), spending)
}

fn ordered_items<'a>(call: Call<'_, 'a>) -> Result<Vec<Value<'a>>> {
    let items = call.items(0)?;
    for item in items.iter().filter(|item| !matches!(item, Value::Double(_))) {
        item.order(item, call.spending)?;
    }
    Ok(items)
}

pub(super) fn extreme(items: Vec<Value<'_>>, better: Ordering) -> Result<Value<'_>> {
    let best =
        items.into_iter().reduce(|best, item| if item.compare(&best) == Some(better) { item } else { best });
    Ok(best.ok_or("an empty list has no least or greatest element")?)
}

/// `zero` is the sum of an empty list. Otherwise the elements decide the type.
fn sum<'a>(call: Call<'_, 'a>, zero: Value<'a>) -> Result<Value<'a>> {
    let items = call.items(0)?;
    let zero = match items.first() {
        Some(Value::Uint(_)) => Value::Uint(0),
        Some(Value::Double(_)) => Value::Double(0.0),
        Some(Value::Duration(_)) => Value::Duration(0),
        _ => zero,
    };
    items.iter().try_fold(zero, |sum, item| add(&sum, item))
}

fn positions(call: Call<'_, '_>) -> Result<Vec<i64>> {
    let mut positions = Vec::new();
    for (item, position) in call.list(0)?.items(call.spending).zip(0..) {
        positions.extend(item?.equals(&call.args[1], call.spending)?.then_some(position));
    }
    Ok(positions)
}

fn flatten<'a>(
    list: &List<'a>,
    depth: u64,
    into: &mut Vec<Value<'a>>,
    spending: &Spending<'_>,
) -> Result<()> {
    list.items(spending).try_for_each(|item| match item? {
        Value::List(inner) if depth > 0 => flatten(&inner, depth - 1, into, spending),
        other => spending.allocate(size_of::<Value<'_>>()).map(|()| into.push(other)),
    })
}
