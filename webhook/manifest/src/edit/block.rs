//! Edits block mappings and sequences a member at a time.

use std::ops::Range;

use serde_json::Value;

use super::flow::Flow;
use super::moves::{self, Donor, Leaves, MAX_DONORS};
use super::plan::{Action, plan};
use super::{Editor, quoting};
use crate::layout::{column, indentation, line_start, next_line, next_token, shift, skip_properties};
use crate::tree::{Kind, Node, Style};

/// A mapping's entry or a sequence's item, with the lines around it.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    /// Where the blank lines and comments above it start.
    above: usize,
    /// Where the comments that touch it start.
    attached: usize,
    /// Its key or dash.
    head: usize,
    /// Just after its colon or dash.
    pub slot: usize,
    /// The start of the first line that is not its own.
    pub end: usize,
    pub column: usize,
    key: Option<&'a Node>,
    pub node: &'a Node,
}

/// A member's new text: whole lines above it, then its body, whose first line is not yet indented.
#[derive(Default)]
pub(super) struct Lines {
    pub above: String,
    pub body: String,
}

impl<'a> Editor<'a> {
    pub(super) fn block_root(&mut self, root: &'a Node, old: &'a Value, new: &'a Value) -> Option<String> {
        let start = line_start(self.source, root.span.start);
        let members = self.members(root, start)?;
        let text = self.descend(|editor| editor.collection(root, &members, old, new, None))?;
        Some(format!("{}{text}{}", &self.source[..start], &self.source[members.last()?.end..]))
    }

    /// Splits a block collection that starts at or after `at` into its members.
    fn members(&self, node: &'a Node, mut at: usize) -> Option<Vec<Member<'a>>> {
        let source = self.source;
        let children: Vec<_> = match &node.kind {
            Kind::Mapping { flow: false, entries } => {
                entries.iter().map(|entry| (Some(&entry.key), &entry.value)).collect()
            }
            Kind::Sequence { flow: false, items } => items.iter().map(|item| (None, item)).collect(),
            _ => return None,
        };
        let member = |(key, node): (Option<&'a Node>, &'a Node)| {
            let head = next_token(source, at);
            let indicator = key.map_or(head, |key| next_token(source, key.span.end));
            if !source[indicator..].starts_with(if key.is_some() { ':' } else { '-' }) {
                return None;
            }
            let column = column(source, head);

            let is_comment = |line: &str| line.trim_start().starts_with('#');
            let lines_above = source.get(at..head - column).unwrap_or_default().split_inclusive('\n');
            let touching = lines_above.rev().take_while(|line| is_comment(line));
            let attached = head - column - touching.map(str::len).sum::<usize>();
            let end = next_line(source, node.span.end.max(indicator));
            let inner = source[end..].split_inclusive('\n');
            let inner = inner.take_while(|line| is_comment(line) && indentation(line) > column);
            let end = end + inner.map(str::len).sum::<usize>();
            let above = std::mem::replace(&mut at, end).min(attached);
            Some(Member { above, attached, head, slot: indicator + 1, end, column, key, node })
        };
        children.into_iter().map(member).collect()
    }

    /// The members' new lines. `inline` is the text after the dash when the first shares its line.
    fn collection(
        &mut self,
        node: &'a Node,
        members: &[Member<'a>],
        old: &'a Value,
        new: &'a Value,
        inline: Option<&str>,
    ) -> Option<String> {
        let actions = plan(node, old, new, &self.anchors)?;
        let (source, column) = (self.source, members.first()?.column);
        let first_donor = self.donors.len();
        if let Kind::Mapping { entries, .. } = &node.kind {
            let donors = actions.iter().filter_map(|action| {
                let Action::Remove { index, old: Some(value) } = *action else { return None };
                let name = entries[index].name.as_deref()?;
                Some(Donor { member: members[index], name, value, leaves: Leaves::of(value), used: false })
            });
            self.donors.extend(donors.take(MAX_DONORS));
        }
        let above = |member: &Member| source[member.above..member.head - member.column].to_owned();
        let mut pieces = Vec::new();
        for action in &actions {
            pieces.push(match *action {
                Action::Copy(index) => {
                    let member = &members[index];
                    self.anchors.keep(member.node);
                    Lines { above: above(member), body: source[member.head..member.end].to_owned() }
                }
                Action::Edit { index, old, new } => {
                    let member = &members[index];
                    member.key.map(|key| self.anchors.keep(key));
                    let body = source[member.head..member.slot].to_owned() + &self.slot(member, old, new);
                    Lines { above: above(member), body }
                }
                Action::Add { key, new } => self.new_member(key, new, column),
                Action::Remove { .. } => Lines::default(),
            });
        }
        // This comes last, because a member that has moved takes its comments with it.
        for (action, piece) in actions.iter().zip(&mut pieces) {
            if let Action::Remove { index, .. } = *action {
                let member = &members[index];
                let donors = &self.donors[first_donor..];
                piece.above = if donors.iter().any(|donor| donor.used && donor.member.head == member.head) {
                    source[member.above..member.attached].to_owned()
                } else {
                    above(member) + &self.comment_lines(self.comments_in(member.head..member.end), column)
                };
            }
        }
        Some(self.join(pieces, column, inline))
    }

    pub(super) fn join(&self, pieces: Vec<Lines>, column: usize, mut inline: Option<&str>) -> String {
        let mut text = String::new();
        for Lines { above, body } in pieces {
            if !above.is_empty() && inline.take().is_some() {
                text += self.newline;
            }
            text += &above;
            if !body.is_empty() {
                text += inline.take().unwrap_or(&" ".repeat(column));
                text += &body;
            }
        }
        text
    }

    /// The text from just after a member's colon or dash to the end of its lines.
    fn slot(&mut self, member: &Member<'a>, old: &'a Value, new: &'a Value) -> String {
        if self.anchors.can_keep(member.node, old, new) {
            return self.source[member.slot..member.end].to_owned();
        }
        self.edit_slot(member, old, new).unwrap_or_else(|| self.reprint_slot(member, new))
    }

    fn edit_slot(&mut self, member: &Member<'a>, old: &'a Value, new: &'a Value) -> Option<String> {
        let (source, node) = (self.source, member.node);
        let before = source.get(member.slot..node.span.start)?;
        let properties = skip_properties(source, member.slot, node.span.start);
        let text = match &node.kind {
            Kind::Alias(_) => return None,
            Kind::Scalar(_) if source[member.slot..properties].contains('!') || node.span.is_empty() => {
                return None;
            }
            Kind::Scalar(style) => {
                let text = match (old, new) {
                    (_, Value::Object(_) | Value::Array(_)) => None,
                    (Value::String(old), Value::String(new)) => self.edit_string(member, *style, old, new),
                    _ if matches!(style, Style::Literal | Style::Folded) => None,
                    _ => Some(quoting::scalar(new, *style, false)),
                }?;
                format!("{before}{text}{}", &source[node.span.end..member.end])
            }
            Kind::Mapping { flow: true, .. } | Kind::Sequence { flow: true, .. } => {
                // An empty `{}` or `[]` is how block style writes nothing, so it does not ask for flow.
                if super::print::is_inline(old) {
                    return None;
                }
                let text = self.flow_collection(node, old, new, &Flow::under(member.column))?;
                format!("{before}{text}{}", &source[node.span.end..member.end])
            }
            Kind::Mapping { .. } | Kind::Sequence { .. } => {
                let (head, below) = (next_token(source, properties), next_line(source, properties));
                let inline = (head < below).then(|| &source[member.slot..head]);
                let members = self.members(node, head.min(below))?;
                let text = self.descend(|editor| editor.collection(node, &members, old, new, inline))?;
                let first_line = if inline.is_some() { "" } else { &source[member.slot..below] };
                format!("{first_line}{text}{}", source.get(members.last()?.end..member.end)?)
            }
        };
        self.anchors.define(node, new);
        Some(text)
    }

    /// Prints the value afresh. A comment on its first line stays there, and the others follow it.
    fn reprint_slot(&mut self, member: &Member<'a>, new: &'a Value) -> String {
        let mut text = self.print_slot(new, member.column, member.key.is_none());
        let mut comments = self.comments_in(member.slot..member.end);
        if let [first, rest @ ..] = comments
            && first.start < next_line(self.source, member.slot)
            && let Some(line_end) = text.find(self.newline)
        {
            text.insert_str(line_end, &format!(" {}", &self.source[first.clone()]));
            comments = rest;
        }
        text + &self.comment_lines(comments, member.column)
    }

    /// A member that the collection did not have: moved from where it was removed, or else printed.
    pub(super) fn new_member(&mut self, key: Option<&str>, new: &'a Value, column: usize) -> Lines {
        let head = key.map_or("-".to_owned(), |key| quoting::string(key, Style::Plain, false) + ":");
        let Some(found) = key.and_then(|key| moves::find(&self.donors, key, new)) else {
            return Lines { above: String::new(), body: head + &self.print_slot(new, column, key.is_none()) };
        };
        // It is taken off the list meanwhile, so that nothing inside it is mistaken for it.
        let donor = self.donors.remove(found);
        let member = donor.member;
        let slot = self.slot(&member, donor.value, new);
        self.donors.insert(found, Donor { used: true, ..donor });
        let (first_line, rest) = slot.split_at(next_line(&slot, 0));
        Lines {
            above: shift(&self.source[member.attached..member.head - member.column], member.column, column),
            body: head + first_line + &shift(rest, member.column, column),
        }
    }

    fn comment_lines(&self, comments: &[Range<usize>], column: usize) -> String {
        let line = |comment: &Range<usize>| " ".repeat(column) + &self.source[comment.clone()] + self.newline;
        comments.iter().map(line).collect()
    }
}
