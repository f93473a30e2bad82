//! What an evaluation needs from whoever runs it.

use crate::{Error, Value};

pub trait Host: Sync {
    fn input(&self, input: Input) -> Result<Value<'_>, Error>;

    /// Gives one object, or a map whose `items` are all that match.
    fn look_up(&self, _: Query<'_>) -> Result<Value<'_>, Error> {
        Err(Error::Unavailable("there are no lookups here".into()))
    }

    /// Called regularly during a long evaluation, with the most memory that it has held.
    fn pace(&self, bytes: usize) -> Pace;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Object,
    OldObject,
    Request,
    Params,
    NamespaceObject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Continue,
    /// Let other work have the thread.
    Yield,
    OutOfTime,
}

pub struct Query<'a> {
    pub api_version: &'a str,
    pub resource: &'a str,
    /// Empty for all namespaces, or for a cluster-scoped resource.
    pub namespace: &'a str,
    pub wanted: Wanted<'a>,
}

pub enum Wanted<'a> {
    All,
    Named(&'a str),
    /// Those that have this value at this key.
    Having(&'a str, serde_json::Value),
}

/// A resource that a program looks up, such as `v1` and `configmaps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceName {
    pub api_version: String,
    pub resource: String,
    /// The field by which it finds objects.
    pub key: Option<String>,
}

impl Input {
    pub const ALL: [Self; 5] =
        [Self::Object, Self::OldObject, Self::Request, Self::Params, Self::NamespaceObject];

    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::OldObject => "oldObject",
            Self::Request => "request",
            Self::Params => "params",
            Self::NamespaceObject => "namespaceObject",
        }
    }
}

/// The host of a call whose arguments are constants, which is made at load.
pub(crate) struct NoHost;

impl Host for NoHost {
    fn input(&self, _: Input) -> Result<Value<'_>, Error> {
        Ok(Value::Null)
    }

    fn pace(&self, _: usize) -> Pace {
        Pace::OutOfTime
    }
}
