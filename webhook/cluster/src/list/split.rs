//! Finds the items of a list without parsing them into trees, which would take many times the size of the page.

use std::ops::Range;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Value};

pub struct Page {
    pub items: Vec<Range<usize>>,
    /// The token of the page after it.
    pub next: Option<String>,
}

/// Returns `None` if the text is not a complete list.
pub fn split(text: &[u8]) -> Option<Page> {
    let (mut reader, mut items, mut next) = (Reader { text, at: 0 }, None, None);
    reader.each(b'{', b'}', |reader| {
        let key: String = reader.value()?;
        reader.skip(b':').then_some(())?;
        match key.as_str() {
            "items" => items = Some(reader.items()?),
            "metadata" => next = reader.value::<Value>()?["continue"].as_str().map(str::to_owned),
            _ => _ = reader.value::<IgnoredAny>()?,
        }
        Some(())
    })?;
    Some(Page { items: items?, next: next.filter(|token| !token.is_empty()) })
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn items(&mut self) -> Option<Vec<Range<usize>>> {
        let mut items = Vec::new();
        if !self.text[self.at..].trim_ascii_start().starts_with(b"[") {
            // Go writes an empty list as null.
            return self.value::<()>().map(|()| items);
        }
        self.each(b'[', b']', |reader| {
            let start = reader.at;
            reader.value::<IgnoredAny>().map(|_| items.push(start..reader.at))
        })?;
        Some(items)
    }

    fn each(&mut self, open: u8, close: u8, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.skip(open).then_some(())?;
        while !self.skip(close) {
            member(self)?;
            self.skip(b',');
        }
        Some(())
    }

    fn value<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut values = Deserializer::from_slice(&self.text[self.at..]).into_iter();
        let value = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value)
    }

    /// Steps over `mark` if it comes next, and returns whether it did.
    fn skip(&mut self, mark: u8) -> bool {
        let rest = self.text[self.at..].trim_ascii_start().strip_prefix(&[mark]);
        rest.map(|rest| self.at = self.text.len() - rest.len()).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_split_however_it_is_laid_out() {
        let text =
            r#" { "items" : [ {"a":"]}\""} ,{"items":[1]}], "kind":"L", "metadata":{"continue":"t"} }"#;
        let page = split(text.as_bytes()).expect("a list");
        let items: Vec<_> = page.items.into_iter().map(|range| text[range].trim()).collect();
        assert_eq!((items, page.next.as_deref()), (vec![r#"{"a":"]}\""}"#, r#"{"items":[1]}"#], Some("t")));
        let empty = split(br#"{"metadata":{"continue":""},"items":null}"#).expect("a list");
        assert_eq!((empty.items.len(), empty.next), (0, None));
    }

    #[test]
    fn what_is_cut_short_or_no_list_is_not_taken_for_an_empty_one() {
        let text = br#"{"metadata":{},"items":[{"a":1},{"b":2}]}"#;
        assert!((0..text.len()).all(|length| split(&text[..length]).is_none()));
        assert!([&b"{}"[..], b"<html>", br#"{"items":7}"#].into_iter().all(|text| split(text).is_none()));
    }
}
