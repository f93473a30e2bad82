//! Bytes to text and back, in the encodings that kubectl accepts.

const BOM: char = '\u{feff}';

/// A file's text, without its byte-order mark, and the encoding that it came in.
#[derive(Clone, Debug)]
pub struct Text {
    text: String,
    encoding: Encoding,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
}

/// Bytes that are not text in a supported encoding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}; save the file as UTF-8")]
pub struct DecodeError {
    pub line: usize,
    cause: String,
}

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Text, DecodeError> {
    let (text, encoding) = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err(error(b"", "the text is UTF-32")),
        [0xef, 0xbb, 0xbf, rest @ ..] => (utf8(rest)?, Encoding::Utf8WithBom),
        [0xff, 0xfe, rest @ ..] => (utf16(rest, u16::from_le_bytes)?, Encoding::Utf16Le),
        [0xfe, 0xff, rest @ ..] => (utf16(rest, u16::from_be_bytes)?, Encoding::Utf16Be),
        [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..] => {
            return Err(error(b"", "the text looks like UTF-16 without a byte-order mark"));
        }
        _ => (utf8(bytes)?, Encoding::Utf8),
    };
    Ok(Text { text, encoding })
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Encodes `text` the way this text was encoded.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let marked = || format!("{BOM}{text}");
        match self.encoding {
            Encoding::Utf8 => text.into(),
            Encoding::Utf8WithBom => marked().into(),
            Encoding::Utf16Le => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

fn utf8(bytes: &[u8]) -> Result<String, DecodeError> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|invalid| {
        let (before, after) = bytes.split_at(invalid.valid_up_to());
        error(before, &format!("byte {:#04x} is not valid UTF-8", after[0]))
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, DecodeError> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| error(text.as_bytes(), "half of a UTF-16 surrogate pair"))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(error(text.as_bytes(), "the UTF-16 text is cut short")) }
}

fn error(before: &[u8], cause: &str) -> DecodeError {
    DecodeError { line: 1 + before.iter().filter(|&&byte| byte == b'\n').count(), cause: cause.to_owned() }
}
