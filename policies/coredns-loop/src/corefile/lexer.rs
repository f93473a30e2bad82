//! Splits a Corefile into words exactly as CoreDNS does, and remembers where each one stands.

use std::borrow::Cow;
use std::ops::Range;

pub struct Token<'a> {
    pub text: Cow<'a, str>,
    /// The position of its file in the list of files.
    pub file: usize,
    /// Its bytes in that file, quotes included.
    pub span: Range<usize>,
    pub starts_line: bool,
}

pub fn tokens(file: usize, source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut position = if source.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut starts_line = true;
    std::iter::from_fn(move || {
        loop {
            let rest = &source[position..];
            let (text, length, consumed) = match rest.chars().next()? {
                '#' => {
                    position += rest.find('\n').unwrap_or(rest.len());
                    continue;
                }
                space if space.is_whitespace() => {
                    starts_line |= space == '\n';
                    position += space.len_utf8();
                    continue;
                }
                '"' => quoted(rest),
                _ => bare(rest),
            };
            let span = position..position + length;
            position += consumed;
            return Some(Token { text, file, span, starts_line: std::mem::take(&mut starts_line) });
        }
    })
}

/// A word's text, its length in the source, and how far it moves the lexer.
type Word<'a> = (Cow<'a, str>, usize, usize);

fn bare(rest: &str) -> Word<'_> {
    // A comment that starts inside a word ends with that word, not with the line.
    let consumed = rest.find(|letter: char| letter.is_whitespace() && letter != '\r').unwrap_or(rest.len());
    let word = rest[..consumed].split('#').next().unwrap_or_default().trim_end_matches('\r');
    let text = if word.contains('\r') { word.replace('\r', "").into() } else { word.into() };
    (text, word.len(), consumed)
}

fn quoted(rest: &str) -> Word<'_> {
    let mut text = String::new();
    let mut letters = rest.char_indices().skip(1);
    while let Some((offset, letter)) = letters.next() {
        match letter {
            '"' => return (text.into(), offset + 1, offset + 1),
            '\\' => match letters.next() {
                Some((_, '"')) => text.push('"'),
                Some((_, other)) => text.extend(['\\', other]),
                None => {}
            },
            other => text.push(other),
        }
    }
    (text.into(), rest.len(), rest.len())
}
