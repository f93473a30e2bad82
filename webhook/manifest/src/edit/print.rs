//! Prints new values in block style, indented like the rest of the document.

use serde_json::Value;

use super::{Editor, quoting};
use crate::layout::{column, indentation, line_start};
use crate::tree::{Kind, Node, Style};

/// How far a document indents a mapping, and a sequence, under its key.
pub(super) struct Indents {
    pub mapping: usize,
    sequence: usize,
}

impl Indents {
    pub fn of(source: &str, root: &Node) -> Self {
        let (mut mapping, mut sequence) = (None, None);
        let mut pending = vec![root];
        while let Some(node) = pending.pop().filter(|_| mapping.is_none() || sequence.is_none()) {
            match &node.kind {
                Kind::Sequence { flow: false, items } => pending.extend(items.iter().rev()),
                Kind::Mapping { flow: false, entries } => {
                    for entry in entries {
                        let step = || {
                            let line = &source[line_start(source, entry.value.span.start)..];
                            indentation(line).checked_sub(column(source, node.span.start))
                        };
                        match entry.value.kind {
                            Kind::Mapping { flow: false, .. } => mapping = mapping.or_else(step),
                            Kind::Sequence { flow: false, .. } => sequence = sequence.or_else(step),
                            _ => {}
                        }
                    }
                    pending.extend(entries.iter().rev().map(|entry| &entry.value));
                }
                _ => {}
            }
        }
        Self { mapping: mapping.filter(|&step| step > 0).unwrap_or(2), sequence: sequence.unwrap_or(0) }
    }
}

/// Whether block style writes the value on its key's line.
pub(super) fn is_inline(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.is_empty(),
        _ => true,
    }
}

impl<'a> Editor<'a> {
    pub(super) fn print_root(&mut self, value: &'a Value) -> String {
        if is_inline(value) {
            return quoting::scalar(value, Style::DoubleQuoted, false) + self.newline;
        }
        self.print_members(value, 0, None)
    }

    /// The text that follows the colon or dash of a member at `column`.
    pub(super) fn print_slot(&mut self, value: &'a Value, column: usize, is_item: bool) -> String {
        let step = if is_item { 2 } else { self.indents.mapping };
        if is_inline(value) {
            let block = value.as_str().filter(|text| self.block_strings && text.trim_end().contains('\n'));
            let block = block.and_then(|text| self.print_literal(text, column, step));
            let text = block.unwrap_or_else(|| quoting::scalar(value, Style::Plain, false));
            return format!(" {text}{}", self.newline);
        }
        if is_item {
            return self.print_members(value, column + step, Some(" "));
        }
        let step = if value.is_array() { self.indents.sequence } else { step };
        self.newline.to_owned() + &self.print_members(value, column + step, None)
    }

    fn print_members(&mut self, value: &'a Value, column: usize, inline: Option<&str>) -> String {
        let items = value.as_array().into_iter().flatten().map(|item| (None, item));
        let entries = value.as_object().into_iter().flatten().map(|(key, value)| (Some(key.as_str()), value));
        let pieces = items.chain(entries).map(|(key, value)| self.new_member(key, value, column)).collect();
        self.join(pieces, column, inline)
    }
}
