//! Bytes to text and back, in the encodings that kubectl accepts.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// A file's text, without its byte-order mark.
#[derive(Clone, Debug)]
pub struct Text {
    text: String,
    /// The encoding that the file's byte-order mark names, if it has one.
    marked_as: Option<&'static Encoding>,
}

/// Bytes that are not text in a supported encoding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}; save the file as UTF-8")]
pub struct DecodeError {
    pub line: usize,
    cause: String,
}

/// Fails without reading further if there is more than `mib` MiB.
pub fn read_at_most(source: impl Read, mib: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take((mib << 20) + 1).read_to_end(&mut bytes)? as u64 > mib << 20 {
        return Err(io::Error::other(format!("it is larger than {mib} MiB")));
    }
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Text, DecodeError> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(Text { text: text.into_owned(), marked_as: Encoding::for_bom(bytes).map(|bom| bom.0) });
    }
    let line = 1 + text.chars().take_while(|c| *c != '\u{fffd}').filter(|c| *c == '\n').count();
    let cause = match bytes.get(Encoding::utf8_valid_up_to(bytes)) {
        Some(byte) if encoding == UTF_8 => format!("byte {byte:#04x} is not valid UTF-8"),
        _ => format!("the text is not valid {}", encoding.name()),
    };
    Err(DecodeError { line, cause })
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Encodes `text` the way this text was encoded.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let marked = || format!("\u{feff}{text}");
        match self.marked_as {
            None => text.into(),
            Some(it) if it == UTF_16LE => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(it) if it == UTF_16BE => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(_) => marked().into(),
        }
    }
}
