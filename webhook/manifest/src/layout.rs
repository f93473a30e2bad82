//! The punctuation, comments and lines between nodes, which the parser does not report.

use std::ops::Range;

pub(crate) const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];

pub(crate) fn line_start(source: &str, at: usize) -> usize {
    source[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The start of the line after the one that holds `at`.
pub(crate) fn next_line(source: &str, at: usize) -> usize {
    let line_end = source[at..].find(['\r', '\n']).map(|end| at + end);
    line_end.map_or(source.len(), |end| end + 1 + usize::from(source[end..].starts_with("\r\n")))
}

pub(crate) fn column(source: &str, at: usize) -> usize {
    at - line_start(source, at)
}

pub(crate) fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Skips white space and comments.
pub(crate) fn next_token(source: &str, mut at: usize) -> usize {
    loop {
        at = source.len() - source[at..].trim_start_matches(BLANKS).len();
        if !source[at..].starts_with('#') {
            return at;
        }
        at = source[at..].find(['\r', '\n']).map_or(source.len(), |end| at + end);
    }
}

fn token_end(source: &str, at: usize) -> usize {
    source[at..].find(BLANKS).map_or(source.len(), |end| at + end)
}

/// The end of a block scalar's header, such as `|2-`.
pub(crate) fn header_end(source: &str, at: usize) -> usize {
    source.len()
        - source[at..].trim_start_matches(|mark: char| "|>+-".contains(mark) || mark.is_ascii_digit()).len()
}

/// The end of any anchor and tag between `at` and `limit`.
pub(crate) fn skip_properties(source: &str, mut at: usize, limit: usize) -> usize {
    loop {
        let token = next_token(source, at);
        if token >= limit || !source[token..].starts_with(['&', '!']) {
            return at;
        }
        at = token_end(source, token);
    }
}

/// A block scalar from its `|` or `>` to the end of the last line that adds to `value`.
/// The parser's span leaves out the header and takes in the blank lines that follow.
pub(crate) fn block_scalar_span(source: &str, from: usize, parsed_end: usize, value: &str) -> Range<usize> {
    let mut start = next_token(source, from);
    while start < source.len() && !source[start..].starts_with(['|', '>']) {
        start = next_token(source, token_end(source, start));
    }
    let header_end = header_end(source, start);
    let text = value.trim_end_matches(BLANKS);
    let breaks = value[text.len()..].matches('\n').count();
    let stripped = source[start..header_end].contains('-') && !value.is_empty();
    let lines = breaks + usize::from(stripped) + usize::from(text.is_empty());
    let mut end =
        if text.is_empty() { header_end } else { source[..parsed_end].trim_end_matches(BLANKS).len() };
    for _ in 1..lines {
        end = next_line(source, end);
    }
    start..source[end..].find(['\r', '\n']).map_or(source.len(), |rest| end + rest).max(start)
}

/// Moves every line of `text` from one column to another.
pub(crate) fn shift(text: &str, from: usize, to: usize) -> String {
    let move_line = |line: &str| match indentation(line) {
        _ if line.starts_with(['\r', '\n']) => line.to_owned(),
        spaces => " ".repeat((spaces + to).saturating_sub(from)) + &line[spaces..],
    };
    text.split_inclusive('\n').map(move_line).collect()
}
