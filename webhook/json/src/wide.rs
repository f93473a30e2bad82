//! Random access. A long list or a large map gets a table of its children when it is first needed, so
//! that a loop which looks up each of them does not take quadratic time.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Node;

/// So many children are found sooner by going through them.
const NARROW: usize = 32;

/// The indexes of the children of each wide container. A map's are sorted by key.
#[derive(Default)]
pub(crate) struct Tables(Mutex<BTreeMap<u32, Arc<[u32]>>>);

impl Node<'_> {
    pub fn child_count(self) -> usize {
        let count = self.children().take(NARROW).count();
        if count < NARROW { count } else { self.table().len() }
    }

    /// The element of a list.
    pub fn item(self, position: usize) -> Option<Self> {
        match position {
            _ if self.is_object() => None,
            ..NARROW => self.children().nth(position),
            _ => self.table().get(position).map(|&index| Self { index, ..self }),
        }
    }

    /// Like [`Self::get`], for a caller that may ask for many keys.
    pub fn member(self, key: &str) -> Option<Self> {
        let mut children = self.children().take_while(|_| self.is_object());
        let found = children.by_ref().take(NARROW).find(|child| child.has_key(key.as_bytes()));
        if found.is_some() || children.next().is_none() {
            return found;
        }
        let (table, child) = (self.table(), |index: &u32| Self { index: *index, ..self });
        let position =
            table.partition_point(|index| child(index).key_bytes().as_deref() < Some(key.as_bytes()));
        table.get(position).map(child).filter(|child| child.has_key(key.as_bytes()))
    }

    fn table(self) -> Arc<[u32]> {
        let build = || {
            let mut children: Vec<_> =
                self.children().map(|child| (child.key_bytes(), child.index)).collect();
            children.sort_unstable();
            children.into_iter().map(|(_, index)| index).collect()
        };
        self.document.wide.0.lock().entry(self.index).or_insert_with(build).clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use crate::Document;

    #[test]
    fn narrow_and_wide_containers_give_the_same_answers() {
        for length in [0, 31, 32, 33, 500] {
            let map: Map<_, _> = (0..length).rev().map(|at| (format!("k\n{at}"), json!([at]))).collect();
            let document = Document::from_value(&json!([map, Vec::from_iter(0..length)])).expect("JSON");
            let [map, list] = [0, 1].map(|at| document.root().item(at).expect("two children"));
            assert_eq!([map.child_count(), list.child_count(), list.value_count() - 1], [length; 3]);
            for at in 0..=length {
                let expected = (at < length).then(|| Value::from(at));
                assert_eq!(list.item(at).map(|it| it.to_value()), expected);
                assert_eq!(map.member(&format!("k\n{at}")).map(|it| it.to_value()[0].clone()), expected);
            }
        }
    }
}
