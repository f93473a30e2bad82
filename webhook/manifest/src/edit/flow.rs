//! Edits and prints flow collections, of which JSON is one kind.

use serde_json::Value;

use super::plan::{Action, plan};
use super::print::is_inline;
use super::{Editor, quoting};
use crate::layout::{BLANKS, next_token};
use crate::tree::{Kind, Node, Style};

/// How the flow text around a place is written.
#[derive(Clone, Default)]
pub(super) struct Flow {
    /// Keys and strings are in double quotes.
    json: bool,
    /// No space follows a colon or comma.
    compact: bool,
    /// The indentation of the current line.
    margin: String,
    /// One level of indentation, when each member has its own line.
    step: Option<String>,
}

impl Flow {
    pub fn under(column: usize) -> Self {
        Self { margin: " ".repeat(column), ..Self::default() }
    }

    pub fn at_margin(&self) -> Self {
        Self { margin: String::new(), ..self.clone() }
    }

    /// The style of the members of `node`, which stands in `outer`.
    pub fn of(source: &str, node: &Node, outer: &Self) -> Self {
        let mut flow = outer.clone();
        if let Kind::Mapping { entries, .. } = &node.kind
            && let Some(first) = entries.first()
        {
            flow.json |= matches!(first.key.kind, Kind::Scalar(Style::DoubleQuoted));
            let colon = source.get(first.key.span.end..first.value.span.start);
            flow.compact = flow.json && colon == Some(":");
        }
        let open = source.ceil_char_boundary(node.span.start + 1);
        flow.step = source[open..next_token(source, open)].rsplit_once('\n').map(|(_, margin)| {
            flow.margin = margin.to_owned();
            margin.strip_prefix(&outer.margin).filter(|step| !step.is_empty()).unwrap_or("  ").to_owned()
        });
        flow
    }

    fn style(&self, written: Style) -> Style {
        if self.json { Style::DoubleQuoted } else { written }
    }

    fn space(&self) -> &'static str {
        if self.compact { "" } else { " " }
    }
}

/// A member as written, from its first token to its last.
struct Member<'a> {
    /// Where the comma and white space before it start.
    gap: usize,
    start: usize,
    end: usize,
    name: Option<&'a str>,
    key: Option<&'a Node>,
    node: &'a Node,
}

impl<'a> Editor<'a> {
    /// The new text of a node's content, where its anchor and tag can stay.
    pub(super) fn flow_node(
        &mut self,
        node: &'a Node,
        old: &'a Value,
        new: &'a Value,
        flow: &Flow,
    ) -> Option<String> {
        let text = match node.kind {
            Kind::Alias(_) => self.print_flow(new, flow),
            Kind::Scalar(style) if is_inline(new) => {
                // A plain value in a collection that only looks like JSON may stay plain.
                quoting::scalar(new, if old.is_string() { style } else { flow.style(style) }, true)
            }
            _ => self.flow_collection(node, old, new, flow)?,
        };
        self.anchors.define(node, new);
        Some(text)
    }

    pub(super) fn flow_collection(
        &mut self,
        node: &'a Node,
        old: &'a Value,
        new: &'a Value,
        outer: &Flow,
    ) -> Option<String> {
        let source = self.source;
        let members = self.flow_members(node)?;
        let (first, last) = (members.first()?, members.last()?);
        let actions = plan(node, old, new, &self.anchors)?;
        let flow = Flow::of(source, node, outer);
        let separator = match (&flow.step, members.get(1).map(|second| &source[second.gap..second.start])) {
            (Some(_), _) => format!(",{}{}", self.newline, flow.margin),
            (None, Some(written)) if !written.contains('#') => written.to_owned(),
            (None, _) => format!(",{}", flow.space()),
        };
        self.descend(|editor| {
            let mut text = source[node.span.start..first.start].to_owned();
            let mut is_first = true;
            for action in actions {
                let (index, member) = match action {
                    Action::Remove { .. } => continue,
                    Action::Add { key, new } => (0, editor.print_flow_member(key, new, &flow)),
                    Action::Copy(index) => {
                        editor.anchors.keep(members[index].node);
                        (index, source[members[index].start..members[index].end].to_owned())
                    }
                    Action::Edit { index, old, new } => {
                        (index, editor.flow_member(&members[index], old, new, &flow))
                    }
                };
                if !std::mem::take(&mut is_first) {
                    let Member { gap, start, .. } = members[index];
                    text += if index == 0 { &separator } else { &source[gap..start] };
                }
                text += &member;
            }
            Some(text + &source[last.end..node.span.end])
        })
    }

    fn flow_members(&self, node: &'a Node) -> Option<Vec<Member<'a>>> {
        let source = self.source;
        // A single pair in a sequence may have no braces of its own.
        let children: Vec<_> = match &node.kind {
            Kind::Mapping { entries, .. } if source[node.span.start..].starts_with('{') => {
                entries.iter().map(|entry| (entry.name.as_deref(), Some(&entry.key), &entry.value)).collect()
            }
            Kind::Sequence { items, .. } => items.iter().map(|item| (None, None, item)).collect(),
            _ => return None,
        };
        let mut at = node.span.start + 1;
        let member = |(name, key, node): (Option<&'a str>, Option<&'a Node>, &'a Node)| {
            let token = next_token(source, at);
            let start = if source[token..].starts_with(',') { next_token(source, token + 1) } else { token };
            let colon = node.span.is_empty() && source[node.span.end..].starts_with(':');
            let end = node.span.end + usize::from(colon);
            let gap = std::mem::replace(&mut at, end);
            (start <= node.span.start).then_some(Member { gap, start, end, name, key, node })
        };
        children.into_iter().map(member).collect()
    }

    fn flow_member(&mut self, member: &Member<'a>, old: &'a Value, new: &'a Value, flow: &Flow) -> String {
        let (source, node) = (self.source, member.node);
        if self.anchors.can_keep(node, old, new) {
            member.key.map(|key| self.anchors.keep(key));
            return source[member.start..member.end].to_owned();
        }
        let before = &source[member.start..node.span.start];
        let key_length = member.key.map_or(0, |key| key.span.end.saturating_sub(member.start));
        let Some(between) =
            before.get(key_length..).filter(|text| !node.span.is_empty() && !text.contains('!'))
        else {
            return self.print_flow_member(member.name, new, flow);
        };
        member.key.map(|key| self.anchors.keep(key));
        let text = self.flow_node(node, old, new, flow).unwrap_or_else(|| {
            self.anchors.define(node, new);
            self.print_flow(new, flow)
        });
        // Only a key in quotes may have its value right after the colon.
        let space = if member.key.is_some() && !flow.json && !between.ends_with(BLANKS) { " " } else { "" };
        format!("{before}{space}{text}")
    }

    pub(super) fn print_flow(&self, value: &Value, flow: &Flow) -> String {
        let margin = flow.margin.clone() + flow.step.as_deref().unwrap_or_default();
        let inner = Flow { margin, ..flow.clone() };
        let (open, members, close): (_, Vec<_>, _) = match value {
            Value::Array(items) if !items.is_empty() => {
                ('[', items.iter().map(|item| self.print_flow(item, &inner)).collect(), ']')
            }
            Value::Object(object) if !object.is_empty() => (
                '{',
                object.iter().map(|(key, value)| self.print_flow_member(Some(key), value, &inner)).collect(),
                '}',
            ),
            _ => return quoting::scalar(value, flow.style(Style::Plain), true),
        };
        if flow.step.is_none() {
            return format!("{open}{}{close}", members.join(&format!(",{}", flow.space())));
        }
        let line = format!("{}{}", self.newline, inner.margin);
        format!("{open}{line}{}{}{}{close}", members.join(&format!(",{line}")), self.newline, flow.margin)
    }

    fn print_flow_member(&self, key: Option<&str>, value: &Value, flow: &Flow) -> String {
        let key = key.map(|key| quoting::string(key, flow.style(Style::Plain), true) + ":" + flow.space());
        key.unwrap_or_default() + &self.print_flow(value, flow)
    }
}
