//! The types that the API server's checker gives to expressions.

mod fields;
mod inference;

use std::fmt;
use std::sync::Arc;

pub(crate) use inference::Bindings;

use crate::Value;

/// Deeper types count as `dyn`, so that variables built from variables cannot make one grow without end.
const MAX_DEPTH: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// Known only during evaluation.
    Dyn,
    /// Not yet constrained, as the element of `[]` is.
    Unknown,
    /// `A` or `B` in a signature.
    Parameter(usize),
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    #[allow(clippy::enum_variant_names)] // CEL calls the type of types so.
    Type,
    List(Arc<Type>),
    Map(Arc<(Type, Type)>),
    Optional(Arc<Type>),
    Named(Arc<str>),
}

const SIMPLE: [(&str, Type); 14] = [
    ("dyn", Type::Dyn),
    ("?", Type::Unknown),
    ("A", Type::Parameter(0)),
    ("B", Type::Parameter(1)),
    ("null", Type::Null),
    ("bool", Type::Bool),
    ("int", Type::Int),
    ("uint", Type::Uint),
    ("double", Type::Double),
    ("string", Type::String),
    ("bytes", Type::Bytes),
    ("duration", Type::Duration),
    ("timestamp", Type::Timestamp),
    ("type", Type::Type),
];

impl Type {
    /// Reads wasmgate's own notation, such as `map<string,list<A>>`. A map's key is a simple type.
    pub fn parse(text: &str) -> Self {
        let inner = |name: &str| text.strip_prefix(name)?.strip_suffix('>');
        if let Some(element) = inner("list<") {
            Self::list(Self::parse(element))
        } else if let Some(value) = inner("optional<") {
            Self::optional(Self::parse(value))
        } else if let Some((key, value)) = inner("map<").and_then(|both| both.split_once(',')) {
            Self::map(Self::parse(key), Self::parse(value))
        } else {
            SIMPLE.iter().find(|(name, _)| *name == text).map_or_else(|| Self::named(text), |it| it.1.clone())
        }
    }

    pub fn list(element: Self) -> Self {
        Self::List(Arc::new(element.bounded()))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new((key.bounded(), value.bounded())))
    }

    pub fn optional(value: Self) -> Self {
        Self::Optional(Arc::new(value.bounded()))
    }

    pub fn named(name: &str) -> Self {
        Self::Named(name.into())
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Dyn | Self::Unknown)
    }

    /// The API server keeps only the types that a schema can state.
    pub fn of_a_variable(&self) -> Self {
        match self {
            Self::List(element) => Self::list(element.of_a_variable()),
            Self::Map(entry) => Self::map(entry.0.of_a_variable(), entry.1.of_a_variable()),
            Self::Unknown | Self::Type | Self::Optional(_) | Self::Named(_) => Self::Dyn,
            other => other.clone(),
        }
    }

    /// Looks only at the outermost type.
    pub fn admits(&self, value: &Value<'_>) -> bool {
        match (self, value) {
            (Self::String | Self::Named(_), Value::Opaque(_)) => value.type_name() == self.outer_name(),
            (Self::Dyn | Self::Parameter(_), _)
            | (Self::Null, Value::Null)
            | (Self::Bool, Value::Bool(_))
            | (Self::Int, Value::Int(_))
            | (Self::Uint, Value::Uint(_))
            | (Self::Double, Value::Double(_))
            | (Self::String, Value::String(_))
            | (Self::Bytes, Value::Bytes(_))
            | (Self::Duration, Value::Duration(_))
            | (Self::Timestamp, Value::Timestamp(_))
            | (Self::Type, Value::Type(_))
            | (Self::List(_), Value::List(_))
            | (Self::Map(_), Value::Map(_))
            | (Self::Optional(_), Value::Optional(_)) => true,
            _ => false,
        }
    }

    fn outer_name(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Unknown => "dyn",
            _ => SIMPLE.iter().find(|(_, simple)| simple == self).map_or("", |(name, _)| name),
        }
    }

    fn bounded(self) -> Self {
        if self.depth() < MAX_DEPTH { self } else { Self::Dyn }
    }

    fn depth(&self) -> usize {
        match self {
            Self::List(inner) | Self::Optional(inner) => 1 + inner.depth(),
            Self::Map(entry) => 1 + entry.0.depth().max(entry.1.depth()),
            _ => 0,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(element) => write!(out, "list({element})"),
            Self::Map(entry) => write!(out, "map({}, {})", entry.0, entry.1),
            Self::Optional(value) => write!(out, "optional({value})"),
            _ => out.write_str(self.outer_name()),
        }
    }
}
