//! The smallest practical RFC 6902 patch between two values. Unlike an index-by-index diff, it
//! reports an item put into the middle of a list as one addition.

use std::collections::HashMap;

use serde_json::Value;

use super::Node;
use crate::abi::kind;
use crate::{Path, Step};

/// One patch operation. Its path holds once the changes before it are made.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: Path,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

pub fn diff(old: Node<'_>, new: Node<'_>) -> Vec<Change> {
    let mut differ = Differ::default();
    differ.values(old, new);
    differ.changes
}

/// Equality that ignores key order and spelling.
pub fn same(a: Node<'_>, b: Node<'_>) -> bool {
    if a.raw() == b.raw() {
        return true;
    }
    let as_many = || a.children().count() == b.children().count();
    match (a.kind(), b.kind()) {
        (kind::ARRAY, kind::ARRAY) => as_many() && a.children().zip(b.children()).all(|(a, b)| same(a, b)),
        (kind::OBJECT, kind::OBJECT) => {
            let members = members(b);
            as_many() && a.children().all(|a| members.get(&a.key()).is_some_and(|b| same(a, *b)))
        }
        (kind::STRING, kind::STRING) | (kind::NUMBER, kind::NUMBER) => a.to_value() == b.to_value(),
        _ => false,
    }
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

#[derive(Default)]
struct Differ {
    path: Path,
    changes: Vec<Change>,
}

impl Differ {
    fn values(&mut self, old: Node<'_>, new: Node<'_>) {
        match (old.kind(), new.kind()) {
            _ if old.raw() == new.raw() => {}
            (kind::OBJECT, kind::OBJECT) => self.maps(old, new),
            (kind::ARRAY, kind::ARRAY) => self.lists(old, new),
            _ if same(old, new) => {}
            _ => self.record(Some(old), Some(new)),
        }
    }

    fn maps(&mut self, old: Node<'_>, new: Node<'_>) {
        let step = |member: Node<'_>| Step::Key(member.key().unwrap_or_default().into_owned());
        let mut unmatched = members(old);
        for member in new.children() {
            self.child(step(member), unmatched.remove(&member.key()), Some(member));
        }
        for member in old.children() {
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
        self.changes.push(Change {
            path: self.path.clone(),
            old: old.map(Node::to_value),
            new: new.map(Node::to_value),
        });
    }
}

/// Maps without a name may be one item before and after an edit.
fn are_different_items(a: Node<'_>, b: Node<'_>) -> bool {
    match (a.get("name"), b.get("name")) {
        (Some(a), Some(b)) => !same(a, b),
        _ => !(a.is_object() && b.is_object() || same(a, b)),
    }
}

fn members(map: Node<'_>) -> HashMap<Option<std::borrow::Cow<'_, str>>, Node<'_>> {
    map.children().map(|member| (member.key(), member)).collect()
}
