//! Reads JSON, YAML, TOML and `key=value` text just far enough to pair each scalar with its key.
//!
//! A real parser cannot be used, because an unquoted token breaks JSON and changes the meaning of YAML, and a finding
//! needs exact byte offsets. This scanner treats a token as part of a scalar, and accepts any text.

use std::ops::Range;

use crate::slot::Context;
use crate::{name, token};

const DEEPEST: usize = 256;

/// A value, or an item of a list. Quotes are not part of the span.
pub struct Scalar<'a> {
    pub span: Range<usize>,
    pub key: &'a str,
    pub context: Context,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Quoted,
    /// The lines under a YAML `|` or `>`.
    Block,
    /// The value of `key=value`.
    Assigned,
    /// A line that is neither a pair nor an item.
    Loose,
}

/// An open key or bracket.
#[derive(Clone, Copy)]
struct Frame<'a> {
    key: &'a str,
    context: Context,
    column: usize,
    is_bracket: bool,
}

/// What came before on this line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum After {
    Nothing,
    Dash,
    Colon,
    Equals,
}

pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    after: After,
    root: Frame<'a>,
    frames: Vec<Frame<'a>>,
    brackets: usize,
}

impl<'a> Iterator for Scanner<'a> {
    type Item = Scalar<'a>;

    fn next(&mut self) -> Option<Scalar<'a>> {
        while self.frames.len() < DEEPEST {
            let bytes = self.text.as_bytes();
            let opens_line = self.after == After::Nothing;
            match bytes.get(self.at..)? {
                [] => break,
                [b'\n', ..] => {
                    self.at += 1;
                    (self.line_start, self.after) = (self.at, After::Nothing);
                }
                [b' ' | b'\t' | b'\r', ..] => self.at += 1,
                [0xef, 0xbb, 0xbf, ..] => self.at += 3,
                [b'#', ..] | [b'/', b'/', ..] | [b';', ..] => self.at = self.line_end(self.at),
                [b'/', b'*', ..] if opens_line || self.brackets > 0 => {
                    self.at += self.text[self.at..].find("*/")? + 2;
                }
                [b'-', b' ' | b'\n' | b'\r', ..] if self.brackets == 0 && !self.awaits_value() => {
                    self.close_keys(self.at - self.line_start + 1);
                    self.after = After::Dash;
                    self.at += 1;
                }
                // A YAML anchor or tag.
                [b'&' | b'!', ..] if self.after == After::Colon => {
                    self.at = token::seek(self.text, self.at, |_, byte| byte.is_ascii_whitespace());
                }
                [bracket @ (b'{' | b'['), ..] if token::end_of(bytes, self.at).is_none() => {
                    self.open(*bracket)
                }
                [mark @ (b',' | b'}' | b']'), ..] => {
                    let nothing = self.awaits_value().then(|| self.scalar(self.at..self.at, Style::Plain));
                    self.close(*mark);
                    if nothing.is_some() {
                        return nothing;
                    }
                }
                [b'|' | b'>', ..] if self.brackets == 0 && !opens_line => return Some(self.block()),
                _ => {
                    if let Some(scalar) = self.key_or_scalar() {
                        return Some(scalar);
                    }
                }
            }
        }
        None
    }
}

impl<'a> Scanner<'a> {
    /// Scalars outside any pair come under `key`.
    pub fn new(text: &'a str, key: &'a str, context: Context) -> Self {
        let root = Frame { key, context, column: 0, is_bracket: false };
        Self { text, at: 0, line_start: 0, after: After::Nothing, root, frames: Vec::new(), brackets: 0 }
    }

    fn top(&self) -> Frame<'a> {
        *self.frames.last().unwrap_or(&self.root)
    }

    fn awaits_value(&self) -> bool {
        matches!(self.after, After::Colon | After::Equals)
    }

    fn scalar(&mut self, span: Range<usize>, style: Style) -> Scalar<'a> {
        self.after = After::Nothing;
        let Frame { key, context, .. } = self.top();
        Scalar { span, key, context, style }
    }

    fn line_end(&self, from: usize) -> usize {
        self.text[from..].find('\n').map_or(self.text.len(), |length| from + length)
    }

    /// Closes the keys at or right of `column`; inside brackets, where columns mean nothing, all of them.
    fn close_keys(&mut self, column: usize) {
        let column = if self.brackets > 0 { 0 } else { column };
        while self.frames.pop_if(|frame| !frame.is_bracket && frame.column >= column).is_some() {}
    }

    fn open(&mut self, bracket: u8) {
        let outer = self.top();
        let key = if bracket == b'[' { outer.key } else { "" };
        self.frames.push(Frame { key, is_bracket: true, ..outer });
        self.brackets += 1;
        self.after = After::Dash;
        self.at += 1;
    }

    fn close(&mut self, mark: u8) {
        if self.brackets > 0 {
            self.close_keys(0);
            if mark != b',' {
                self.frames.pop();
                self.brackets -= 1;
            }
        }
        self.after = After::Dash;
        self.at += 1;
    }

    fn block(&mut self) -> Scalar<'a> {
        let indent = |line: &str| line.bytes().take_while(|byte| *byte == b' ').count();
        let outer =
            if self.after == After::Dash { indent(&self.text[self.line_start..]) } else { self.top().column };
        let start = self.text.len().min(self.line_end(self.at) + 1);
        let inside = |line: &&str| line.trim().is_empty() || indent(line) > outer;
        self.at =
            start + self.text[start..].split_inclusive('\n').take_while(inside).map(str::len).sum::<usize>();
        self.line_start = self.at;
        self.scalar(start..self.at, Style::Block)
    }

    fn key_or_scalar(&mut self) -> Option<Scalar<'a>> {
        let column = self.at - self.line_start;
        let may_be_key = !self.awaits_value();
        let is_quoted = matches!(self.text.as_bytes()[self.at], b'"' | b'\'');
        let span = if is_quoted { self.quoted() } else { self.plain(may_be_key) };
        let rest = self.text[self.at..].trim_start_matches([' ', '\t']);
        if may_be_key && rest.starts_with([':', '=']) {
            self.close_keys(column);
            let key = Some(self.text[span].trim()).filter(|key| name::is_key(key)).unwrap_or("");
            let context = self.top().context.under(key);
            self.frames.push(Frame { key, context, column, is_bracket: false });
            self.after = if rest.starts_with(':') { After::Colon } else { After::Equals };
            self.at = self.text.len() - rest.len() + 1;
            return None;
        }
        let style = match self.after {
            After::Equals => Style::Assigned,
            _ if is_quoted => Style::Quoted,
            After::Nothing => Style::Loose,
            _ => Style::Plain,
        };
        if self.after == After::Nothing && self.brackets == 0 {
            self.close_keys(column);
        }
        Some(self.scalar(span, style))
    }

    /// A quote that is not closed ends with its line.
    fn quoted(&mut self) -> Range<usize> {
        let (quote, start) = (self.text.as_bytes()[self.at], self.at + 1);
        let mut escaped_at = 0;
        let end = token::seek(self.text, start, |at, byte| {
            if byte == b'\\' && quote == b'"' && at != escaped_at {
                escaped_at = at + 1;
            }
            byte == b'\n' || byte == quote && at != escaped_at
        });
        self.at = end + usize::from(self.text.as_bytes().get(end) == Some(&quote));
        start..end
    }

    fn plain(&mut self, may_be_key: bool) -> Range<usize> {
        let (text, start, in_brackets) = (self.text, self.at, self.brackets > 0);
        let bytes = text.as_bytes();
        // A flag is left whole, because its line may hold more of them.
        let mut may_assign = may_be_key && bytes[start] != b'-';
        self.at = token::seek(text, start, |at, byte| match byte {
            _ if at == start => false,
            b'\n' => true,
            b',' | b']' | b'}' => in_brackets,
            b'#' => bytes[at - 1].is_ascii_whitespace(),
            b'/' => in_brackets && bytes[at - 1] == b' ' && matches!(bytes.get(at + 1), Some(b'/' | b'*')),
            b':' => {
                may_be_key && bytes.get(at + 1).is_none_or(|next| next.is_ascii_whitespace() || *next == b'"')
            }
            b'=' => std::mem::take(&mut may_assign) && name::is_key(text[start..at].trim_end()),
            _ => false,
        });
        start..start + text[start..self.at].trim_end().len()
    }
}
