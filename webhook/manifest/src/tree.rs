//! Where each part of a document is written. Offsets are bytes from the start of the document.

use std::ops::Range;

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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}
