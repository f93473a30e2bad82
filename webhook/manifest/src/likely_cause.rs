//! Names the mistake behind a syntax error, where the parser's own message would not.

use crate::error::Fault;
use crate::layout::next_line;

pub(crate) const NO_BREAK_SPACE: &str = "a no-break space (U+00A0) stands where YAML needs a space";
/// Go, Jinja, ERB and the shell.
const TEMPLATE_MARKS: [&str; 5] = ["{{", "{%", "{#", "<%", "${"];

/// Returns the parser's fault, or a better one.
pub(crate) fn explain(source: &str, fault: Fault) -> Fault {
    let likely = no_break_space(source, fault.at).or_else(|| foreign_first_line(source));
    likely.or_else(|| template(source, &fault)).unwrap_or(fault)
}

/// The parser fails on the line of a template's action or soon after. One that starts a line can take longer to show.
fn template(source: &str, fault: &Fault) -> Option<Fault> {
    let read = &source[..next_line(source, source.floor_char_boundary(fault.at))];
    let mark = read.lines().rev().enumerate().find_map(|(distance, line)| {
        let is_in_line = |mark: &&str| match distance {
            0..=2 => line.contains(mark),
            _ => *mark != "${" && line.trim_start().starts_with(mark),
        };
        TEMPLATE_MARKS.into_iter().find(is_in_line)
    })?;
    Some(Fault::new(
        fault.at,
        format!("{}; if `{mark}` belongs to a template, render the template first", fault.cause),
    ))
}

/// Text pasted from a web page has no-break spaces. The parser fails on their line or on the next one.
fn no_break_space(source: &str, failed_at: usize) -> Option<Fault> {
    let read = &source[..next_line(source, source.floor_char_boundary(failed_at))];
    let from = read.trim_end().rmatch_indices('\n').nth(1).map_or(0, |(at, _)| at);
    let is_misplaced = |at: &usize| read[..*at].ends_with([':', '-', '\n']);
    let at = read[from..].match_indices('\u{a0}').map(|(at, _)| from + at).find(is_misplaced)?;
    Some(Fault::new(at, NO_BREAK_SPACE))
}

/// The parser's own message for these two names a character, often on a later line.
fn foreign_first_line(source: &str) -> Option<Fault> {
    let text = source.trim_start();
    let cause = match text.as_bytes() {
        [b'`', b'`', b'`', ..] => "a Markdown code fence is not YAML; remove its first and last line",
        [b'/', b'/', ..] => "`//` does not start a comment in JSON or YAML; remove the line",
        _ => return None,
    };
    Some(Fault::new(source.len() - text.len(), cause))
}
