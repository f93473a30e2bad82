//! JSON text with an index over it: parsed once, then read in place.

mod diff;
mod numbers;
mod parse;
mod splice;
mod split;
mod wide;

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde_json::Value;

pub use diff::{Change, diff, same, same_members, to_patch};
pub use numbers::restore_numbers;
pub use parse::{MAX_DEPTH, MAX_VALUES, ParseError};
pub use split::{Piece, Splitter};
use wasmgate_sdk::abi::kind;
use wasmgate_sdk::abi::{Path, Step};

pub struct Document {
    text: Bytes,
    /// One for each value, in the order of the text, so a container's first child follows it.
    entries: Vec<Entry>,
    wide: wide::Tables,
}

#[derive(Clone, Copy)]
struct Entry {
    start: u32,
    end: u32,
    /// The key's text, without its quotes. Zero to zero outside a map.
    key_start: u32,
    key_end: u32,
    /// Zero for the last child.
    next_sibling: u32,
    kind: u8,
    escaped: bool,
    key_escaped: bool,
    has_children: bool,
}

/// A value in a [`Document`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    index: u32,
}

impl Document {
    pub fn parse(text: impl Into<Bytes>) -> Result<Self, ParseError> {
        let text = text.into();
        Ok(Self { entries: parse::index(&text, 0)?, text, wide: wide::Tables::default() })
    }

    pub fn from_value(value: &Value) -> Result<Self, ParseError> {
        Self::parse(value.to_string())
    }

    /// Like [`Self::from_value`], without spare capacity, for a document that is kept for long.
    pub fn compact(value: &Value) -> Result<Self, ParseError> {
        let document = Self::parse(Bytes::copy_from_slice(value.to_string().as_bytes()))?;
        Ok(Self { entries: document.entries.to_vec(), ..document })
    }

    pub fn empty_map() -> Self {
        Self::parse("{}").expect("the literal is JSON")
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }

    #[inline]
    pub fn node(&self, index: u32) -> Option<Node<'_>> {
        ((index as usize) < self.entries.len()).then_some(Node { document: self, index })
    }

    pub fn value_count(&self) -> usize {
        self.entries.len()
    }

    pub fn index_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>()
    }

    /// The least that indexing a text of this length takes.
    pub fn expected_index_bytes(text_bytes: usize) -> usize {
        parse::expected_values(text_bytes) * size_of::<Entry>()
    }

    #[inline]
    fn slice(&self, start: u32, end: u32) -> &[u8] {
        &self.text[start as usize..end as usize]
    }
}

impl<'a> Node<'a> {
    pub fn index(self) -> u32 {
        self.index
    }

    /// One of [`wasmgate_sdk::abi::kind`].
    #[inline]
    pub fn kind(self) -> u32 {
        self.entry().kind.into()
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.kind() == kind::NULL
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.kind() == kind::OBJECT
    }

    /// The value's JSON text, exactly as it was written.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        self.document.slice(self.entry().start, self.entry().end)
    }

    /// A string's content or a number's digits.
    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        let entry = self.entry();
        match self.kind() {
            kind::STRING => Some(self.unescape(entry.start + 1, entry.end - 1, entry.escaped)),
            kind::NUMBER => Some(self.raw().into()),
            _ => None,
        }
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        (self.kind() == kind::STRING).then(|| self.text().map(utf8))?
    }

    pub fn key_bytes(self) -> Option<Cow<'a, [u8]>> {
        let entry = self.entry();
        (entry.key_start != 0).then(|| self.unescape(entry.key_start, entry.key_end, entry.key_escaped))
    }

    #[inline]
    fn raw_key(self) -> &'a [u8] {
        self.document.slice(self.entry().key_start, self.entry().key_end)
    }

    pub fn key(self) -> Option<Cow<'a, str>> {
        self.key_bytes().map(utf8)
    }

    /// How many values it consists of, itself included.
    pub fn value_count(self) -> usize {
        if self.index == 0 {
            return self.document.value_count();
        }
        let end = self.entry().end;
        self.document.entries[self.index as usize..].partition_point(|entry| entry.start < end)
    }

    #[inline]
    pub fn first_child(self) -> Option<Self> {
        self.entry().has_children.then_some(Self { index: self.index + 1, ..self })
    }

    #[inline]
    pub fn next_sibling(self) -> Option<Self> {
        let index = self.entry().next_sibling;
        (index != 0).then_some(Self { index, ..self })
    }

    pub fn children(self) -> impl Iterator<Item = Node<'a>> + Clone {
        std::iter::successors(self.first_child(), |child| child.next_sibling())
    }

    pub fn get(self, key: impl AsRef<[u8]>) -> Option<Self> {
        self.is_object().then(|| self.children().find(|child| child.has_key(key.as_ref())))?
    }

    #[inline]
    fn has_key(self, key: &[u8]) -> bool {
        match self.entry() {
            entry if entry.key_escaped => self.key_bytes().is_some_and(|own| *own == *key),
            entry => {
                (entry.key_end - entry.key_start) as usize == key.len()
                    && self.document.slice(entry.key_start, entry.key_end) == key
            }
        }
    }

    /// The value under these keys, unless it is `null`.
    pub fn at(self, keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(self, Self::get).filter(|node| !node.is_null())
    }

    pub fn str_at(self, keys: &[&str]) -> Option<Cow<'a, str>> {
        self.at(keys)?.as_str()
    }

    pub fn find(self, steps: &[Step]) -> Option<Self> {
        steps.iter().try_fold(self, |node, step| match step {
            Step::Key(key) => node.get(key),
            Step::Index(index) => (node.kind() == kind::ARRAY).then(|| node.children().nth(*index))?,
        })
    }

    /// Returns the path from this node to `descendant`, or `None` if it lies elsewhere.
    pub fn path_to(self, descendant: Node<'_>) -> Option<Path> {
        let mut path = Path::default();
        let mut node = self;
        while node.index != descendant.index {
            let (position, child) = node
                .children()
                .enumerate()
                .take_while(|(_, child)| child.index <= descendant.index)
                .last()?;
            path.0.push(child.key().map_or(Step::Index(position), |key| Step::Key(key.into_owned())));
            node = child;
        }
        std::ptr::eq(self.document, descendant.document).then_some(path)
    }

    pub fn to_value(self) -> Value {
        match self.kind() {
            kind::FALSE => Value::Bool(false),
            kind::TRUE => Value::Bool(true),
            kind::NUMBER => utf8(self.raw().into()).parse().map_or(Value::Null, Value::Number),
            kind::STRING => self.as_str().into(),
            kind::ARRAY => self.children().map(Self::to_value).collect(),
            kind::OBJECT => {
                self.children().map(|child| (child.key().unwrap_or_default(), child.to_value())).collect()
            }
            _ => Value::Null,
        }
    }

    #[inline]
    fn entry(self) -> &'a Entry {
        &self.document.entries[self.index as usize]
    }

    fn unescape(self, start: u32, end: u32, escaped: bool) -> Cow<'a, [u8]> {
        if !escaped {
            return self.document.slice(start, end).into();
        }
        let quoted = self.document.slice(start - 1, end + 1);
        serde_json::from_slice::<String>(quoted).unwrap_or_default().into_bytes().into()
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&utf8(self.raw().into()))
    }
}

/// Parsing has checked the encoding, so the default is never taken.
fn utf8(bytes: Cow<'_, [u8]>) -> Cow<'_, str> {
    match bytes {
        Cow::Borrowed(bytes) => str::from_utf8(bytes).unwrap_or_default().into(),
        Cow::Owned(bytes) => String::from_utf8(bytes).unwrap_or_default().into(),
    }
}
