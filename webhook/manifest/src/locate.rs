//! From a place in a document's value to the text that it came from.

use std::ops::Range;

use serde_json::Value;
use wasmgate_sdk::abi::Step;

use crate::Document;
use crate::layout::{BLANKS, next_line};
use crate::tree::{Entry, Kind, Node, Style};

impl Document<'_> {
    /// The bytes of the whole text that best show `path`, or `part` of the string there.
    ///
    /// Aliases and merge keys are followed. A block is shown by its key, and a place that does not exist
    /// by its nearest ancestor.
    pub fn locate(&self, path: &[Step], part: Option<Range<usize>>) -> Range<usize> {
        let (node, value, key, found) = self.descend(path);
        let range = match (&node.kind, value, part) {
            (Kind::Scalar(style), Value::String(text), Some(part)) if found => {
                locate_part(self.source, node, *style, text, part)
            }
            _ => None,
        };
        let range = range.unwrap_or_else(|| self.headline(node, key));
        self.offset + range.start..self.offset + range.end
    }

    /// The bytes of the key at `path`, rather than of its value.
    pub fn locate_key(&self, path: &[Step]) -> Range<usize> {
        let (node, _, key, _) = self.descend(path);
        let range = key.map_or_else(|| self.headline(node, None), |key| key.span.clone());
        self.offset + range.start..self.offset + range.end
    }

    /// The node, value and key at `path` or at its nearest ancestor, and whether `path` itself exists.
    fn descend(&self, path: &[Step]) -> (&Node, &Value, Option<&Node>, bool) {
        let (mut node, mut value, mut key) = (&self.tree.root, &self.tree.value, None);
        for step in path {
            let next = match (step, &node.kind) {
                (Step::Key(name), _) => {
                    self.entry(node, name).map(|entry| (&entry.value, &value[name], Some(&entry.key)))
                }
                (Step::Index(at), Kind::Sequence { items, .. }) => {
                    items.get(*at).map(|item| (item, &value[at], None))
                }
                _ => None,
            };
            let Some(next) = next else { return (node, value, key, false) };
            (node, value, key) = (self.resolve(next.0), next.1, next.2);
        }
        (node, value, key, true)
    }

    fn headline(&self, node: &Node, key: Option<&Node>) -> Range<usize> {
        let text = &self.source[node.span.clone()];
        let first_line = text.split(['\r', '\n']).next().unwrap_or_default();
        let is_short = matches!(node.kind, Kind::Scalar(_)) && !text.is_empty() && first_line == text;
        match key {
            Some(key) if !is_short => key.span.clone(),
            _ => node.span.start..node.span.start + first_line.len(),
        }
    }

    fn entry<'a>(&'a self, node: &'a Node, name: &str) -> Option<&'a Entry> {
        let mut node = self.resolve(node);
        // This is a loop, because a long chain of merges would overflow the stack in a recursion.
        loop {
            let Kind::Mapping { entries, .. } = &node.kind else { return None };
            let entry = entries.iter().rfind(|entry| entry.supplies(name))?;
            if entry.name.is_some() {
                return Some(entry);
            }
            node = self.resolve(&entry.value);
            if let Kind::Sequence { items, .. } = &node.kind {
                node = items.iter().map(|item| self.resolve(item)).find(|item| {
                    matches!(&item.kind, Kind::Mapping { entries, .. } if entries.iter().any(|entry| entry.supplies(name)))
                })?;
            }
        }
    }

    fn resolve<'a>(&'a self, node: &'a Node) -> &'a Node {
        match node.kind {
            Kind::Alias(anchor) => anchored(&self.tree.root, anchor).unwrap_or(node),
            _ => node,
        }
    }
}

impl Entry {
    pub(crate) fn supplies(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name) || self.merged.as_ref().is_some_and(|keys| keys.contains_key(name))
    }
}

fn anchored(node: &Node, anchor: usize) -> Option<&Node> {
    match &node.kind {
        _ if node.anchor == Some(anchor) => Some(node),
        Kind::Sequence { items, .. } => items.iter().find_map(|item| anchored(item, anchor)),
        Kind::Mapping { entries, .. } => entries.iter().find_map(|entry| anchored(&entry.value, anchor)),
        _ => None,
    }
}

/// Where `part` of a scalar's `value` is written, less any white space at its ends.
///
/// Folding and indentation only ever change white space, so the other characters pair up in order.
pub(crate) fn locate_part(
    source: &str,
    node: &Node,
    style: Style,
    value: &str,
    part: Range<usize>,
) -> Option<Range<usize>> {
    let visible = |text: &str| text.chars().filter(|character| !BLANKS.contains(character)).count();
    let (before, within) = (visible(value.get(..part.start)?), visible(value.get(part)?));
    let Range { start, end } = node.span;
    let (mut at, end) = match style {
        Style::Plain => (start, end),
        Style::SingleQuoted | Style::DoubleQuoted => (start + 1, end - 1),
        Style::Literal | Style::Folded => (next_line(source, start), end),
    };
    let mut glyphs = std::iter::from_fn(|| {
        loop {
            let (length, is_visible) = glyph(source.get(at..end)?, style)?;
            at += length;
            if is_visible {
                return Some(at - length..at);
            }
        }
    });
    let first = glyphs.nth(before)?;
    let last = glyphs.take(within.checked_sub(1)?).last().unwrap_or(first.clone());
    Some(first.start..last.end)
}

/// The length of the first character as written, and whether it stands for more than white space.
fn glyph(text: &str, style: Style) -> Option<(usize, bool)> {
    let hex = |digits: usize| {
        let code = u32::from_str_radix(text.get(2..2 + digits)?, 16).ok()?;
        let is_surrogate_pair = (0xd800..0xdc00).contains(&code);
        let is_blank = char::from_u32(code).is_some_and(|character| BLANKS.contains(&character));
        Some((if is_surrogate_pair { 12 } else { 2 + digits }, !is_blank))
    };
    let mut characters = text.chars();
    match (style, characters.next()?, characters.next()) {
        (Style::SingleQuoted, '\'', _) => Some((2, true)),
        (Style::DoubleQuoted, '\\', Some('x')) => hex(2),
        (Style::DoubleQuoted, '\\', Some('u')) => hex(4),
        (Style::DoubleQuoted, '\\', Some('U')) => hex(8),
        (Style::DoubleQuoted, '\\', Some(code)) => Some((1 + code.len_utf8(), !" \t\r\nnrt".contains(code))),
        (_, character, _) => Some((character.len_utf8(), !BLANKS.contains(&character))),
    }
}
