//! The offending values of reports.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use crate::json::Node;
use crate::{Report, Review};

const MAX_BYTES: usize = 256;

/// Decodes each string once, since a thousand reports may point into one that is a megabyte long.
pub(super) struct Quotes<'a> {
    subject: Option<Node<'a>>,
    decoded: RefCell<HashMap<u32, Option<Cow<'a, str>>>>,
}

#[derive(PartialEq)]
pub(super) struct Quote {
    /// The start of the value, as JSON.
    pub json: String,
    whole_length: usize,
}

impl<'a> Quotes<'a> {
    pub fn new(review: &'a Review) -> Self {
        Self { subject: review.subject(), decoded: RefCell::default() }
    }

    /// Nothing, for a place that is empty or holds a map or a list.
    pub fn of(&self, report: &Report) -> Option<Quote> {
        let node = self.subject?.find(&report.path.0).filter(|node| node.first_child().is_none())?;
        let mut decoded = self.decoded.borrow_mut();
        let Some(text) = decoded.entry(node.index()).or_insert_with(|| node.as_str()) else {
            let start = &node.raw()[..node.raw().len().min(MAX_BYTES)];
            return Some(Quote {
                json: String::from_utf8_lossy(start).into_owned(),
                whole_length: node.raw().len(),
            });
        };
        let part = report.span.clone().and_then(|span| text.get(span)).unwrap_or(text);
        let start = &part[..part.floor_char_boundary(MAX_BYTES)];
        Some(Quote { json: Value::from(start).to_string(), whole_length: part.len() })
    }
}
