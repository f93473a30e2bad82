//! Where each part of a document is written. Offsets are bytes from the start of the document.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Value};

/// A document's value and the places that it came from.
#[derive(Debug)]
pub(crate) struct Tree {
    pub root: Node,
    pub value: Value,
    pub anchors: HashMap<usize, Value>,
}

#[derive(Debug)]
pub(crate) struct Node {
    /// The content, without any anchor or tag before it.
    pub span: Range<usize>,
    pub anchor: Option<usize>,
    pub kind: Kind,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Scalar(Style),
    Alias(usize),
    Sequence { flow: bool, items: Vec<Node> },
    Mapping { flow: bool, entries: Vec<Entry> },
}

#[derive(Debug)]
pub(crate) struct Entry {
    /// The key as JSON has it, or `None` for the merge key `<<`.
    pub name: Option<String>,
    pub key: Node,
    pub value: Node,
    /// What a merge key brings in.
    pub merged: Option<Box<Map<String, Value>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}
