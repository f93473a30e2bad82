//! Splits a text into documents as kubectl does: JSON values first, then YAML between `---` lines.

use std::collections::VecDeque;
use std::ops::Range;

use serde_json::Value;

use crate::error::{Cursor, Fault, SyntaxError};
use crate::tree::Tree;
use crate::yaml::Allowance;
use crate::{json, list, yaml};

/// One document that holds a value.
#[derive(Debug)]
pub struct Document<'a> {
    pub(crate) source: &'a str,
    pub(crate) offset: usize,
    pub(crate) tree: Tree,
}

/// A document that cannot be read.
#[derive(Debug)]
pub struct Malformed {
    /// Its bytes in the whole text.
    pub range: Range<usize>,
    pub error: SyntaxError,
}

impl Document<'_> {
    pub fn value(&self) -> &Value {
        &self.tree.value
    }

    /// Its bytes in the whole text, without the `---` lines around it.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.source.len()
    }
}

/// The value of every document that is not empty, or the first fault.
pub fn read_values(text: &str) -> Result<Vec<Value>, SyntaxError> {
    read_documents(text)
        .map(|read| read.map(|document| document.tree.value).map_err(|bad| bad.error))
        .collect()
}

/// Every document that is not empty. A malformed one does not hide those after it.
pub fn read_documents(text: &str) -> impl Iterator<Item = Result<Document<'_>, Malformed>> {
    Documents::new(text, false)
}

/// Like [`read_documents`], but each item of a large List comes as a document, which takes far less memory. Such
/// a document cannot be edited.
pub fn read_objects(text: &str) -> impl Iterator<Item = Result<Document<'_>, Malformed>> {
    Documents::new(text, true)
}

struct Documents<'a> {
    text: &'a str,
    at: usize,
    /// Where the next `---` line starts.
    chunk_end: usize,
    /// Whether only JSON has been met so far.
    json: bool,
    cursor: Cursor<'a>,
    allowance: Allowance,
    splits_lists: bool,
    /// Those of the last List that have not been read yet.
    items: VecDeque<Range<usize>>,
}

type Read = Result<Option<Tree>, Fault>;

impl<'a> Iterator for Documents<'a> {
    type Item = Result<Document<'a>, Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.at < self.text.len() || !self.items.is_empty() {
            if let Some(item) = self.items.pop_front() {
                let source = &self.text[item.clone()];
                // It has been read once already, within an allowance for the whole List.
                let tree = list::read_item(source, self.json, &mut Allowance::unlimited())?;
                return Some(Ok(Document { source, offset: item.start, tree }));
            }
            let offset = self.at;
            let (length, read) = self.read_next();
            self.at += length;
            match read {
                Ok(None | Some(Tree { value: Value::Null, .. })) => {}
                Ok(Some(tree)) => {
                    return Some(Ok(Document { source: &self.text[offset..self.at], offset, tree }));
                }
                Err(fault) => {
                    // A fault at the very end belongs to this document's last line, not to the next one.
                    let last = offset + self.text[offset..self.at].trim_end().len();
                    let error = self.cursor.error((offset + fault.at).min(last), fault.cause);
                    return Some(Err(Malformed { range: offset..self.at, error }));
                }
            }
        }
        None
    }
}

impl<'a> Documents<'a> {
    fn new(text: &'a str, splits_lists: bool) -> Self {
        let (cursor, allowance, items) = (Cursor::new(text), Allowance::default(), VecDeque::new());
        Self { text, at: 0, chunk_end: 0, json: true, cursor, allowance, splits_lists, items }
    }

    /// Reads a separator or a document, and says how long it is.
    fn read_next(&mut self) -> (usize, Read) {
        let rest = &self.text[self.at..];
        if let Some(after) = rest.strip_prefix("---") {
            self.json = false;
            let line = after.split_inclusive('\n').next().unwrap_or_default();
            // A lone carriage return ends the line for the YAML parser, but not for kubectl's splitter.
            let trailing = line.trim();
            if trailing.is_empty() || (trailing.starts_with('#') && !trailing.contains('\r')) {
                return (3 + line.len(), Ok(None));
            }
            let cause = if trailing.contains('\r') {
                "kubectl cannot split documents whose lines end in a lone carriage return"
            } else {
                "only a comment may follow `---` on its line"
            };
            return (chunk_length(rest), Err(Fault::new(3, cause)));
        }
        // Joining files leaves a byte-order mark at the start of a later document.
        if rest.starts_with('\u{feff}') {
            return ('\u{feff}'.len_utf8(), Ok(None));
        }
        if self.chunk_end <= self.at {
            self.chunk_end = self.at + chunk_length(rest);
        }
        let chunk = &self.text[self.at..self.chunk_end];
        self.json &= chunk.trim_start().starts_with('{');
        if self.splits_lists
            && let Some(list) = list::find(chunk, self.json)
        {
            self.items.extend(list.items.iter().map(|item| self.at + item.start..self.at + item.end));
            return (list.length, Ok(None));
        }
        if self.json {
            read_json(chunk, &mut self.allowance)
        } else {
            (chunk.len(), yaml::read(chunk, &mut self.allowance))
        }
    }
}

fn chunk_length(text: &str) -> usize {
    text.find("\n---").map_or(text.len(), |at| at + 1)
}

/// Reads the next value of a JSON stream. What only looks like JSON may still be flow-style YAML.
fn read_json(chunk: &str, allowance: &mut Allowance) -> (usize, Read) {
    let fault = match json::read(chunk) {
        Ok(tree) => {
            let end = tree.root.span.end;
            let after = chunk[end..].trim_start_matches([' ', '\t', '\r', '\n']);
            let blank = &chunk[..chunk.len() - after.len()];
            let length = blank[end..].rfind('\n').map_or(blank.len(), |at| end + at + 1);
            return (length, Ok(Some(tree)));
        }
        Err(fault) => fault,
    };
    let quoted_key = chunk.trim_start()[1..].trim_start().starts_with('"');
    if !quoted_key {
        return (chunk.len(), yaml::read(chunk, allowance));
    }
    // A line that starts with a brace most likely starts the next value.
    let from = chunk.floor_char_boundary(fault.at.saturating_sub(1));
    match chunk[from..].find("\n{") {
        Some(next) => (from + next + 1, Err(fault)),
        None => (chunk.len(), yaml::read(chunk, allowance).map_err(|_| fault)),
    }
}
