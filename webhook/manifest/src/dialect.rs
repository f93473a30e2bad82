//! Makes the parser accept, in its one pass, four spellings that kubectl reads and YAML 1.2 forbids or reads otherwise:
//! `"a"#comment`, `[cat, -]`, `"it\'s"` and `[fd00::]`.
//!
//! The parser finds each of them by looking ahead in its input, so this input answers those looks
//! differently. Offsets and the text of scalars still come from the source.

use std::cell::Cell;

use granit_parser::input::{SkipTabs, WhitespaceResult};
use granit_parser::{BorrowedInput, Input, StrInput};

pub(crate) struct KubectlInput<'a> {
    inner: StrInput<'a>,
    /// The parser is shown `\'` as `\x27`. This counts the made-up digits that it has yet to skip.
    digits_left: Cell<u8>,
}

impl<'a> KubectlInput<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { inner: StrInput::new(source), digits_left: Cell::new(0) }
    }

    fn is_after_escaped_apostrophe(&self) -> bool {
        self.byte_offset().and_then(|at| self.slice_bytes(0, at)).is_some_and(|read| read.ends_with("\\'"))
    }

    /// Inside brackets, kubectl takes this colon as the last character of a plain scalar.
    fn is_at_final_colon(&self) -> bool {
        self.inner.peek() == ':' && matches!(self.inner.peek_nth(1), ',' | ']' | '}')
    }
}

macro_rules! forward {
    ($(fn $name:ident(&mut self $(, $argument:ident: $type:ty)*) $(-> $result:ty)?;)*) => {
        $(fn $name(&mut self $(, $argument: $type)*) $(-> $result)? { self.inner.$name($($argument),*) })*
    };
    ($(fn $name:ident(&self $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {
        $(fn $name(&self $(, $argument: $type)*) -> $result { self.inner.$name($($argument),*) })*
    };
}

impl Input for KubectlInput<'_> {
    fn peek_nth(&self, n: usize) -> char {
        match (self.inner.peek(), n, self.inner.peek_nth(n)) {
            ('\\', 1, '\'') if self.digits_left.get() == 0 => 'x',
            // The parser asks for position 0 only when it reads the digits of an escape.
            (_, 0, _) if self.is_after_escaped_apostrophe() => {
                self.digits_left.set(2);
                '2'
            }
            _ if self.digits_left.get() > 0 => '7',
            // The parser refuses a dash in front of these, and takes it in front of a letter.
            ('-', 1, ',' | ']' | '}') => 'x',
            (_, _, character) => character,
        }
    }

    fn skip(&mut self) {
        match self.digits_left.get_mut() {
            0 => self.inner.skip(),
            left => *left -= 1,
        }
    }

    /// The parser calls this after a token, and takes a comment there only if a space came first.
    fn skip_ws_to_eol_blanks(&mut self, skip_tabs: SkipTabs) -> (usize, WhitespaceResult) {
        let (skipped, found) = self.inner.skip_ws_to_eol_blanks(skip_tabs);
        let has_space = found.has_valid_yaml_ws() || self.inner.peek() == '#';
        (skipped, WhitespaceResult::new(found.found_tabs(), has_space))
    }

    fn next_can_be_plain_scalar(&self, is_in_flow: bool) -> bool {
        self.is_at_final_colon() || self.inner.next_can_be_plain_scalar(is_in_flow)
    }

    fn skip_plain_scalar_chunk(&mut self, count: usize, is_in_flow: bool) -> (bool, usize) {
        let (has_ended, skipped) = self.inner.skip_plain_scalar_chunk(count, is_in_flow);
        if !self.is_at_final_colon() {
            return (has_ended, skipped);
        }
        self.inner.skip();
        (true, skipped + 1)
    }

    forward! {
        fn buflen(&self) -> usize;
        fn bufmaxlen(&self) -> usize;
        fn peek(&self) -> char;
        fn byte_offset(&self) -> Option<usize>;
        fn slice_bytes(&self, start: usize, end: usize) -> Option<&str>;
    }

    forward! {
        fn lookahead(&mut self, count: usize);
        fn raw_read_ch(&mut self) -> char;
        fn raw_read_non_breakz_ch(&mut self) -> Option<char>;
        fn skip_n(&mut self, count: usize);
        fn skip_while_non_breakz(&mut self) -> usize;
        fn fetch_block_scalar_line(&mut self, out: &mut String) -> usize;
        fn take_quoted_scalar_chunk(&mut self, single: bool) -> (&str, usize);
    }
}

impl<'a> BorrowedInput<'a> for KubectlInput<'a> {
    fn slice_borrowed(&self, start: usize, end: usize) -> Option<&'a str> {
        self.inner.slice_borrowed(start, end)
    }
}
