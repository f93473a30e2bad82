//! The objects that a query has found. They are shared with the table, and not copied.

use std::sync::Arc;

use crate::json::{Document, Node};

pub struct Listing {
    objects: Vec<Arc<Document>>,
    /// How many values come before each object, and after the last of these their total.
    starts: Vec<usize>,
}

impl Listing {
    /// In the order of namespace and name.
    pub fn objects(&self) -> &[Arc<Document>] {
        &self.objects
    }

    pub fn value_count(&self) -> usize {
        self.starts[self.objects.len()]
    }

    /// The value at this position among all values of all objects, with the position of its object.
    pub fn value_at(&self, position: usize) -> Option<(Node<'_>, usize)> {
        let index = self.starts.partition_point(|start| *start <= position) - 1;
        let start = self.starts[index];
        Some((self.objects.get(index)?.node(u32::try_from(position - start).ok()?)?, start))
    }

    /// The memory that it takes beside its objects.
    pub fn own_bytes(&self) -> usize {
        self.starts.len() * 2 * size_of::<usize>()
    }

    /// The pieces of its text as a JSON list.
    pub fn json(&self) -> impl Iterator<Item = &[u8]> {
        let items = self.objects.iter().flat_map(|object| [b",", object.root().raw()]).skip(1);
        [&b"["[..]].into_iter().chain(items).chain([&b"]"[..]])
    }
}

impl FromIterator<Arc<Document>> for Listing {
    fn from_iter<T: IntoIterator<Item = Arc<Document>>>(objects: T) -> Self {
        let objects = Vec::from_iter(objects);
        let ends = objects.iter().scan(0, |total, object| {
            *total += object.value_count();
            Some(*total)
        });
        Self { starts: [0].into_iter().chain(ends).collect(), objects }
    }
}
