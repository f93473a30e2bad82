//! The smallest practical RFC 6902 patch between two values. Unlike an index-by-index diff, it
//! reports an item put into the middle of a list as one addition.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use crate::Node;
use wasmgate_sdk::abi::kind;
use wasmgate_sdk::abi::{Path, Step};

/// One patch operation. Its path is valid after the earlier changes have been applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: Path,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

/// Each change carries its whole path, so many of them under one long key could fill the memory.
const MAX_PATH_BYTES: usize = 4 << 20;

pub fn diff(old: Node<'_>, new: Node<'_>) -> Vec<Change> {
    let attempt = |(deepest, path_bytes_left)| {
        let mut differ = Differ { path: Path::default(), changes: Vec::new(), deepest, path_bytes_left };
        differ.values(old, new);
        (differ.path_bytes_left > 0).then_some(differ.changes)
    };
    // If the paths take too much memory, try again with shallower ones. At depth one no key is repeated, so that
    // always fits.
    [(usize::MAX, MAX_PATH_BYTES), (2, MAX_PATH_BYTES), (1, usize::MAX)]
        .into_iter()
        .find_map(attempt)
        .unwrap_or_default()
}

/// Whether two values are equal, ignoring key order, white space and escapes.
pub fn same(a: Node<'_>, b: Node<'_>) -> bool {
    if a.raw() == b.raw() {
        return true;
    }
    let as_many = || a.children().count() == b.children().count();
    match (a.kind(), b.kind()) {
        (kind::ARRAY, kind::ARRAY) => as_many() && a.children().zip(b.children()).all(|(a, b)| same(a, b)),
        (kind::OBJECT, kind::OBJECT) => same_members(a, b, &[]),
        (kind::STRING, kind::STRING) | (kind::NUMBER, kind::NUMBER) => a.to_value() == b.to_value(),
        _ => false,
    }
}

/// Whether two maps are the [`same`] but for these keys.
pub fn same_members(a: Node<'_>, b: Node<'_>, ignored: &[&str]) -> bool {
    let [a, b] = [a, b].map(|map| {
        let mut members = by_key(map.children());
        members.retain(|key, _| key.as_deref().is_none_or(|key| !ignored.contains(&key)));
        members
    });
    a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(*a, *b)))
}

pub fn to_patch(changes: Vec<Change>) -> json_patch::Patch {
    use json_patch::{AddOperation, PatchOperation, RemoveOperation, ReplaceOperation};
    let operation = |change: Change| {
        let path = change.path.pointer().try_into().expect("a path's pointer is well formed");
        match (change.old, change.new) {
            (_, None) => PatchOperation::Remove(RemoveOperation { path }),
            (None, Some(value)) => PatchOperation::Add(AddOperation { path, value }),
            (Some(_), Some(value)) => PatchOperation::Replace(ReplaceOperation { path, value }),
        }
    };
    json_patch::Patch(changes.into_iter().map(operation).collect())
}

struct Differ {
    /// What differs below this depth is replaced whole.
    deepest: usize,
    path_bytes_left: usize,
    path: Path,
    changes: Vec<Change>,
}

impl Differ {
    fn values(&mut self, old: Node<'_>, new: Node<'_>) {
        match (old.kind(), new.kind()) {
            _ if self.path_bytes_left == 0 || old.raw() == new.raw() => {}
            (kind::OBJECT, kind::OBJECT) if self.path.0.len() < self.deepest => self.maps(old, new),
            (kind::ARRAY, kind::ARRAY) if self.path.0.len() < self.deepest => self.lists(old, new),
            _ if same(old, new) => {}
            _ => self.record(Some(old), Some(new)),
        }
    }

    fn maps(&mut self, old: Node<'_>, new: Node<'_>) {
        let step = |member: Node<'_>| Step::Key(member.key().unwrap_or_default().into_owned());
        let all_new = new.children();
        let (mut old, mut new) = (old.children().peekable(), new.children().peekable());
        // Members usually keep their order, and then need no look-up.
        while let Some((&a, &b)) = old.peek().zip(new.peek())
            && (a.raw_key() == b.raw_key() || a.key_bytes() == b.key_bytes())
        {
            if a.raw() != b.raw() {
                self.child(step(b), Some(a), Some(b));
            }
            old.next();
            new.next();
        }
        let mut unmatched = by_key(old.clone());
        for member in new {
            self.child(step(member), unmatched.remove(&member.key()), Some(member));
        }
        if !unmatched.is_empty() {
            // A duplicate key in the old map does not count as removed while the new map has that key.
            all_new.for_each(|member| _ = unmatched.remove(&member.key()));
        }
        for member in old {
            if unmatched.remove(&member.key()).is_some() {
                self.child(step(member), Some(member), None);
            }
        }
    }

    fn lists(&mut self, old: Node<'_>, new: Node<'_>) {
        let (mut old, mut new): (Vec<_>, Vec<_>) = (old.children().collect(), new.children().collect());
        while old.len() != new.len() && old.last().zip(new.last()).is_some_and(|(a, b)| same(*a, *b)) {
            old.pop();
            new.pop();
        }
        let (mut from, mut to) = (0, 0);
        while from < old.len() || to < new.len() {
            let (mut a, mut b) = (old.get(from).copied(), new.get(to).copied());
            let surplus = (old.len() - from).cmp(&(new.len() - to));
            if surplus.is_ne() && a.zip(b).is_some_and(|(a, b)| are_different_items(a, b)) {
                *(if surplus.is_gt() { &mut b } else { &mut a }) = None;
            }
            self.child(Step::Index(to), a, b);
            from += usize::from(a.is_some());
            to += usize::from(b.is_some());
        }
    }

    fn child(&mut self, step: Step, old: Option<Node<'_>>, new: Option<Node<'_>>) {
        self.path.0.push(step);
        match (old, new) {
            (Some(old), Some(new)) => self.values(old, new),
            _ => self.record(old, new),
        }
        self.path.0.pop();
    }

    fn record(&mut self, old: Option<Node<'_>>, new: Option<Node<'_>>) {
        self.path_bytes_left = self.path_bytes_left.saturating_sub(self.path.footprint());
        if self.path_bytes_left > 0 {
            let [old, new] = [old, new].map(|node| node.map(Node::to_value));
            self.changes.push(Change { path: self.path.clone(), old, new });
        }
    }
}

/// Two maps without a `name` are taken for the same item, before and after an edit.
fn are_different_items(a: Node<'_>, b: Node<'_>) -> bool {
    match (a.get("name"), b.get("name")) {
        (Some(a), Some(b)) => !same(a, b),
        _ => !(a.is_object() && b.is_object() || same(a, b)),
    }
}

fn by_key<'a>(members: impl Iterator<Item = Node<'a>>) -> HashMap<Option<Cow<'a, str>>, Node<'a>> {
    members.map(|member| (member.key(), member)).collect()
}
