//! Recognises a removed key that comes back under another name or deeper down, so that its text can move.

use std::collections::HashSet;

use serde_json::Value;

use super::block::Member;

/// How many removed keys of one mapping are followed. It keeps a wholesale rewrite linear.
pub(super) const MAX_DONORS: usize = 32;

/// A removed entry whose text may be used again.
pub(super) struct Donor<'a> {
    pub member: Member<'a>,
    pub name: &'a str,
    pub value: &'a Value,
    pub leaves: Leaves<'a>,
    pub used: bool,
}

/// The strings and numbers in a value, which outlive a change of its shape.
pub(super) struct Leaves<'a>(HashSet<&'a str>);

impl<'a> Leaves<'a> {
    pub fn of(value: &'a Value) -> Self {
        let (mut leaves, mut pending) = (HashSet::new(), vec![value]);
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => leaves.extend([text.as_str()]),
                Value::Number(number) => leaves.extend([number.as_str()]),
                Value::Array(items) => pending.extend(items),
                Value::Object(object) => pending.extend(object.values()),
                Value::Null | Value::Bool(_) => {}
            }
        }
        Self(leaves)
    }

    pub fn mostly_in(&self, other: &Self) -> bool {
        2 * self.0.intersection(&other.0).count() > self.0.len()
    }
}

/// Finds the removed entry that `key: value` most likely came from. The nearest one wins.
pub(super) fn find(donors: &[Donor], key: &str, value: &Value) -> Option<usize> {
    if donors.is_empty() {
        return None;
    }
    let leaves = Leaves::of(value);
    let is_collection = value.is_object() || value.is_array();
    let same_kind = |donor: &Donor| {
        (donor.value.is_object(), donor.value.is_array()) == (value.is_object(), value.is_array())
    };
    // A moved value may have gained or lost most of its content.
    let overlap = |donor: &Donor| [donor.leaves.mostly_in(&leaves), leaves.mostly_in(&donor.leaves)];
    let moved = |donor: &Donor| {
        donor.name == key && same_kind(donor) && (donor.value == value || overlap(donor).contains(&true))
    };
    let renamed = |donor: &Donor| {
        same_kind(donor)
            && (is_collection || !donor.used)
            && match overlap(donor) {
                [true, true] => true,
                [false, false] => false,
                _ => shares_a_key(donor.value, value),
            }
            && !holds_key(value, donor.name)
    };
    let unused_first = |fits: &dyn Fn(&Donor) -> bool| {
        let fitting = donors.iter().enumerate().filter(|(_, donor)| fits(donor));
        // Of siblings with one value, the first pairs with the first.
        fitting
            .max_by_key(|(at, donor)| (!donor.used, donor.member.column, usize::MAX - at))
            .map(|(at, _)| at)
    };
    unused_first(&moved).or_else(|| unused_first(&renamed))
}

fn shares_a_key(old: &Value, new: &Value) -> bool {
    old.as_object().is_some_and(|old| old.keys().any(|key| new.get(key).is_some()))
}

/// Whether `value` wraps an entry of that name, at most two levels down, which is then the better match.
fn holds_key(value: &Value, name: &str) -> bool {
    value.get(name).is_some() || value.get(0).is_some_and(|item| item.get(name).is_some())
}
