//! Spellings that kubectl accepts and YAML 1.2 forbids.
//!
//! When the parser stops at one, it is swapped for a stand-in of the same length, so that every offset
//! still holds, and the text is parsed again.

use granit_parser::{ErrorKind, ScanError};

/// How many times one document is parsed again. It keeps reading linear.
pub(crate) const MAX_STAND_INS: usize = 200;
/// Stands for `\'`. Unicode has not assigned it, and it is two bytes long too.
const APOSTROPHE: &str = "\u{378}";

/// The text with a stand-in for what caused `error`, if that is such a spelling.
pub(crate) fn swap(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    let (length, stand_in) = match error.kind() {
        // `"a"#comment`
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => {
            let length = rest.find(['\r', '\n']).unwrap_or(rest.len());
            (length, " ".repeat(length))
        }
        // `[cat, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => (1, "_".to_owned()),
        // `"it\'s"`
        ErrorKind::UnknownQuotedScalarEscape if rest.starts_with('"') => swap_apostrophes(rest)?,
        _ => return None,
    };
    Some(format!("{before}{stand_in}{}", &rest[length..]))
}

/// Undoes [`swap`] in the value of the scalar that is `written` so in the original.
pub(crate) fn restore(value: &str, written: &str) -> Option<String> {
    match written {
        "-" => Some(written.to_owned()),
        _ if written.starts_with('"') && written.contains("\\'") => Some(value.replace(APOSTROPHE, "'")),
        _ => None,
    }
}

fn swap_apostrophes(quoted: &str) -> Option<(usize, String)> {
    let mut swapped = String::from('"');
    let mut characters = quoted.chars().skip(1);
    loop {
        match characters.next()? {
            '"' => return (!quoted.starts_with(&swapped)).then_some((swapped.len(), swapped)),
            '\\' => match characters.next()? {
                '\'' => swapped += APOSTROPHE,
                escaped => swapped.extend(['\\', escaped]),
            },
            character if APOSTROPHE.contains(character) => return None,
            character => swapped.push(character),
        }
    }
}
