//! Takes targets out of a `forward` line, and leaves every other byte as it is.

use std::ops::Range;

use crate::corefile::Token;

pub struct Splice {
    span: Range<usize>,
    text: String,
}

/// Drops the targets that are cut. At least one must stay.
pub fn drop_targets(source: &str, targets: &[Token], is_cut: impl Fn(usize) -> bool) -> Vec<Splice> {
    let Some(last_kept) = (0..targets.len()).rfind(|at| !is_cut(*at)) else { return Vec::new() };
    let mut splices: Vec<_> = (0..last_kept)
        .filter(|at| is_cut(*at))
        .map(|at| Splice { span: targets[at].span.start..targets[at + 1].span.start, text: String::new() })
        .collect();
    if let [kept, .., last] = &targets[last_kept..] {
        let mut splice = up_to(source, kept.span.end, last, "");
        // After a quote, a comment that was part of the dropped word would swallow the rest of the line.
        if splice.text.is_empty() && source[..kept.span.end].ends_with('"') {
            let rest = &source[last.span.end..];
            splice.span.end += rest.find(char::is_whitespace).unwrap_or(rest.len());
        }
        splices.push(splice);
    }
    splices
}

pub fn replace_targets(source: &str, targets: &[Token], replacement: &str) -> Option<Splice> {
    Some(up_to(source, targets.first()?.span.start, targets.last()?, replacement))
}

fn up_to(source: &str, start: usize, last: &Token, replacement: &str) -> Splice {
    // A closing quote ends a word without a space, and the new text has no quote.
    let needs_space = source[last.span.start..].starts_with('"')
        && source[last.span.end..].trim_start_matches('\r').starts_with(|next: char| !next.is_whitespace());
    Splice { span: start..last.span.end, text: [replacement, if needs_space { " " } else { "" }].concat() }
}

pub fn apply(source: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_unstable_by_key(|splice| splice.span.start);
    let mut result = String::with_capacity(source.len());
    let mut copied = 0;
    for Splice { span, text } in splices {
        result.extend([&source[copied..span.start], &text]);
        copied = span.end;
    }
    result + &source[copied..]
}
