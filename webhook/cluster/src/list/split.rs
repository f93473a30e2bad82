//! Finds the items of a list without parsing them into trees, which would take many times the size of the page.

use std::ops::Range;

use serde_json::Value;
use wasmgate_core::json::{Piece, Splitter};

/// The splitter copies what it is given, so it gets a little at a time.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Page {
    pub items: Vec<Range<usize>>,
    /// The token of the page after it.
    pub next: Option<String>,
}

/// Returns `None` if the text is not a complete list.
pub fn split(text: &[u8]) -> Option<Page> {
    // The outline is the list with a number in place of each item, so it is small enough to parse.
    let (mut splitter, mut outline, mut ranges, mut at) = (Splitter::for_list(), Vec::new(), Vec::new(), 0);
    for piece in text.chunks(CHUNK_BYTES).flat_map(|chunk| splitter.push(chunk)) {
        let (Piece::Frame(bytes) | Piece::Item(bytes)) = &piece;
        if let Piece::Item(_) = piece {
            outline.extend(ranges.len().to_string().bytes());
            ranges.push(at..at + bytes.len());
        } else {
            outline.extend(bytes);
        }
        at += bytes.len();
    }
    outline.extend(splitter.finish()?);
    let outline: Value = serde_json::from_slice(&outline).ok()?;
    // Go writes an empty list as null.
    let numbers: Option<Vec<usize>> = serde_json::from_value(outline.get("items")?.clone()).ok()?;
    let items = numbers.into_iter().flatten().map(|number| ranges.get(number).cloned());
    let next = outline["metadata"]["continue"].as_str().filter(|token| !token.is_empty());
    Some(Page { items: items.collect::<Option<_>>()?, next: next.map(str::to_owned) })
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
    fn an_item_may_span_chunks_and_other_lists_are_no_items() {
        let item = format!(r#"{{"a":"{}"}}"#, "x".repeat(2 * CHUNK_BYTES));
        let text = format!(r#"{{"columns":[{{}}],"items":[{item},{item}]}}"#);
        let items = split(text.as_bytes()).expect("a list").items;
        assert!(items.len() == 2 && items.into_iter().all(|range| text[range] == item));
    }

    #[test]
    fn what_is_cut_short_or_no_list_is_not_taken_for_an_empty_one() {
        let text = br#"{"metadata":{},"items":[{"a":1},{"b":2}]}"#;
        assert!((0..text.len()).all(|length| split(&text[..length]).is_none()));
        assert!([&b"{}"[..], b"<html>", br#"{"items":7}"#].into_iter().all(|text| split(text).is_none()));
    }
}
