//! Finds a key that is written twice in one map, and so loses its first value.

use std::collections::HashSet;

use crate::Document;
use crate::tree::{Kind, Node};

impl Document<'_> {
    /// Each such key, with its byte offset in the whole text. Overriding a merged key is no repeat.
    pub fn repeated_keys(&self) -> Vec<(&str, usize)> {
        let mut found = Vec::new();
        collect(&self.tree.root, self.offset, &mut found);
        found
    }
}

fn collect<'a>(node: &'a Node, offset: usize, found: &mut Vec<(&'a str, usize)>) {
    match &node.kind {
        Kind::Scalar(_) | Kind::Alias(_) => {}
        Kind::Sequence { items, .. } => items.iter().for_each(|item| collect(item, offset, found)),
        Kind::Mapping { entries, .. } => {
            let mut seen = HashSet::new();
            for entry in entries {
                if let Some(name) = entry.name.as_deref().filter(|name| !seen.insert(*name)) {
                    found.push((name, offset + entry.key.span.start));
                }
                collect(&entry.value, offset, found);
            }
        }
    }
}
