//! Lists and maps, either in a JSON document or built by an expression.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;
use wasmgate_json::Node;

use super::{Text, Value, depth_around};
use crate::error::Result;
use crate::spending::Spending;

/// A key, a value and their share of the table.
const BYTES_PER_ENTRY: usize = 4 * size_of::<Value<'_>>();

#[derive(Clone)]
pub enum List<'a> {
    Json(Node<'a>),
    Built(Arc<BuiltList<'a>>),
}

pub struct BuiltList<'a> {
    items: Vec<Value<'a>>,
    pub(super) depth: usize,
}

#[derive(Clone)]
pub enum Map<'a> {
    Json(Node<'a>),
    Built(Arc<MapBuilder<'a>>),
}

#[derive(Default)]
pub struct MapBuilder<'a> {
    entries: IndexMap<Key<'a>, Value<'a>>,
    /// Present for a literal such as `Object{}`.
    type_name: Option<Text<'a>>,
    pub(super) depth: usize,
}

/// A string, a bool or a number. Numbers that are equal are the same key.
#[derive(Clone)]
pub struct Key<'a>(Value<'a>);

/// Goes through a list, or through the entries of a map.
pub struct Cursor<'a> {
    source: Source<'a>,
    position: usize,
}

enum Source<'a> {
    Json(Option<Node<'a>>),
    List(Arc<BuiltList<'a>>),
    Map(Arc<MapBuilder<'a>>),
}

impl<'a> List<'a> {
    pub(crate) fn build(
        items: impl IntoIterator<Item = Result<Value<'a>>>,
        spending: &Spending<'_>,
    ) -> Result<Value<'a>> {
        let charged = items.into_iter().map(|item| spending.allocate(size_of::<Value<'_>>()).and(item));
        let items: Vec<_> = charged.collect::<Result<_>>()?;
        spending.allocate(2 * size_of::<Value<'_>>())?;
        let depth = depth_around(items.iter().map(Value::depth).max().unwrap_or_default())?;
        Ok(Value::List(Self::Built(Arc::new(BuiltList { items, depth }))))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(node) => node.child_count(),
            Self::Built(list) => list.items.len(),
        }
    }

    pub(crate) fn get(&self, index: usize, spending: &Spending<'_>) -> Result<Option<Value<'a>>> {
        match self {
            Self::Json(node) => node.item(index).map(|item| Value::read(item, spending)).transpose(),
            Self::Built(list) => Ok(list.items.get(index).cloned()),
        }
    }

    pub(crate) fn cursor(&self) -> Cursor<'a> {
        let source = match self {
            Self::Json(node) => Source::Json(node.first_child()),
            Self::Built(list) => Source::List(list.clone()),
        };
        Cursor { source, position: 0 }
    }

    pub(crate) fn items<'s>(&self, spending: &'s Spending<'_>) -> impl Iterator<Item = Result<Value<'a>>> + 's
    where
        'a: 's,
    {
        let mut cursor = self.cursor();
        std::iter::from_fn(move || Some(cursor.next(true, spending)?.map(|(_, item)| item)))
    }
}

impl<'a> Map<'a> {
    pub(super) fn of_items(items: Vec<Value<'a>>) -> Self {
        let items = Value::List(List::Built(Arc::new(BuiltList { items, depth: 1 })));
        let entries = IndexMap::from([(Key("items".into()), items)]);
        Self::Built(Arc::new(MapBuilder { entries, type_name: None, depth: 2 }))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(node) => node.child_count(),
            Self::Built(map) => map.entries.len(),
        }
    }

    pub(crate) fn type_name(&self) -> Option<&str> {
        match self {
            Self::Json(_) => None,
            Self::Built(map) => map.type_name.as_deref(),
        }
    }

    pub(crate) fn contains(&self, key: &Value<'_>) -> bool {
        match self {
            Self::Json(node) => key.as_str().and_then(|key| node.member(key)).is_some(),
            Self::Built(map) => map.position(key).is_some(),
        }
    }

    pub(crate) fn get(&self, key: &Value<'_>, spending: &Spending<'_>) -> Result<Option<Value<'a>>> {
        spending.read(key.as_str().map_or(0, str::len))?;
        match self {
            Self::Json(node) => {
                key.as_str().and_then(|key| node.member(key)).map(|it| Value::read(it, spending)).transpose()
            }
            Self::Built(map) => Ok(map.position(key).map(|position| map.entries[position].clone())),
        }
    }

    pub(crate) fn cursor(&self) -> Cursor<'a> {
        let source = match self {
            Self::Json(node) => Source::Json(node.first_child()),
            Self::Built(map) => Source::Map(map.clone()),
        };
        Cursor { source, position: 0 }
    }

    pub(crate) fn entries<'s>(
        &self,
        spending: &'s Spending<'_>,
    ) -> impl Iterator<Item = Result<(Value<'a>, Value<'a>)>> + 's
    where
        'a: 's,
    {
        let mut cursor = self.cursor();
        std::iter::from_fn(move || cursor.next(true, spending))
    }
}

impl<'a> MapBuilder<'a> {
    pub(crate) fn new(type_name: Option<&'a str>) -> Self {
        Self { type_name: type_name.map(Text::Borrowed), depth: 1, ..Self::default() }
    }

    /// Returns whether the key is new. If it is not, the value replaces the earlier one.
    pub(crate) fn insert(
        &mut self,
        key: Value<'a>,
        value: Value<'a>,
        spending: &Spending<'_>,
    ) -> Result<bool> {
        if !Key::can_be(&key) {
            return Err(format!("a map's key cannot be of type {}", key.type_name()).into());
        }
        spending.allocate(BYTES_PER_ENTRY)?;
        spending.read(key.as_str().map_or(0, str::len))?;
        self.depth = self.depth.max(depth_around(value.depth())?);
        Ok(self.entries.insert(Key(key), value).is_none())
    }

    pub(crate) fn build(self) -> Value<'a> {
        Value::Map(Map::Built(Arc::new(self)))
    }

    fn position(&self, key: &Value<'_>) -> Option<usize> {
        let entries: &IndexMap<Key<'_>, _> = &self.entries;
        Key::can_be(key).then(|| entries.get_index_of(&Key(key.borrowed())))?
    }
}

impl<'a> Cursor<'a> {
    /// The next index or key, with its value. Without `needs_value`, the value may be left unread.
    pub(crate) fn next(
        &mut self,
        needs_value: bool,
        spending: &Spending<'_>,
    ) -> Option<Result<(Value<'a>, Value<'a>)>> {
        let position = self.position;
        self.position += 1;
        let index = Value::Int(position as i64);
        let pair = match &mut self.source {
            Source::List(list) => Ok((index, list.items.get(position)?.clone())),
            Source::Map(map) => {
                Ok(map.entries.get_index(position).map(|(key, it)| (key.0.clone(), it.clone()))?)
            }
            Source::Json(next) => {
                let node = (*next)?;
                *next = node.next_sibling();
                let key = node.key().map_or(index, |key| Value::String(key.into()));
                let value = if needs_value { Value::read(node, spending) } else { Ok(Value::Null) };
                spending.read(key.as_str().map_or(0, str::len)).and(value).map(|value| (key, value))
            }
        };
        Some(spending.work(1).and(pair))
    }
}

impl Key<'_> {
    fn can_be(value: &Value<'_>) -> bool {
        matches!(value, Value::String(_) | Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::Double(_))
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.compare(&other.0).is_some_and(|order| order.is_eq())
    }
}

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash_scalar(state);
    }
}
