//! Recognises the placeholders of template tools, such as `${X}`, `{{ x }}` and `__X__`.

use std::ops::Range;

/// Bounds the search for a token's end, which keeps every scan linear.
const LONGEST: usize = 200;

/// Where the token that starts at `at` ends, if one does.
pub fn end_of(text: &[u8], at: usize) -> Option<usize> {
    let rest = text.get(at..text.len().min(at + LONGEST))?;
    let length = match rest {
        [b'$' | b'%', b'{', ..] => 1 + balanced(&rest[1..], b'{', b'}')?,
        [b'$', b'(', ..] => 1 + balanced(&rest[1..], b'(', b')')?,
        [b'{', b'{', ..] => balanced(rest, b'{', b'}')?,
        [b'$', name @ ..] => 1 + identifier(name)?,
        [b'%', name @ ..] => identifier(name).filter(|length| name.get(*length) == Some(&b'%'))? + 2,
        [b'<', first, ..] if first.is_ascii_alphanumeric() || matches!(first, b'%' | b'_') => {
            let close = 1 + rest[1..].iter().position(|byte| matches!(byte, b'<' | b'>' | b'\n' | b'"'))?;
            (rest[close] == b'>').then_some(close + 1)?
        }
        [b'_', b'_', first, ..] if first.is_ascii_alphanumeric() => {
            if text[..at].last().is_some_and(u8::is_ascii_alphanumeric) {
                return None;
            }
            let mut pairs = rest[2..].windows(2).take_while(|pair| is_word(pair[0]) || pair[0] == b'-');
            pairs.position(|pair| pair == b"__")? + 4
        }
        _ => return None,
    };
    Some(at + length)
}

fn balanced(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let mut depth = 0;
    for (at, &byte) in text.iter().enumerate() {
        depth += i32::from(byte == open) - i32::from(byte == close);
        if depth == 0 {
            return Some(at + 1);
        }
        if depth > 3 || byte == b'\n' {
            break;
        }
    }
    None
}

fn identifier(text: &[u8]) -> Option<usize> {
    let length = text.iter().take_while(|byte| is_word(**byte)).count();
    (length > 0 && !text[0].is_ascii_digit()).then_some(length)
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Returns the first position from `at` that is outside a token and satisfies `stops`, or else the end of the text.
pub fn seek(text: &str, mut at: usize, mut stops: impl FnMut(usize, u8) -> bool) -> usize {
    let bytes = text.as_bytes();
    while let Some(&byte) = bytes.get(at) {
        let token = matches!(byte, b'$' | b'%' | b'{' | b'<' | b'_').then(|| end_of(bytes, at)).flatten();
        match token {
            Some(end) => at = end,
            None if stops(at, byte) => return at,
            None => at += 1,
        }
    }
    bytes.len()
}

/// The spans of the tokens in `text`.
pub fn all(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let span = (from..text.len()).find_map(|at| Some(at..end_of(text.as_bytes(), at)?))?;
        from = span.end;
        Some(span)
    })
}

/// The spans between white space and ASCII `separators`. A token is never split.
pub fn split(text: &str, separators: &'static [u8]) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from;
        let end = seek(text, start, |_, byte| byte.is_ascii_whitespace() || separators.contains(&byte));
        from = end + 1;
        (start < text.len()).then_some(start..end)
    })
    .filter(|span| !span.is_empty())
}

/// The name inside a token: `X` for `${X}`, `$(X)` or `{{ X }}`.
pub fn variable(token: &str) -> &str {
    token.trim_matches(|c: char| c.is_ascii() && b"$%{}()<> ".contains(&(c as u8)))
}
