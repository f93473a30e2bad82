//! Strings and regular expressions. A position counts characters, not bytes.

use super::{Call, Table};
use crate::error::Result;
use crate::re2::Regex;
use crate::value::Opaque;
use crate::{Error, Value};

const OUT_OF_RANGE: &str = "index out of range";
/// Enough work that the clock is read.
const COSTLY: usize = 1 << 16;

pub(super) const FUNCTIONS: Table = &[
    (".contains(string, string) bool", |call| Ok(call.str(0).contains(call.str(1)).into())),
    (".startsWith(string, string) bool", |call| Ok(call.str(0).starts_with(call.str(1)).into())),
    (".endsWith(string, string) bool", |call| Ok(call.str(0).ends_with(call.str(1)).into())),
    (".lowerAscii(string) string", |call| call.text(call.str(0).to_ascii_lowercase())),
    (".upperAscii(string) string", |call| call.text(call.str(0).to_ascii_uppercase())),
    (".trim(string) string", |call| call.text(call.str(0).trim())),
    (".charAt(string, int) string", |call| {
        let rest = &call.str(0)[offset(call.str(0), call.int(1)).ok_or(OUT_OF_RANGE)?..];
        call.text(&rest[..offset(rest, 1).unwrap_or_default()])
    }),
    (".substring(string, int) string | .substring(string, int, int) string", |call| {
        let text = call.str(0);
        let end = call.optional_int(2).map_or(Some(text.len()), |end| offset(text, end));
        let part = offset(text, call.int(1)).zip(end).and_then(|(start, end)| text.get(start..end));
        call.text(part.ok_or(OUT_OF_RANGE)?)
    }),
    (".indexOf(string, string) int | .indexOf(string, string, int) int", |call| {
        search(call, call.int(2), |text, wanted, from| Some(from + text[from..].find(wanted)?))
    }),
    (".lastIndexOf(string, string) int | .lastIndexOf(string, string, int) int", |call| {
        let length = call.str(0).chars().count() as i64;
        let from =
            call.optional_int(2).unwrap_or(if call.str(1).is_empty() { length } else { (length - 1).max(0) });
        search(call, from, |text, wanted, from| {
            text[..text.floor_char_boundary(from + wanted.len())].rfind(wanted)
        })
    }),
    (".replace(string, string, string) string | .replace(string, string, string, int) string", |call| {
        let (text, old, new) = (call.str(0), call.str(1), call.str(2));
        let count = text.matches(old).take(limit(call, 3)).count();
        call.spending.allocate(count.saturating_mul(new.len()))?;
        call.text(text.replacen(old, new, count))
    }),
    (".split(string, string) list<string> | .split(string, string, int) list<string>", split),
    (".join(list<string>) string | .join(list<string>, string) string", join),
    ("strings.quote(string) string", |call| call.text(quote(call.str(0)))),
    ("jsonpatch.escapeKey(string) string", |call| {
        call.text(call.str(0).replace('~', "~0").replace('/', "~1"))
    }),
    ("matches(string, string) bool | .matches(string, string) bool", |call| {
        call.spending.work(call.str(0).len())?;
        Ok(regex(call)?.is_match(call.str(0), || call.spending.work(COSTLY))?.into())
    }),
    (".find(string, string) string", |call| {
        let found = regex(call)?.find_all(call.str(0)).map_err(refusal)?.next();
        call.spending.work(call.str(0).len())?;
        call.text(&call.str(0)[found.unwrap_or_default()])
    }),
    (".findAll(string, string) list<string> | .findAll(string, string, int) list<string>", |call| {
        let (text, regex) = (call.str(0), regex(call)?);
        call.spending.work(text.len())?;
        let found = regex.find_all(text).map_err(refusal)?.take(limit(call, 2));
        // The search for each match may go on to the end of the text.
        call.new_list(
            found.map(|range| call.spending.read(text.len()).and_then(|()| call.text(&text[range]))),
        )
    }),
];

/// The byte at which a character starts, or the text's length for the position after the last.
fn offset(text: &str, position: i64) -> Option<usize> {
    text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(position.try_into().ok()?)
}

/// A count that is negative or left out means all.
fn limit(call: Call<'_, '_>, position: usize) -> usize {
    call.optional_int(position).and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
}

fn search<'a>(
    call: Call<'_, 'a>,
    from: i64,
    find: fn(&str, &str, usize) -> Option<usize>,
) -> Result<Value<'a>> {
    let (text, wanted) = (call.str(0), call.str(1));
    if wanted.is_empty() {
        return Ok(from.into());
    }
    if from < 0 {
        return Err(OUT_OF_RANGE.into());
    }
    let found =
        offset(text, from).filter(|from| *from < text.len()).and_then(|from| find(text, wanted, from));
    Ok(found.map_or(-1, |offset| text[..offset].chars().count() as i64).into())
}

fn split<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, separator, most) = (call.str(0), call.str(1), limit(call, 2));
    if !separator.is_empty() {
        return call.new_list(text.splitn(most, separator).map(|part| call.text(part)));
    }
    let parts = text.char_indices().take(most).enumerate().map(|(position, (start, character))| {
        call.text(if position + 1 == most {
            &text[start..]
        } else {
            &text[start..start + character.len_utf8()]
        })
    });
    call.new_list(parts)
}

fn join<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let separator = call.args.get(1).and_then(Value::as_str).unwrap_or_default();
    let mut joined = String::new();
    for (position, item) in call.list(0)?.items(call.spending).enumerate() {
        let item = item?;
        let text = item.as_str().ok_or("join() needs a list of strings")?;
        call.spending.allocate(separator.len() + text.len())?;
        joined.extend([if position == 0 { "" } else { separator }, text]);
    }
    call.text(joined)
}

pub(super) fn quote(text: &str) -> String {
    const ESCAPED: &str = "\x07\x08\x0c\n\r\t\x0b\\\"";
    let mut quoted = String::from('"');
    for character in text.chars() {
        match ESCAPED.find(character) {
            Some(position) => quoted.extend(['\\', b"abfnrtv\\\""[position].into()]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}

fn regex(call: Call<'_, '_>) -> Result<Regex> {
    if let Some(Opaque::Regex(regex)) = call.opaque(1) {
        return Ok(regex.clone());
    }
    call.spending.work(COSTLY)?;
    Regex::cached(call.str(1)).map_err(refusal)
}

fn refusal(error: impl std::fmt::Display) -> Error {
    format!("a regular expression: {error}").into()
}
