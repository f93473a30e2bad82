//! A Rego value. Unlike JSON it has sets, and keys of any type.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use wasmgate_core::json::MAX_DEPTH;
use wasmgate_core::{Budget, Failure};

/// The variants are in the order that OPA sorts values of different types.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Term>),
    Object(Vec<(Term, Term)>),
    Set(Vec<Term>),
}

/// The number's text, so that no digit is lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(pub String);

struct Reader<'a> {
    rest: &'a str,
    budget: &'a mut Budget,
}

const MALFORMED: &str = "it passed a malformed value to a builtin";

impl Term {
    /// Reads what `opa_value_dump` writes.
    pub fn parse(text: &[u8], budget: &mut Budget) -> Result<Self, Failure> {
        Reader { rest: &String::from_utf8_lossy(text), budget }.term(0)
    }

    pub fn number(number: impl ToString) -> Self {
        Self::Number(Number(number.to_string()))
    }

    /// Writes what `opa_value_parse` reads, whose strings are JSON's.
    pub fn to_source(&self) -> String {
        let list = |items: &[Self]| Vec::from_iter(items.iter().map(Self::to_source)).join(",");
        let member = |(key, value): &(Self, Self)| format!("{}:{}", key.to_source(), value.to_source());
        match self {
            Self::String(text) => serde_json::Value::from(text.as_str()).to_string(),
            Self::Array(items) => format!("[{}]", list(items)),
            Self::Set(items) if !items.is_empty() => format!("{{{}}}", list(items)),
            Self::Object(members) => format!("{{{}}}", Vec::from_iter(members.iter().map(member)).join(",")),
            _ => self.to_string(),
        }
    }
}

impl Reader<'_> {
    fn term(&mut self, depth: usize) -> Result<Term, Failure> {
        self.budget.charge(2 * size_of::<Term>())?;
        // A request's deepest value may be wrapped in a few more.
        if depth > MAX_DEPTH + 16 {
            return Err("it passed too deep a value to a builtin".into());
        }
        let constants = [
            ("null", Term::Null),
            ("true", Term::Bool(true)),
            ("false", Term::Bool(false)),
            ("set()", Term::Set(Vec::new())),
        ];
        if let Some((_, term)) = constants.into_iter().find(|(word, _)| self.eat(word)) {
            return Ok(term);
        }
        if self.eat("[") {
            return Ok(Term::Array(self.members("]", depth)?.into_iter().map(|(item, _)| item).collect()));
        }
        if self.eat("{") {
            let mut members = self.members("}", depth)?;
            members.sort();
            return Ok(match members.first() {
                Some((_, None)) => Term::Set(members.into_iter().map(|(item, _)| item).collect()),
                _ => {
                    Term::Object(members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
                }
            });
        }
        if self.rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter();
            let string = strings.next().and_then(Result::ok).ok_or(MALFORMED)?;
            self.rest = &self.rest[strings.byte_offset()..];
            return Ok(Term::String(string));
        }
        let end = self.rest.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c));
        let digits;
        (digits, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        digits.parse::<f64>().map(|_| Term::Number(Number(digits.to_owned()))).map_err(|_| MALFORMED.into())
    }

    fn members(&mut self, close: &str, depth: usize) -> Result<Vec<(Term, Option<Term>)>, Failure> {
        let mut members = Vec::new();
        while !self.eat(close) {
            let first = self.term(depth + 1)?;
            members.push((first, self.eat(":").then(|| self.term(depth + 1)).transpose()?));
            self.eat(",");
        }
        Ok(members)
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }
}

impl Number {
    pub fn to_float(&self) -> f64 {
        self.0.parse().unwrap_or(f64::NAN)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let exact = |number: &Self| number.0.parse::<i128>().ok();
        let by_value = self.to_float().total_cmp(&other.to_float());
        by_value.then_with(|| (exact(self), &self.0).cmp(&(exact(other), &other.0)))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Prints the term as OPA does.
impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &[Term]| items.iter().map(Term::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Null => out.write_str("null"),
            Self::Bool(value) => write!(out, "{value}"),
            Self::Number(number) => out.write_str(&number.0),
            Self::String(text) => out.write_str(&quote(text, '"', false)),
            Self::Array(items) => write!(out, "[{}]", list(items)),
            Self::Set(items) if items.is_empty() => out.write_str("set()"),
            Self::Set(items) => write!(out, "{{{}}}", list(items)),
            Self::Object(members) => {
                let members: Vec<_> = members.iter().map(|(key, value)| format!("{key}: {value}")).collect();
                write!(out, "{{{}}}", members.join(", "))
            }
        }
    }
}

/// Go's `strconv.Quote`.
pub fn quote(text: &str, mark: char, only_ascii: bool) -> String {
    let mut quoted = String::from(mark);
    for character in text.chars() {
        let code = u32::from(character);
        let _ = match character {
            _ if character == mark || character == '\\' => write!(quoted, "\\{character}"),
            '\x07'..='\r' => write!(quoted, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            ' '..='~' => quoted.write_char(character),
            '\0'..='\x7f' => write!(quoted, "\\x{code:02x}"),
            _ if !only_ascii && is_printable(character) => quoted.write_char(character),
            '\0'..='\u{ffff}' => write!(quoted, "\\u{code:04x}"),
            _ => write!(quoted, "\\U{code:08x}"),
        };
    }
    quoted.push(mark);
    quoted
}

/// Rust and Go agree on what is printable, except that Rust escapes a combining mark at the start of a string.
fn is_printable(character: char) -> bool {
    format!("a{character}").escape_debug().count() == 2
}
