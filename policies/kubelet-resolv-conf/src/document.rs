//! Edits the top-level `resolvConf` of a KubeletConfiguration in YAML or JSON, and no other byte.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, StructureStyle};
use wasmgate_sdk::Value;

pub const KEY: &str = "resolvConf";
pub const KIND: &str = "KubeletConfiguration";

/// At most this many duplicates of the key are removed, because each removal parses the text again.
const MOST_DUPLICATES: usize = 4;

pub struct Document<'a> {
    text: &'a str,
    is_flow: bool,
    entries: Vec<Entry<'a>>,
}

pub struct Entry<'a> {
    key: Scalar<'a>,
    pub key_span: Range<usize>,
    pub value: Scalar<'a>,
    pub value_span: Range<usize>,
}

#[derive(PartialEq)]
pub enum Scalar<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A collection, an alias, or a value that an alias may share.
    Other,
}

pub struct Malformed {
    /// The line at fault, less its indentation.
    pub span: Range<usize>,
    pub cause: String,
}

impl Malformed {
    fn new(text: &str, skipped: usize, error: &ScanError) -> Self {
        // A fault at the very end belongs to the last line.
        let text = text.trim_end();
        let at = text.floor_char_boundary(error.marker().byte_offset().map_or(text.len(), |at| at + skipped));
        let end = text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
        let line = text[..end].rsplit(['\r', '\n']).next().unwrap_or_default().trim_start();
        Self { span: end - line.len()..end, cause: error.info() }
    }
}

impl<'a> Document<'a> {
    /// The first document of the kubelet's kind.
    pub fn find(text: &'a str) -> Result<Option<Self>, Malformed> {
        let body = text.trim_start_matches('\u{feff}');
        let skipped = text.len() - body.len();
        let mut document = Self { text, is_flow: false, entries: Vec::new() };
        let mut key = None;
        let mut depth = 0_usize;
        let mut is_map = false;
        for event in Parser::new_from_str(body) {
            let (event, span) = event.map_err(|error| Malformed::new(text, skipped, &error))?;
            if depth == 1 && is_map && event.is_node() {
                let span = span.byte_range().map_or(0..0, |span| span.start + skipped..span.end + skipped);
                match (key.take(), Scalar::of(&event)) {
                    (None, scalar) => key = Some((scalar, span)),
                    (Some((key, key_span)), value) => {
                        document.entries.push(Entry { key, key_span, value, value_span: span })
                    }
                }
            }
            match event {
                Event::MappingStart { style, .. } if depth == 0 => {
                    (is_map, document.is_flow, depth) = (true, style == StructureStyle::Flow, 1);
                }
                Event::MappingStart { .. } | Event::SequenceStart { .. } => depth += 1,
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => depth = depth.saturating_sub(1),
                Event::DocumentEnd { .. } if document.text_of("kind") == Some(KIND) => {
                    return Ok(Some(document));
                }
                Event::DocumentEnd { .. } => {
                    document.entries.clear();
                    is_map = false;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// If a key is repeated, the kubelet uses the last one.
    pub fn entry(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries.iter().rfind(|entry| entry.key.text() == Some(key))
    }

    pub fn is_for_windows(&self) -> bool {
        self.text_of("containerRuntimeEndpoint").is_some_and(|endpoint| endpoint.starts_with("npipe:"))
    }

    /// Returns the text with the path set or removed, or `None` if parsing the result shows any other change.
    pub fn with_path(&self, path: Option<&str>) -> Option<String> {
        let edited = match path {
            Some(path) => self.set(path)?,
            None => self.remove(MOST_DUPLICATES)?,
        };
        let read_back = Document::find(&edited).ok()??;
        (read_back.text_of(KEY) == path && read_back.other_entries().eq(self.other_entries()))
            .then(|| edited.clone())
    }

    fn set(&self, path: &str) -> Option<String> {
        let is_plain = path.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter));
        let value = if is_plain && !self.is_flow { path.to_owned() } else { Value::from(path).to_string() };
        let Some(entry) = self.entry(KEY) else { return self.insert(&value) };
        let after_colon = entry.key_span.end + self.text.get(entry.key_span.end..)?.find(':')? + 1;
        if entry.value_span.is_empty() || entry.value_span.start < after_colon {
            return self.splice(after_colon..after_colon, &format!(" {value}"));
        }
        self.splice(entry.value_span.clone(), &value)
    }

    /// Adds the key after `kind`, laid out like it.
    fn insert(&self, value: &str) -> Option<String> {
        let kind = self.entry("kind")?;
        let before = self.text.get(..kind.key_span.start)?;
        if self.is_flow {
            let space = &before[before.trim_end().len()..];
            let end = kind.value_span.end;
            return self.splice(end..end, &format!(",{space}\"{KEY}\": {value}"));
        }
        let indent = &before[before.trim_end_matches(' ').len()..];
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let rest = self.text.get(kind.value_span.end..)?;
        let end = kind.value_span.end + rest.find(['\r', '\n']).unwrap_or(rest.len());
        self.splice(end..end, &format!("{newline}{indent}{KEY}: {value}"))
    }

    fn remove(&self, tries: usize) -> Option<String> {
        let Some(entry) = self.entry(KEY) else { return Some(self.text.to_owned()) };
        let before = self.text.get(..entry.key_span.start)?;
        let end = entry.value_span.end.max(entry.key_span.end);
        let after = self.text.get(end..)?;
        let span = if !self.is_flow {
            before.trim_end_matches(' ').len()..end + after.find('\n').map_or(after.len(), |at| at + 1)
        } else if let Some(next) = after.trim_start().strip_prefix(',') {
            before.len()..self.text.len() - next.trim_start().len()
        } else {
            before.trim_end().strip_suffix(',')?.len()..end
        };
        Document::find(&self.splice(span, "")?).ok()??.remove(tries.checked_sub(1)?)
    }

    fn splice(&self, span: Range<usize>, replacement: &str) -> Option<String> {
        Some([self.text.get(..span.start)?, replacement, self.text.get(span.end..)?].concat())
    }

    fn text_of(&self, key: &str) -> Option<&str> {
        self.entry(key)?.value.text()
    }

    fn other_entries(&self) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
        let entries = self.entries.iter().map(|entry| (entry.key.text(), entry.value.text()));
        entries.filter(|(key, _)| *key != Some(KEY))
    }
}

impl<'a> Scalar<'a> {
    fn of(event: &Event<'a>) -> Self {
        match event {
            Event::Scalar { value, style, anchor_id: 0, .. } => {
                let is_null = ["", "~", "null", "Null", "NULL"].contains(&&**value);
                if is_null && matches!(style, ScalarStyle::Plain { .. }) {
                    Self::Null
                } else {
                    Self::Text(value.clone())
                }
            }
            _ => Self::Other,
        }
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Null | Self::Other => None,
        }
    }
}
