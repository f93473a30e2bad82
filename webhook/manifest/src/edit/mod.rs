//! Rewrites a document to hold a new value, changing as little of its text as possible.

mod anchors;
mod block;
mod flow;
mod moves;
mod plan;
mod print;
mod quoting;
mod strings;

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use self::anchors::Anchors;
use self::flow::Flow;
use self::moves::Donor;
use self::print::Indents;
use crate::layout::next_line;
use crate::scalar::Scalar;
use crate::tree::{Kind, Node, Style};
use crate::{Document, read_documents};

/// The text to put in place of a document's range.
#[derive(Debug)]
pub struct Edited {
    pub text: String,
    /// How many of the document's comments found no place in it.
    pub lost_comments: usize,
}

/// A value that would not read back, such as one nested too deep.
#[derive(Debug, thiserror::Error)]
#[error("the repaired document cannot be written so that it reads back the same")]
pub struct EditError;

impl Document<'_> {
    /// The document's text with `new` as its value. The result has been read again and compared.
    pub fn edit(&self, new: &Value) -> Result<Edited, EditError> {
        if same(self.value(), new) {
            return Ok(Edited { text: self.source.to_owned(), lost_comments: 0 });
        }
        let is_crlf = self.source.find('\n').is_some_and(|at| self.source[..at].ends_with('\r'));
        let newline = if is_crlf { "\r\n" } else { "\n" };
        let added_newline = if self.source.ends_with(['\r', '\n']) { "" } else { newline };
        // A lone carriage return breaks a line too. Swapping it for a line feed moves no offset.
        let lines: Vec<_> = self.source.split("\r\n").map(|line| line.replace('\r', "\n")).collect();
        let source = &(lines.join("\r\n") + added_newline);
        let only_returns = self.source.contains('\r') && !self.source.contains('\n');
        let comments = &comments(source, &self.tree.root);
        let editor = |block_strings, reach| Editor {
            source,
            comments,
            newline,
            indents: Indents::of(source, &self.tree.root),
            block_strings,
            reach,
            anchors: Anchors::new(&self.tree.anchors),
            donors: Vec::new(),
        };
        // Each attempt prints more of the changed parts afresh than the one before.
        let attempts = (0..=self.changed_depth(new)).rev().map(|reach| (false, reach));
        let text = [(true, usize::MAX), (false, usize::MAX)]
            .into_iter()
            .chain(attempts)
            .filter_map(|(block_strings, reach)| editor(block_strings, reach).document(self, new))
            .flat_map(|text| [text.strip_suffix(added_newline).map(str::to_owned), Some(text)])
            .flatten()
            .map(|text| if only_returns { text.replace('\n', "\r") } else { text })
            .find(|text| reads_as(text, new))
            .ok_or(EditError)?;
        Ok(Edited { lost_comments: lost_comments(source, comments, &text), text })
    }

    fn changed_depth(&self, new: &Value) -> usize {
        fn depth(old: &Value, new: &Value) -> usize {
            let deepest = match (old, new) {
                _ if old == new => None,
                (Value::Object(old), _) => old.iter().map(|(key, old)| depth(old, &new[key])).max(),
                (Value::Array(old), _) => old.iter().enumerate().map(|(at, old)| depth(old, &new[at])).max(),
                _ => None,
            };
            deepest.map_or(0, |depth| depth + 1)
        }
        depth(self.value(), new)
    }
}

struct Editor<'a> {
    /// The document, ending in a line break.
    source: &'a str,
    comments: &'a [Range<usize>],
    newline: &'static str,
    indents: Indents,
    /// Whether a new string of several lines is printed as a block scalar.
    block_strings: bool,
    /// How many more levels are edited in place; a change below them is printed afresh.
    reach: usize,
    anchors: Anchors<'a>,
    donors: Vec<Donor<'a>>,
}

impl<'a> Editor<'a> {
    fn document(mut self, document: &'a Document, new: &'a Value) -> Option<String> {
        let (root, old) = (&document.tree.root, document.value());
        if let Kind::Mapping { flow: true, .. } | Kind::Sequence { flow: true, .. } = root.kind {
            let flow = Flow::of(self.source, root, &Flow::default());
            if self.reach == 0 {
                return Some(self.print_flow(new, &flow.at_margin()) + self.newline);
            }
            let text = self.flow_node(root, old, new, &flow.at_margin())?;
            let (before, after) = (&self.source[..root.span.start], &self.source[root.span.end..]);
            return Some(format!("{before}{text}{after}"));
        }
        if self.reach == 0 { Some(self.print_root(new)) } else { self.block_root(root, old, new) }
    }

    /// Runs `edit` one level down, unless no more levels are edited in place.
    fn descend(&mut self, edit: impl FnOnce(&mut Self) -> Option<String>) -> Option<String> {
        self.reach = self.reach.checked_sub(1)?;
        let donors = self.donors.len();
        let text = edit(self);
        self.donors.truncate(donors);
        self.reach += 1;
        text
    }

    fn comments_in(&self, range: Range<usize>) -> &'a [Range<usize>] {
        let before = |at| self.comments.partition_point(|comment| comment.start < at);
        self.comments.get(before(range.start)..before(range.end)).unwrap_or_default()
    }
}

fn reads_as(text: &str, expected: &Value) -> bool {
    let mut documents = read_documents(text);
    matches!(documents.next(), Some(Ok(document)) if same(document.value(), expected))
        && documents.next().is_none()
}

/// Equality that lets a number be spelled another way, as `1.0` reads back as `1`.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => {
            left == right
                || Scalar::plain(left.as_str()).to_value() == Scalar::plain(right.as_str()).to_value()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| same(left, right)))
        }
        _ => left == right,
    }
}

/// Every `#` that no scalar holds starts a comment.
fn comments(source: &str, root: &Node) -> Vec<Range<usize>> {
    let (mut comments, mut at, mut pending) = (Vec::new(), 0, vec![root]);
    let mut search = |mut from: usize, to: usize| {
        while let Some(start) = source.get(from..to).and_then(|gap| gap.find('#')).map(|start| from + start) {
            from = source[start..].find(['\r', '\n']).map_or(source.len(), |end| start + end);
            comments.push(start..from);
        }
    };
    while let Some(node) = pending.pop() {
        match &node.kind {
            Kind::Mapping { entries, .. } => {
                pending.extend(entries.iter().rev().flat_map(|entry| [&entry.value, &entry.key]))
            }
            Kind::Sequence { items, .. } => pending.extend(items.iter().rev()),
            _ if node.span.is_empty() => {}
            kind => {
                let is_block = matches!(kind, Kind::Scalar(Style::Literal | Style::Folded));
                let start = if is_block { next_line(source, node.span.start) } else { node.span.start };
                search(at, start);
                at = node.span.end.max(start);
            }
        }
    }
    search(at, source.len());
    comments
}

fn lost_comments(source: &str, before: &[Range<usize>], edited: &str) -> usize {
    let mut missing = HashMap::<&str, usize>::new();
    for comment in before {
        *missing.entry(&source[comment.clone()]).or_default() += 1;
    }
    for document in read_documents(edited).flatten() {
        for comment in comments(document.source, &document.tree.root) {
            missing.entry(&document.source[comment]).and_modify(|count| *count = count.saturating_sub(1));
        }
    }
    missing.values().sum()
}
