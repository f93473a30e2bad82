//! What each anchor stands for in the text written so far, so that an edit never leaks through an alias.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::tree::{Entry, Kind, Node};
use crate::yaml::merged;

pub(super) struct Anchors<'a> {
    original: &'a HashMap<usize, Value>,
    current: HashMap<usize, &'a Value>,
}

impl<'a> Anchors<'a> {
    pub fn new(original: &'a HashMap<usize, Value>) -> Self {
        Self { original, current: HashMap::new() }
    }

    /// Records that `node` was written with its anchor and now holds `value`.
    pub fn define(&mut self, node: &Node, value: &'a Value) {
        self.current.extend(node.anchor.map(|anchor| (anchor, value)));
    }

    /// Whether the text of `node`, which held `old`, already means `new`. If so its anchors live on.
    pub fn can_keep(&mut self, node: &Node, old: &Value, new: &Value) -> bool {
        match node.kind {
            Kind::Alias(anchor) => self.current.get(&anchor) == Some(&new),
            _ => super::same(old, new) && self.keep(node),
        }
    }

    /// Records that `node` is copied as it is, unless an alias in it has changed its meaning.
    pub fn keep(&mut self, node: &Node) -> bool {
        let mut defined = Vec::new();
        let intact = self.original.is_empty() || self.walk(node, &mut defined);
        for anchor in defined.iter().filter(|_| !intact) {
            self.current.remove(anchor);
        }
        intact
    }

    fn walk(&mut self, node: &Node, defined: &mut Vec<usize>) -> bool {
        if let Some((anchor, value)) = node.anchor.and_then(|anchor| self.original.get_key_value(&anchor)) {
            self.current.insert(*anchor, value);
            defined.push(*anchor);
        }
        match &node.kind {
            Kind::Scalar(_) => true,
            Kind::Alias(anchor) => self.current.get(anchor).copied() == self.original.get(anchor),
            Kind::Sequence { items, .. } => items.iter().all(|item| self.walk(item, defined)),
            Kind::Mapping { entries, .. } => {
                entries.iter().all(|entry| self.walk(&entry.key, defined) && self.walk(&entry.value, defined))
            }
        }
    }

    /// What a merge entry would bring in if it were copied as it is.
    pub fn merged_now(&self, entry: &Entry) -> Option<Map<String, Value>> {
        let alias = |node: &Node| match node.kind {
            Kind::Alias(anchor) => self.current.get(&anchor).map(|&value| value.clone()),
            _ => None,
        };
        match &entry.value.kind {
            _ if !has_alias(&entry.value) => entry.merged.as_deref().cloned(),
            Kind::Sequence { items, .. } => merged(items.iter().map(alias).collect::<Option<_>>()?),
            _ => merged(alias(&entry.value)?),
        }
    }
}

fn has_alias(node: &Node) -> bool {
    match &node.kind {
        Kind::Scalar(_) => false,
        Kind::Alias(_) => true,
        Kind::Sequence { items, .. } => items.iter().any(has_alias),
        Kind::Mapping { entries, .. } => entries.iter().any(|entry| has_alias(&entry.value)),
    }
}
