//! Pairs the members of a collection as written with those of its new value.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::anchors::Anchors;
use super::moves::{Leaves, MAX_DONORS};
use crate::tree::{Entry, Kind, Node};

/// What happens to one member. An index counts the members as written.
pub(super) enum Action<'a> {
    /// A merge key, or a key that a later one overrides.
    Copy(usize),
    Edit {
        index: usize,
        old: &'a Value,
        new: &'a Value,
    },
    /// `old` is given when the member may have moved elsewhere.
    Remove {
        index: usize,
        old: Option<&'a Value>,
    },
    Add {
        key: Option<&'a str>,
        new: &'a Value,
    },
}

/// `None` when `new` is empty or not the same kind of collection as `node`.
pub(super) fn plan<'a>(
    node: &Node,
    old: &'a Value,
    new: &'a Value,
    anchors: &Anchors,
) -> Option<Vec<Action<'a>>> {
    match (&node.kind, old, new) {
        (Kind::Sequence { .. }, Value::Array(old), Value::Array(new)) if !new.is_empty() => {
            Some(items(old, new))
        }
        (Kind::Mapping { entries, .. }, Value::Object(old), Value::Object(new)) if !new.is_empty() => {
            Some(mapping(entries, old, new, anchors))
        }
        _ => None,
    }
}

fn items<'a>(old: &'a [Value], mut new: &'a [Value]) -> Vec<Action<'a>> {
    let mut actions = Vec::new();
    let mut index = 0;
    loop {
        let rest = &old[index..];
        let (remove, add) = match (rest, new) {
            ([], []) => return actions,
            ([], _) => (false, true),
            (_, []) => (true, false),
            ([old, ..], [new, ..]) if old == new => (false, false),
            ([_, next, ..], [new, ..]) if next == new => (true, false),
            ([old, ..], [_, next, ..]) if old == next => (false, true),
            ([first, ..], [second, ..]) if rest.len() == new.len() || alike(first, second) => (false, false),
            _ => (rest.len() > new.len(), rest.len() < new.len()),
        };
        actions.push(match (remove, add) {
            (true, _) => Action::Remove { index, old: None },
            (_, true) => Action::Add { key: None, new: &new[0] },
            _ => Action::Edit { index, old: &old[index], new: &new[0] },
        });
        index += usize::from(!add);
        new = &new[usize::from(!remove)..];
    }
}

fn alike(old: &Value, new: &Value) -> bool {
    match (old.get("name"), new.get("name")) {
        (Some(old), Some(new)) => old == new,
        _ => Leaves::of(old).mostly_in(&Leaves::of(new)),
    }
}

fn mapping<'a>(
    entries: &[Entry],
    old: &'a Map<String, Value>,
    new: &'a Map<String, Value>,
    anchors: &Anchors,
) -> Vec<Action<'a>> {
    let merges = surviving_merges(entries, new, anchors);
    let is_merged = |name: &str, value: &Value| {
        merges.as_ref().and_then(|merges| merges.get(name)).is_some_and(|(_, merged)| merged == value)
    };
    // Which entry gives each key its value, before the edit or after it.
    let mut winners: HashMap<&str, usize> = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        let merged = entry.merged.iter().flat_map(|merged| merged.keys());
        winners.extend(entry.name.iter().chain(merged).map(|name| (name.as_str(), index)));
    }
    for (name, (index, _)) in merges.iter().flatten() {
        winners.entry(name).and_modify(|winner| *winner = (*winner).max(*index));
    }

    let mut written = HashMap::new();
    let mut decide = |(index, entry): (usize, &Entry)| {
        let Some((name, old)) = entry.name.as_ref().and_then(|name| old.get_key_value(name)) else {
            return if merges.is_some() { Action::Copy(index) } else { Action::Remove { index, old: None } };
        };
        let winner = winners.get(name.as_str()).copied().unwrap_or(index);
        match new.get(name) {
            Some(new) if winner == index => {
                written.insert(name, index);
                Action::Edit { index, old, new }
            }
            Some(new) if entries[winner].name.is_some() || is_merged(name, new) => Action::Copy(index),
            _ => Action::Remove { index, old: Some(old).filter(|_| winner == index) },
        }
    };
    let existing: Vec<_> = entries.iter().enumerate().map(&mut decide).collect();

    let removed = existing.iter().filter_map(|action| match action {
        Action::Remove { index, old: Some(old) } => Some((*index, Leaves::of(old))),
        _ => None,
    });
    let removed: Vec<_> = removed.take(MAX_DONORS).collect();
    let has_merge = entries.iter().any(|entry| entry.name.is_none());
    // Odd positions are the entries as written; a new key goes into the gap after one of them.
    let mut actions: Vec<_> =
        existing.into_iter().enumerate().map(|(at, action)| (2 * at + 1, action)).collect();
    let mut gap = 0;
    for (name, value) in new {
        if let Some(index) = written.get(name) {
            gap = 2 * index + 2;
        } else if !is_merged(name, value) {
            let leaves = Leaves::of(value);
            let replaced = removed.iter().find(|(_, removed)| removed.mostly_in(&leaves));
            let position =
                if has_merge { usize::MAX } else { replaced.map_or(gap, |(index, _)| 2 * index + 2) };
            actions.push((position, Action::Add { key: Some(name), new: value }));
        }
    }
    actions.sort_by_key(|(position, _)| *position);
    actions.into_iter().map(|(_, action)| action).collect()
}

/// The keys that the merge entries bring in, or `None` if they must be written out instead.
fn surviving_merges(
    entries: &[Entry],
    new: &Map<String, Value>,
    anchors: &Anchors,
) -> Option<HashMap<String, (usize, Value)>> {
    let mut merges = HashMap::new();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.name.is_none()) {
        merges.extend(anchors.merged_now(entry)?.into_iter().map(|(name, value)| (name, (index, value))));
    }
    merges.keys().all(|name| new.contains_key(name)).then_some(merges)
}
