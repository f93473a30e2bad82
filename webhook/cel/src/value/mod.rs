//! Values. Those that come from a request borrow its text, and are read only as far as they are used.

mod compare;
mod containers;
mod json;

use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use ipnet::IpNet;
use kube_formats::{Image, Quantity};
use wasmgate_json::Node;
use wasmgate_sdk::abi::kind;

pub(crate) use containers::{Cursor, List, Map, MapBuilder};

use crate::error::Result;
use crate::library::{NamedFormat, Timestamp, Url};
use crate::re2::Regex;
use crate::spending::Spending;

/// Comparing and dropping a value recurse, so an expression may build none that is deeper.
const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Arc<[u8]>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    Type(Text<'a>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Arc<Value<'a>>>),
    Opaque(Arc<Opaque>),
}

#[derive(Clone)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

#[derive(PartialEq)]
pub enum Opaque {
    Quantity(Quantity),
    Ip(IpAddr),
    Cidr(IpNet),
    Url(Url),
    Semver(semver::Version),
    Format(NamedFormat),
    Image(Image),
    /// A constant string that was compiled at load.
    Regex(Regex),
}

impl<'a> Value<'a> {
    pub fn of_json(node: Node<'a>) -> Self {
        match node.kind() {
            kind::TRUE => Self::Bool(true),
            kind::FALSE => Self::Bool(false),
            kind::NUMBER => {
                let digits = str::from_utf8(node.raw()).unwrap_or_default();
                digits.parse().map_or_else(|_| Self::Double(digits.parse().unwrap_or(f64::NAN)), Self::Int)
            }
            kind::STRING => Self::String(node.as_str().unwrap_or_default().into()),
            kind::ARRAY => Self::List(List::Json(node)),
            kind::OBJECT => Self::Map(Map::Json(node)),
            _ => Self::Null,
        }
    }

    /// The map `{"items": [...]}`.
    pub fn of_json_items(items: impl Iterator<Item = Node<'a>>) -> Self {
        Self::Map(Map::of_items(items.map(Self::of_json).collect()))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn type_name(&self) -> &str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Type(_) => "type",
            Self::List(_) => "list",
            Self::Map(map) => map.type_name().unwrap_or("map"),
            Self::Optional(_) => "optional_type",
            Self::Opaque(opaque) => match **opaque {
                Opaque::Quantity(_) => "Quantity",
                Opaque::Ip(_) => "IP",
                Opaque::Cidr(_) => "CIDR",
                Opaque::Url(_) => "URL",
                Opaque::Semver(_) => "Semver",
                Opaque::Format(_) => "Format",
                Opaque::Image(_) => "Image",
                Opaque::Regex(_) => "string",
            },
        }
    }

    /// Like [`Self::of_json`], and counts the work.
    pub(crate) fn read(node: Node<'a>, spending: &Spending<'_>) -> Result<Self> {
        let value = Self::of_json(node);
        match &value {
            Self::String(Text::Shared(unescaped)) => spending.allocate(unescaped.len())?,
            Self::List(_) | Self::Map(_) => spending.work(1)?,
            _ => spending.read(node.raw().len())?,
        }
        Ok(value)
    }

    pub(crate) fn text(text: impl AsRef<str>, spending: &Spending<'_>) -> Result<Self> {
        spending.allocate(size_of::<Self>() + text.as_ref().len())?;
        Ok(Self::String(Text::Shared(text.as_ref().into())))
    }

    pub(crate) fn optional(value: Option<Self>, spending: &Spending<'_>) -> Result<Self> {
        if let Some(value) = &value {
            depth_around(value.depth())?;
            spending.allocate(size_of::<Self>())?;
        }
        Ok(Self::Optional(value.map(Arc::new)))
    }

    /// A copy that leaves a string's reference count alone, since all threads share a program's constants.
    pub(crate) fn borrowed(&'a self) -> Self {
        match self {
            Self::String(text) => Self::String(Text::Borrowed(text)),
            other => other.clone(),
        }
    }

    /// Whether it keeps no memory that an expression has taken.
    pub(crate) fn holds_no_memory(&self) -> bool {
        match self {
            Self::String(text) => matches!(text, Text::Borrowed(_)),
            Self::List(list) => matches!(list, List::Json(_)),
            Self::Map(map) => matches!(map, Map::Json(_)),
            Self::Bytes(_) | Self::Type(_) | Self::Optional(Some(_)) | Self::Opaque(_) => false,
            _ => true,
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::List(List::Built(list)) => list.depth,
            Self::Map(Map::Built(map)) => map.depth,
            Self::Optional(Some(value)) => 1 + value.depth(),
            _ => 0,
        }
    }
}

fn depth_around(inner: usize) -> Result<usize> {
    if inner >= MAX_DEPTH {
        return Err(format!("it builds a value that is nested more than {MAX_DEPTH} deep").into());
    }
    Ok(inner + 1)
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> From<std::borrow::Cow<'a, str>> for Text<'a> {
    fn from(text: std::borrow::Cow<'a, str>) -> Self {
        match text {
            std::borrow::Cow::Borrowed(text) => Self::Borrowed(text),
            std::borrow::Cow::Owned(text) => Self::Shared(text.into()),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<Opaque> for Value<'_> {
    fn from(value: Opaque) -> Self {
        Self::Opaque(Arc::new(value))
    }
}
