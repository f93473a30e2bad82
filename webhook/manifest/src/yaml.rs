//! Builds one YAML document's tree and value from the parser's events.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle, Tag};
use serde_json::{Map, Value};

use crate::MAX_DEPTH;
use crate::dialect::KubectlInput;
use crate::error::Fault;
use crate::layout::{block_scalar_span, next_token};
use crate::likely_cause::{NO_BREAK_SPACE, explain};
use crate::scalar::Scalar;
use crate::tree::{Entry, Kind, Node, Style, Tree};

/// How much a document's aliases may expand to: more than an API server accepts in one request.
const MAX_EXPANSION_MIB: usize = 8;
/// What a node counts towards that limit, besides its text.
const NODE_SIZE: usize = 16;

/// Each document adds so many times its length to what the aliases of its file may expand to.
const EXPANSION_PER_BYTE: usize = 16;

/// What the aliases in the rest of a file may still expand to. Without it, many small documents could take minutes.
pub(crate) struct Allowance(usize);

impl Allowance {
    pub fn unlimited() -> Self {
        Self(usize::MAX / 2)
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self(MAX_EXPANSION_MIB << 20)
    }
}

/// Reads a text that holds at most one document.
pub(crate) fn read(source: &str, allowance: &mut Allowance) -> Result<Option<Tree>, Fault> {
    if let Some((at, character)) = source.char_indices().find(|&(_, character)| !is_printable(character)) {
        // UTF-32, and UTF-16 without a byte-order mark, decode to text that is full of these.
        let advice = if character == '\0' { "; save the file as UTF-8" } else { "" };
        let cause = format!("control character U+{:04X} is not allowed{advice}", character as u32);
        return Err(Fault::new(at, cause));
    }
    let options = granit_parser::options! { emit_comments: false, bom_inside_document_as_content: true };
    let parser = Parser::with_options(KubectlInput::new(source), options);
    let allowed = allowance.0 + source.len() * EXPANSION_PER_BYTE;
    let mut reader = Reader { source, parser, anchors: HashMap::new(), expansion: 0, allowed, read_to: 0 };
    let document = reader.document();
    allowance.0 = allowed.saturating_sub(reader.expansion);
    document
}

pub(crate) fn is_printable(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='~' | '\u{85}' | '\u{a0}'..='\u{fffd}' | '\u{10000}'..)
}

/// What `<<: source` brings in. Of a list of mappings the first wins.
pub(crate) fn merged(source: Value) -> Option<Map<String, Value>> {
    match source {
        Value::Object(object) => Some(object),
        Value::Array(sources) => sources.into_iter().rev().try_fold(Map::new(), |mut all, source| {
            let Value::Object(object) = source else { return None };
            all.extend(object);
            Some(all)
        }),
        _ => None,
    }
}

struct Reader<'a> {
    source: &'a str,
    parser: Parser<'a, KubectlInput<'a>>,
    anchors: HashMap<usize, Value>,
    expansion: usize,
    allowed: usize,
    /// The end of the last node that has any text.
    read_to: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Option<Tree>, Fault> {
        let mut document = None;
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => {
                    let anchors = std::mem::take(&mut self.anchors);
                    return Ok(document.map(|(root, value)| Tree { root, value, anchors }));
                }
                (Event::Scalar { .. }, span) if span.is_empty() => {}
                (event, span) if event.is_node() && document.is_some() => {
                    let cause = match self.source.contains("\r---") {
                        true => "kubectl would ignore this second document; end lines with LF or CRLF",
                        false => "kubectl would ignore this second document; put a `---` line before it",
                    };
                    return Err(Fault::new(span.start, cause));
                }
                (event, span) if event.is_node() => document = Some(self.node(event, span, 0)?),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Fault> {
        let end = self.source.len();
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.byte_range().unwrap_or(end..end))),
            Some(Err(error)) => {
                let at = error.marker().byte_offset().unwrap_or(end);
                Err(explain(self.source, Fault::new(at, error.info())))
            }
            None => Err(Fault::new(end, "the text ends early")),
        }
    }

    fn node(
        &mut self,
        event: Event<'a>,
        mut span: Range<usize>,
        depth: usize,
    ) -> Result<(Node, Value), Fault> {
        let anchor = event.anchor_id();
        let (kind, value) = match event {
            Event::Scalar { value, style, tag, .. } => {
                if matches!(style_of(style), Style::Literal | Style::Folded) {
                    span = block_scalar_span(self.source, self.read_to, span.end, &value);
                }
                let value = resolve(&value, style, tag.as_deref(), span.start)?.to_value();
                let infinite = || Fault::new(span.start, "JSON has no such number; put it in quotes");
                (Kind::Scalar(style_of(style)), value.ok_or_else(infinite)?)
            }
            Event::Alias { anchor_id, .. } => {
                (Kind::Alias(anchor_id), self.expand(anchor_id, span.start, depth)?)
            }
            _ if depth == MAX_DEPTH => return Err(Fault::too_deep(span.start)),
            Event::SequenceStart { style, .. } => {
                self.sequence(style == StructureStyle::Flow, &mut span, depth + 1)?
            }
            Event::MappingStart { style, .. } => {
                self.mapping(style == StructureStyle::Flow, &mut span, depth + 1)?
            }
            _ => return Err(Fault::new(span.start, "expected a value")),
        };
        if !span.is_empty() {
            self.read_to = span.end;
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, value.clone());
        }
        Ok((Node { span, anchor, kind }, value))
    }

    fn sequence(
        &mut self,
        flow: bool,
        span: &mut Range<usize>,
        depth: usize,
    ) -> Result<(Kind, Value), Fault> {
        let (mut items, mut array) = (Vec::new(), Vec::new());
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                span.end = if flow { at.end } else { span.end };
                return Ok((Kind::Sequence { flow, items }, array.into()));
            }
            let (node, value) = self.node(event, at, depth)?;
            span.end = node.span.end;
            items.push(node);
            array.push(value);
        }
    }

    fn mapping(&mut self, flow: bool, span: &mut Range<usize>, depth: usize) -> Result<(Kind, Value), Fault> {
        let (mut entries, mut object) = (Vec::new(), Map::new());
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                span.end = if flow { at.end } else { span.end };
                return Ok((Kind::Mapping { flow, entries }, object.into()));
            }
            let (key, name) = self.key(event, at, depth)?;
            let (event, at) = self.next()?;
            let (mut node, value) = self.node(event, at, depth)?;
            // The parser puts the missing value of a lone `? key` at the next token.
            if node.span.is_empty() && !self.source[next_token(self.source, key.span.end)..].starts_with(':')
            {
                node.span = key.span.end..key.span.end;
            }
            let merged = if let Some(name) = &name {
                object.insert(name.clone(), value);
                None
            } else {
                let invalid = || Fault::new(key.span.start, "`<<` needs a mapping or a list of mappings");
                let merged = merged(value).ok_or_else(invalid)?;
                // Unlike the YAML specification, kubectl lets a merge override the keys before it.
                object.extend(merged.clone());
                Some(Box::new(merged))
            };
            span.end = node.span.end;
            entries.push(Entry { name, key, value: node, merged });
        }
    }

    fn key(
        &mut self,
        event: Event<'a>,
        at: Range<usize>,
        depth: usize,
    ) -> Result<(Node, Option<String>), Fault> {
        let start = at.start;
        let scalar = match &event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. } if value == "<<" => {
                return Ok((self.node(event, at, depth)?.0, None));
            }
            // Such indentation parses, but as keys of the wrong map, which no policy would look at.
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                if value.trim_start_matches('-').starts_with('\u{a0}') =>
            {
                return Err(Fault::new(start, NO_BREAK_SPACE));
            }
            Event::Scalar { value, style, tag, .. } => Some(resolve(value, *style, tag.as_deref(), start)?),
            Event::Alias { .. } => None,
            _ if self.source[..start].ends_with('{') => {
                return Err(Fault::new(
                    start - 1,
                    "`{{` is not YAML; render the template, or put it in quotes",
                ));
            }
            _ => return Err(explain(self.source, Fault::new(start, "a key cannot be a list or a mapping"))),
        };
        let (node, value) = self.node(event, at, depth)?;
        let name = match (scalar, value) {
            (Some(scalar), _) => scalar.to_key(),
            (None, Value::String(name)) => Some(name),
            (None, value @ (Value::Bool(_) | Value::Number(_))) => Some(value.to_string()),
            (None, _) => None,
        };
        let name = name.ok_or_else(|| Fault::new(start, "a key must be a string, a number or a boolean"))?;
        Ok((node, Some(name)))
    }

    fn expand(&mut self, anchor: usize, at: usize, depth: usize) -> Result<Value, Fault> {
        let value =
            self.anchors.get(&anchor).ok_or_else(|| Fault::new(at, "the alias is inside its own anchor"))?;
        let (size, height) = measure(value);
        self.expansion += size;
        if self.expansion > MAX_EXPANSION_MIB << 20 {
            return Err(Fault::new(at, format!("aliases expand to more than {MAX_EXPANSION_MIB} MiB")));
        }
        if self.expansion > self.allowed {
            let limit = format!("{MAX_EXPANSION_MIB} MiB and {EXPANSION_PER_BYTE} times its length");
            return Err(Fault::new(at, format!("the file's aliases expand to more than {limit}")));
        }
        if depth + height > MAX_DEPTH {
            return Err(Fault::too_deep(at));
        }
        Ok(value.clone())
    }
}

fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>, at: usize) -> Result<Scalar, Fault> {
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        Some(Some(tag)) => Scalar::tagged(&tag, text).map_err(|cause| Fault::new(at, cause)),
        None if style_of(style) == Style::Plain => Ok(Scalar::plain(text)),
        _ => Ok(Scalar::String(text.to_owned())),
    }
}

/// A value's size, and how many levels it nests.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(size, height): (usize, usize), (key, child): (usize, &Value)| {
        let (child_size, child_height) = measure(child);
        (size + key + child_size, height.max(child_height + 1))
    };
    match value {
        Value::Array(items) => items.iter().map(|item| (0, item)).fold((NODE_SIZE, 1), add),
        Value::Object(object) => {
            object.iter().map(|(key, child)| (key.len(), child)).fold((NODE_SIZE, 1), add)
        }
        Value::String(text) => (NODE_SIZE + text.len(), 0),
        Value::Number(number) => (NODE_SIZE + number.as_str().len(), 0),
        _ => (NODE_SIZE, 0),
    }
}

fn style_of(style: ScalarStyle) -> Style {
    match style {
        ScalarStyle::Plain { .. } => Style::Plain,
        ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
        ScalarStyle::Literal { .. } => Style::Literal,
        ScalarStyle::Folded { .. } => Style::Folded,
        _ => Style::DoubleQuoted,
    }
}
