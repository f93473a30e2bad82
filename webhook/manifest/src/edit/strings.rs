//! Edits strings that may span lines, above all block scalars.

use super::block::Member;
use super::{Editor, quoting};
use crate::layout::{BLANKS, header_end, indentation, next_line, shift};
use crate::locate::locate_part;
use crate::read_values;
use crate::tree::Style;

impl Editor<'_> {
    /// The text to put in place of the member's scalar.
    pub(super) fn edit_string(&self, member: &Member, style: Style, old: &str, new: &str) -> Option<String> {
        let is_wrapped = style != Style::Literal && self.source[member.node.span.clone()].contains('\n');
        let spliced = is_wrapped.then(|| self.splice_words(member, style, old, new)).flatten();
        spliced.or_else(|| match style {
            Style::Literal | Style::Folded => {
                self.edit_block(member, style, old, new).filter(|_| self.reach > 0)
            }
            Style::Plain if new.contains('\n') => None,
            _ => Some(quoting::string(new, style, false)),
        })
    }

    /// Replaces only the words that differ, so that the lines wrap where they did.
    fn splice_words(&self, member: &Member, style: Style, old: &str, new: &str) -> Option<String> {
        let prefix = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
        let prefix = old[..old.floor_char_boundary(prefix)].trim_end_matches(BLANKS);
        let start = prefix.char_indices().next_back().map_or(0, |(at, _)| at);
        let ends = old[prefix.len()..].bytes().rev().zip(new[prefix.len()..].bytes().rev());
        let suffix = old.ceil_char_boundary(old.len() - ends.take_while(|(old, new)| old == new).count());
        // The part must end on a visible character, for that is where its place in the source is known.
        let end = match old[..suffix].ends_with(BLANKS) {
            true => old.ceil_char_boundary(old.len() - old[suffix..].trim_start_matches(BLANKS).len() + 1),
            false => suffix,
        };
        let words = new.get(start..new.len() - (old.len() - end))?;
        let words = match style {
            Style::SingleQuoted => words.replace('\'', "''"),
            Style::DoubleQuoted => quoting::string(words, style, false)[1..].strip_suffix('"')?.to_owned(),
            _ => words.to_owned(),
        };
        let (span, part) =
            (&member.node.span, locate_part(self.source, member.node, style, old, start..end)?);
        let text =
            format!("{}{words}{}", &self.source[span.start..part.start], &self.source[part.end..span.end]);
        let alone = read_values(&format!("k: {}\n", shift(&text, member.column, 0))).ok()?;
        (words.chars().all(quoting::needs_no_escape) && alone.first()?["k"] == new).then_some(text)
    }

    fn edit_block(&self, member: &Member, style: Style, old: &str, new: &str) -> Option<String> {
        let (source, span) = (self.source, &member.node.span);
        let (header_end, body_start) = (header_end(source, span.start), next_line(source, span.start));
        let written = source.get(body_start..span.end).unwrap_or_default();
        let has_text = |line: &&str| !line.trim_matches(BLANKS).is_empty();
        let indent = match (written.lines().find(has_text), old.lines().find(has_text)) {
            (Some(written), Some(line)) => indentation(written).checked_sub(indentation(line))?,
            _ => member.column + self.indents.mapping,
        };
        let step = indent.checked_sub(member.column)?;
        let wanted = header(new, step)?;
        let header = match &source[span.start..header_end] {
            written if header(old, step).as_ref() == Some(&wanted) => written.to_owned(),
            written => written[..1].to_owned() + &wanted,
        };
        let comment = source[header_end..body_start].trim_end_matches(['\r', '\n']);
        // Some editors leave the indentation on blank lines.
        let blanks = written.lines().filter(|line| line.len() <= indent && !has_text(line));
        Some(header + comment + &self.block_lines(new, style, indent, blanks))
    }

    pub(super) fn print_literal(&self, text: &str, column: usize, step: usize) -> Option<String> {
        let lines = self.block_lines(text, Style::Literal, column + step, std::iter::empty());
        Some(format!("|{}{lines}", header(text, step)?))
    }

    /// Each line of a block scalar with a line break before it.
    fn block_lines<'b>(
        &self,
        text: &str,
        style: Style,
        indent: usize,
        mut blanks: impl Iterator<Item = &'b str>,
    ) -> String {
        let (mut lines, mut would_fold) = (String::new(), false);
        for line in text.lines() {
            lines += self.newline;
            if line.is_empty() {
                lines += blanks.next().unwrap_or_default();
                continue;
            }
            let folds = style == Style::Folded && !line.starts_with([' ', '\t']);
            if std::mem::replace(&mut would_fold, folds) && folds {
                lines += self.newline;
            }
            lines += &" ".repeat(indent);
            lines += line;
        }
        lines
    }
}

/// What follows `|` or `>` for this text, or `None` if a block scalar cannot hold it.
fn header(text: &str, step: usize) -> Option<String> {
    if text.trim_matches(BLANKS).is_empty() || !text.chars().all(quoting::needs_no_escape) {
        return None;
    }
    let indicator = match text.trim_start_matches('\n').starts_with([' ', '\t']) {
        true => (1..=9).contains(&step).then(|| step.to_string())?,
        false => String::new(),
    };
    let chomping = match text.len() - text.trim_end_matches('\n').len() {
        0 => "-",
        1 => "",
        _ => "+",
    };
    Some(indicator + chomping)
}
