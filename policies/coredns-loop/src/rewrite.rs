//! How many of a server's queries a `rewrite` can send elsewhere.

use crate::corefile::Directive;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Renames {
    #[default]
    Nothing,
    SomeNames,
    MaybeEverything,
}

impl Renames {
    pub fn by(rewrite: &Directive) -> Self {
        // CoreDNS reads the words in a block as if they stood on the line.
        let in_block = rewrite.options.iter().flat_map(|option| option.words).map(|word| &*word.text);
        let words = rewrite.line.arguments().chain(in_block);
        let mut words = words.skip_while(|word| ["stop", "continue"].contains(word));
        match (words.next(), words.next(), words.next()) {
            (Some("edns0" | "ttl" | "rcode"), ..) => Self::Nothing,
            (Some("name"), Some("regex"), Some(pattern)) if needs_a_word(pattern) => Self::SomeNames,
            (Some("name"), Some("regex"), _) | (Some("name"), _, Some(".")) => Self::MaybeEverything,
            (Some("name" | "type" | "class" | "cname"), ..) => Self::SomeNames,
            _ => Self::MaybeEverything,
        }
    }
}

/// Whether every match of a regular expression holds some fixed letters, as with `(.*)\.corp\.test`.
fn needs_a_word(pattern: &str) -> bool {
    let (mut depth, mut letters, mut has_word) = (0, 0, false);
    let mut bytes = pattern.bytes().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            b'|' if depth == 0 => return false,
            _ => {}
        }
        let is_required = depth == 0 && !matches!(bytes.peek(), Some(b'?' | b'*' | b'{'));
        letters = if byte.is_ascii_alphabetic() && is_required { letters + 1 } else { 0 };
        has_word |= letters == 2;
    }
    has_word
}
