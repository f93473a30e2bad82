//! Replaces one value in a document without reading the rest of the text again.

use serde_json::Value;

use crate::{Document, Entry, MAX_VALUES, Node, ParseError, parse};

impl Node<'_> {
    /// Returns a new document in which `value` replaces this node.
    pub fn replaced_with(self, value: &Value) -> Result<Document, ParseError> {
        let Document { text, entries, .. } = self.document;
        let (own, first) = (*self.entry(), self.index as usize);
        let past = entries.partition_point(|entry| entry.start < own.end);
        let holds_it = |entry: &Entry| entry.end >= own.end;
        let depth = entries[..first].iter().filter(|entry| holds_it(entry)).count();

        let json = value.to_string();
        let added = parse::index(json.as_bytes(), depth)?;
        let text = [&text[..own.start as usize], json.as_bytes(), &text[own.end as usize..]].concat();
        u32::try_from(text.len()).map_err(|_| ParseError::TooLong)?;
        let count = first + added.len() + entries.len() - past;
        if count > MAX_VALUES {
            return Err(ParseError::TooManyValues);
        }

        // Either difference may be negative, so both are applied with wrapping addition.
        let more_bytes = (json.len() as u32).wrapping_sub(own.end - own.start);
        let more_values = (added.len() as u32).wrapping_sub((past - first) as u32);
        let around = |entry: &Entry| entry.moved((own.end, more_bytes), (past as u32, more_values));
        let mut spliced = Vec::with_capacity(count);
        spliced.extend(entries[..first].iter().map(around));
        spliced.extend(added.iter().map(|entry| entry.moved((1, own.start), (1, self.index))));
        spliced.extend(entries[past..].iter().map(around));
        let Entry { start, key_start, key_end, key_escaped, next_sibling, .. } = around(&own);
        spliced[first] = Entry { start, key_start, key_end, key_escaped, next_sibling, ..spliced[first] };
        Ok(Document { text: text.into(), entries: spliced, wide: Default::default() })
    }
}

impl Entry {
    /// Each pair is the first offset or index that moves, and by how much.
    fn moved(self, offsets: (u32, u32), indexes: (u32, u32)) -> Self {
        let shift = |at: u32, (from, by): (u32, u32)| if at < from { at } else { at.wrapping_add(by) };
        Self {
            start: shift(self.start, offsets),
            end: shift(self.end, offsets),
            key_start: shift(self.key_start, offsets),
            key_end: shift(self.key_end, offsets),
            next_sibling: shift(self.next_sibling, indexes),
            ..self
        }
    }
}
