use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(pub(crate) String);

/// Its text never quotes a value of the request, which could be a Secret's.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// An operator such as `||` may absorb it.
    #[error("{0}")]
    Expression(Arc<str>),
    /// The host could not give what the expression needs. Nothing absorbs it, since the answer would be a guess.
    #[error("{0}")]
    Unavailable(Arc<str>),
    #[error("it ran out of time")]
    OutOfTime,
    #[error("it ran out of memory")]
    OutOfMemory,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn ends_evaluation(&self) -> bool {
        !matches!(self, Self::Expression(_))
    }
}

impl From<&str> for Error {
    fn from(cause: &str) -> Self {
        Self::Expression(cause.into())
    }
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::Expression(cause.into())
    }
}

impl From<String> for CompileError {
    fn from(cause: String) -> Self {
        Self(cause)
    }
}
