//! One pass that checks the text and records where each value is.

use crate::Entry;
use wasmgate_sdk::abi::kind;

pub const MAX_DEPTH: usize = 128;
/// Bounds the index. The largest review of real objects holds about a third of this.
pub const MAX_VALUES: usize = 1_000_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    #[error("not JSON: {cause} at byte {offset}")]
    Syntax { cause: &'static str, offset: usize },
    #[error("nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("more than {MAX_VALUES} JSON values")]
    TooManyValues,
    #[error("more than 4 GiB of JSON")]
    TooLong,
}

/// `depth` is the number of containers that the text stands in.
pub(super) fn index(text: &[u8], depth: usize) -> Result<Vec<Entry>, ParseError> {
    u32::try_from(text.len()).map_err(|_| ParseError::TooLong)?;
    if let Err(error) = str::from_utf8(text) {
        return Err(syntax("invalid UTF-8", error.valid_up_to()));
    }
    let mut parser = Parser { text, entries: Vec::with_capacity(expected_values(text.len())) };
    let end = parser.value(parser.skip_space(0), Key::default(), depth)?;
    match parser.skip_space(end) {
        end if end == text.len() => Ok(parser.entries),
        extra => Err(syntax("text after the value", extra)),
    }
}

pub(super) fn expected_values(text_bytes: usize) -> usize {
    (text_bytes / 16 + 1).min(MAX_VALUES)
}

struct Parser<'a> {
    text: &'a [u8],
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Default)]
struct Key {
    start: u32,
    end: u32,
    escaped: bool,
}

/// Each method takes the offset at which its part starts and returns the offset after it.
impl Parser<'_> {
    #[inline(always)]
    fn value(&mut self, start: usize, key: Key, depth: usize) -> Result<usize, ParseError> {
        let mut escaped = false;
        let (kind, end) = match self.text.get(start) {
            Some(b'"') => (kind::STRING, self.string(start, &mut escaped)?),
            Some(b'{') => (kind::OBJECT, start + 2),
            Some(b'[') => (kind::ARRAY, start + 2),
            Some(b't') => (kind::TRUE, self.word(start, b"true")?),
            Some(b'f') => (kind::FALSE, self.word(start, b"false")?),
            Some(b'n') => (kind::NULL, self.word(start, b"null")?),
            Some(b'-' | b'0'..=b'9') => (kind::NUMBER, self.number(start)?),
            _ => return Err(syntax("expected a value", start)),
        };
        if self.entries.len() == MAX_VALUES {
            return Err(ParseError::TooManyValues);
        }
        self.entries.push(Entry {
            start: start as u32,
            end: end as u32,
            key_start: key.start,
            key_end: key.end,
            next_sibling: 0,
            kind: kind as u8,
            escaped,
            key_escaped: key.escaped,
            has_children: false,
        });
        match kind {
            kind::OBJECT | kind::ARRAY if depth == MAX_DEPTH => Err(ParseError::TooDeep),
            kind::OBJECT if self.text.get(start + 1) != Some(&b'}') => self.container::<b'}'>(start, depth),
            kind::ARRAY => self.container::<b']'>(start, depth),
            _ => Ok(end),
        }
    }

    #[inline(never)]
    fn container<const CLOSE: u8>(&mut self, start: usize, depth: usize) -> Result<usize, ParseError> {
        let own = self.entries.len() - 1;
        let mut at = self.skip_space(start + 1);
        if self.text.get(at) != Some(&CLOSE) {
            self.entries[own].has_children = true;
            loop {
                let child = self.entries.len();
                let mut key = Key::default();
                if CLOSE == b'}' {
                    at = self.key(at, &mut key)?;
                }
                let end = self.value(at, key, depth + 1)?;
                at = self.skip_space(end);
                match self.text.get(at) {
                    Some(b',') => at = self.skip_space(at + 1),
                    Some(byte) if *byte == CLOSE => break,
                    _ => return Err(syntax("expected a comma or a closing bracket", at)),
                }
                self.entries[child].next_sibling = self.entries.len() as u32;
            }
        }
        self.entries[own].end = at as u32 + 1;
        Ok(at + 1)
    }

    #[inline(always)]
    fn key(&self, start: usize, key: &mut Key) -> Result<usize, ParseError> {
        if self.text.get(start) != Some(&b'"') {
            return Err(syntax("expected a key", start));
        }
        let end = self.string(start, &mut key.escaped)?;
        (key.start, key.end) = (start as u32 + 1, end as u32 - 1);
        match self.skip_space(end) {
            colon if self.text.get(colon) == Some(&b':') => Ok(self.skip_space(colon + 1)),
            other => Err(syntax("expected a colon", other)),
        }
    }

    #[inline(always)]
    fn string(&self, start: usize, escaped: &mut bool) -> Result<usize, ParseError> {
        let mut at = start + 1;
        loop {
            at = self.skip_plain(at);
            match self.text.get(at) {
                Some(b'"') => return Ok(at + 1),
                Some(b'\\') => {
                    *escaped = true;
                    at = self.escape(at)?;
                }
                Some(0x20..) => at += 1,
                Some(_) => return Err(syntax("a control character in a string", at)),
                None => return Err(syntax("an unclosed string", start)),
            }
        }
    }

    /// Moves eight bytes at a time to a quote, a backslash, a control character or the last few bytes.
    #[inline(always)]
    fn skip_plain(&self, mut at: usize) -> usize {
        const ONES: u64 = u64::MAX / 255;
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
        while let Some(chunk) = self.text.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*chunk);
            let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
            let stops = (equal(b'"') | equal(b'\\') | below(word, 0x20)) & (ONES << 7);
            if stops != 0 {
                return at + stops.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        at
    }

    fn escape(&self, start: usize) -> Result<usize, ParseError> {
        if let Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') = self.text.get(start + 1) {
            return Ok(start + 2);
        }
        let code_unit = |at: usize| {
            let digits = self.text.get(at..at + 6)?.strip_prefix(b"\\u")?;
            digits.iter().try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)?))
        };
        match code_unit(start) {
            Some(0xD800..=0xDBFF) if matches!(code_unit(start + 6), Some(0xDC00..=0xDFFF)) => Ok(start + 12),
            Some(0xD800..=0xDFFF) | None => Err(syntax("an invalid escape", start)),
            Some(_) => Ok(start + 6),
        }
    }

    fn number(&self, start: usize) -> Result<usize, ParseError> {
        let is = |at: usize, bytes: &[u8]| self.text.get(at).is_some_and(|byte| bytes.contains(byte));
        let digits = |at: usize| match self.text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count()
        {
            0 => Err(syntax("expected a digit", at)),
            count => Ok(at + count),
        };
        let mut at = start + usize::from(is(start, b"-"));
        at = if is(at, b"0") { at + 1 } else { digits(at)? };
        if is(at, b".") {
            at = digits(at + 1)?;
        }
        if is(at, b"eE") {
            at = digits(at + 1 + usize::from(is(at + 1, b"+-")))?;
        }
        Ok(at)
    }

    fn word(&self, start: usize, word: &[u8]) -> Result<usize, ParseError> {
        if self.text[start..].starts_with(word) {
            Ok(start + word.len())
        } else {
            Err(syntax("expected a value", start))
        }
    }

    #[inline(always)]
    fn skip_space(&self, mut at: usize) -> usize {
        while let Some(byte @ ..=b' ') = self.text.get(at)
            && matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
        {
            at += 1;
        }
        at
    }
}

#[cold]
fn syntax(cause: &'static str, offset: usize) -> ParseError {
    ParseError::Syntax { cause, offset }
}
