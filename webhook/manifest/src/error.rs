//! What is wrong with a document, and where.

use crate::MAX_DEPTH;

/// A fault in a text. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    /// The byte offset in the whole text.
    pub offset: usize,
    pub cause: String,
}

/// A fault at a byte offset in one document.
#[derive(Debug)]
pub(crate) struct Fault {
    pub at: usize,
    pub cause: String,
}

impl Fault {
    pub fn new(at: usize, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into() }
    }

    pub fn too_deep(at: usize) -> Self {
        Self::new(at, format!("nested more than {MAX_DEPTH} levels deep"))
    }
}

/// Turns rising byte offsets into lines and columns, in one pass over the text.
pub(crate) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
    column: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1, column: 1 }
    }

    pub fn error(&mut self, offset: usize, cause: String) -> SyntaxError {
        let offset = self.text.floor_char_boundary(offset).max(self.offset);
        for (at, character) in self.text[self.offset..offset].char_indices() {
            let lone_return = character == '\r' && !self.text[self.offset + at..].starts_with("\r\n");
            if character == '\n' || lone_return {
                (self.line, self.column) = (self.line + 1, 1);
            } else {
                self.column += 1;
            }
        }
        self.offset = offset;
        SyntaxError { line: self.line, column: self.column, offset, cause }
    }
}
