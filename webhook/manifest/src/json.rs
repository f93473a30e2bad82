//! JSON's structure with spans. Strings and numbers are left to serde_json.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::MAX_DEPTH;
use crate::error::Fault;
use crate::scalar::Scalar;
use crate::tree::{Entry, Kind, Node, Style, Tree};

/// Reads the value that `source` starts with, and leaves what follows it.
pub(crate) fn read(source: &str) -> Result<Tree, Fault> {
    let (root, value) = Reader { source, at: 0 }.value(0)?;
    Ok(Tree { root, value, anchors: HashMap::new() })
}

struct Reader<'a> {
    source: &'a str,
    at: usize,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<(Node, Value), Fault> {
        let first = self.peek();
        let start = self.at;
        let (kind, value) = match first {
            Some(b'{' | b'[') if depth == MAX_DEPTH => return Err(Fault::too_deep(start)),
            Some(b'{') => self.object(depth + 1)?,
            Some(b'[') => self.array(depth + 1)?,
            Some(b'"') => (Kind::Scalar(Style::DoubleQuoted), self.string()?),
            _ => (Kind::Scalar(Style::Plain), self.literal()?),
        };
        Ok((Node { span: start..self.at, anchor: None, kind }, value))
    }

    fn object(&mut self, depth: usize) -> Result<(Kind, Value), Fault> {
        let (mut entries, mut object) = (Vec::new(), Map::new());
        self.at += 1;
        while self.has_more(b'}', entries.is_empty())? {
            if self.peek() != Some(b'"') {
                return Err(self.expected("a key in double quotes"));
            }
            let (key, name) = self.value(depth)?;
            let name = name.as_str().unwrap_or_default().to_owned();
            if !self.eat(b':') {
                return Err(self.expected("`:`"));
            }
            let (node, value) = self.value(depth)?;
            object.insert(name.clone(), value);
            entries.push(Entry { name: Some(name), key, value: node, merged: None });
        }
        Ok((Kind::Mapping { flow: true, entries }, object.into()))
    }

    fn array(&mut self, depth: usize) -> Result<(Kind, Value), Fault> {
        let (mut items, mut array) = (Vec::new(), Vec::new());
        self.at += 1;
        while self.has_more(b']', items.is_empty())? {
            let (node, value) = self.value(depth)?;
            items.push(node);
            array.push(value);
        }
        Ok((Kind::Sequence { flow: true, items }, array.into()))
    }

    fn has_more(&mut self, close: u8, first: bool) -> Result<bool, Fault> {
        if self.eat(close) {
            Ok(false)
        } else if first || self.eat(b',') {
            Ok(true)
        } else {
            Err(self.expected(&format!("`,` or `{}`", char::from(close))))
        }
    }

    fn string(&mut self) -> Result<Value, Fault> {
        let (start, bytes) = (self.at, self.source.as_bytes());
        self.at += 1;
        loop {
            match bytes.get(self.at) {
                Some(b'"') => break,
                Some(b'\\') => self.at += 2,
                Some(b'\n') | None => return Err(Fault::new(start, "the string has no closing quote")),
                Some(_) => self.at += 1,
            }
        }
        self.at += 1;
        serde_json::from_str(&self.source[start..self.at]).map_err(|error| {
            let at = start + error.column().saturating_sub(1);
            Fault::new(at, "the string holds a control character or an invalid escape")
        })
    }

    fn literal(&mut self) -> Result<Value, Fault> {
        let rest = &self.source[self.at..];
        let length = rest.bytes().take_while(|b| b.is_ascii_alphanumeric() || b"+-.".contains(b)).count();
        let value: Value =
            serde_json::from_str(&rest[..length]).map_err(|_| self.expected("a JSON value"))?;
        self.at += length;
        // kubectl sends `80.0` as `80`, whichever syntax it was read from.
        let is_fraction = value.as_number().is_some_and(|number| number.as_str().contains(['.', 'e', 'E']));
        let whole = is_fraction.then(|| Scalar::plain(&rest[..length]).to_value()).flatten();
        Ok(whole.filter(Value::is_i64).unwrap_or(value))
    }

    fn peek(&mut self) -> Option<u8> {
        let rest = self.source[self.at..].trim_start_matches([' ', '\t', '\r', '\n']);
        self.at = self.source.len() - rest.len();
        rest.bytes().next()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Fault {
        match self.source[self.at..].chars().next() {
            Some(found) => Fault::new(self.at, format!("expected {what}, found {found:?}")),
            None => Fault::new(self.source.trim_end().len(), format!("expected {what}, but the text ends")),
        }
    }
}
