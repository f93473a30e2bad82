//! Changes one value in a document without reading the rest of the text again.

use std::ops::Range;

use serde_json::Value;

use crate::{Document, Entry, MAX_VALUES, Node, ParseError, parse};

/// glibc makes a longer copy with `rep movsb`, which crawls on AMD's Zen when text moves by a few bytes.
const COPY_BYTES: usize = 2048;

impl Node<'_> {
    /// Returns a new document in which `value` replaces this node.
    pub fn replaced_with(self, value: &Value) -> Result<Document, ParseError> {
        let (own, first, json) = (*self.entry(), self.index as usize, value.to_string());
        let added = parse::index(json.as_bytes(), self.depth())?;
        let added = added.iter().map(|entry| entry.moved((1, own.start), (1, self.index)));
        let (mut document, moved) =
            self.document.spliced((own.start..own.end, &json), (first..first + self.value_count(), added))?;
        let Entry { start, key_start, key_end, key_escaped, next_sibling, .. } = moved(own);
        let entry = &mut document.entries[first];
        *entry = Entry { start, key_start, key_end, key_escaped, next_sibling, ..*entry };
        Ok(document)
    }

    /// Returns a new document in which this map, which lacks `key`, ends with that member.
    pub fn with_member(self, key: &str, value: &Value) -> Result<Document, ParseError> {
        let (brace, past) = (self.entry().end - 1, self.index as usize + self.value_count());
        let last = self.children().last();
        // It is indexed as a map of its own, whose opening brace then becomes the comma.
        let map = format!("{{{}:{value}}}", Value::from(key));
        let added = parse::index(map.as_bytes(), self.depth())?;
        let json = format!("{}{}", if last.is_some() { "," } else { "" }, &map[1..map.len() - 1]);
        let offset = brace - u32::from(last.is_none());
        let added = added[1..].iter().map(|entry| entry.moved((1, offset), (1, past as u32 - 1)));
        let (mut document, _) = self.document.spliced((brace..brace, &json), (past..past, added))?;
        document.entries[self.index as usize].has_children = true;
        if let Some(last) = last {
            document.entries[last.index as usize].next_sibling = past as u32;
            // What ends just before the brace has not grown.
            let grown = brace + json.len() as u32;
            let inside = document.entries[last.index as usize..past].iter_mut();
            inside.filter(|entry| entry.end == grown).for_each(|entry| entry.end = brace);
        }
        Ok(document)
    }

    /// The number of containers that it stands in.
    fn depth(self) -> usize {
        let (mut node, mut depth) = (self.document.root(), 0);
        while let Some(child) = node.children().take_while(|child| child.index <= self.index).last() {
            (node, depth) = (child, depth + 1);
        }
        depth
    }
}

impl Document {
    /// Also returns the function that has moved the other entries.
    fn spliced(
        &self,
        (bytes, json): (Range<u32>, &str),
        (values, added): (Range<usize>, impl ExactSizeIterator<Item = Entry>),
    ) -> Result<(Self, impl Fn(Entry) -> Entry), ParseError> {
        let parts = [&self.text[..bytes.start as usize], json.as_bytes(), &self.text[bytes.end as usize..]];
        let mut text = Vec::with_capacity(self.text.len() - bytes.len() + json.len());
        parts.iter().flat_map(|part| part.chunks(COPY_BYTES)).for_each(|it| text.extend_from_slice(it));
        u32::try_from(text.len()).map_err(|_| ParseError::TooLong)?;
        let count = self.entries.len() - values.len() + added.len();
        if count > MAX_VALUES {
            return Err(ParseError::TooManyValues);
        }
        // Either difference may be negative, so both are applied with wrapping addition.
        let more_bytes = (json.len() as u32).wrapping_sub(bytes.end - bytes.start);
        let more_values = (added.len() as u32).wrapping_sub(values.len() as u32);
        let moved =
            move |entry: Entry| entry.moved((bytes.end, more_bytes), (values.end as u32, more_values));
        let mut entries = Vec::with_capacity(count);
        entries.extend(self.entries[..values.start].iter().copied().map(moved));
        entries.extend(added);
        entries.extend(self.entries[values.end..].iter().copied().map(moved));
        Ok((Self { text: text.into(), entries, wide: Default::default() }, moved))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn layout(document: &Document) -> Vec<[u32; 7]> {
        let numbers = |it: &Entry| {
            [
                it.start,
                it.end,
                it.key_start,
                it.key_end,
                it.next_sibling,
                it.kind.into(),
                it.has_children.into(),
            ]
        };
        document.entries.iter().map(numbers).collect()
    }

    #[test]
    fn a_spliced_document_has_the_index_of_its_text() {
        let text = r#"{"a":{},"b":{ },"c":{"d":{"e":[1,{"f":{}}]}},"g":[{"h":1 },{"i":"j"}],"k":{"l":{}}}"#;
        let document = Document::parse(text).expect("JSON");
        for node in (0..).map_while(|index| document.node(index)) {
            let pointer = document.root().path_to(node).expect("its own node").pointer();
            for value in [json!(1), json!({}), json!({"x": [true, {"y": "\n"}], "z": null})] {
                let check = |spliced: Document, edit: &dyn Fn(&mut Value)| {
                    let mut expected = document.root().to_value();
                    edit(expected.pointer_mut(&pointer).expect("its own path"));
                    assert_eq!(spliced.root().to_value(), expected);
                    assert_eq!(
                        layout(&spliced),
                        layout(&Document::parse(spliced.text.clone()).expect("JSON"))
                    );
                };
                check(node.replaced_with(&value).expect("it fits"), &|place| *place = value.clone());
                if node.is_object() {
                    check(node.with_member("\"", &value).expect("it fits"), &|map| map["\""] = value.clone());
                }
            }
        }
    }
}
