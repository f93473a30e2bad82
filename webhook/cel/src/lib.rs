//! CEL, with the meaning and the libraries that it has in the Kubernetes API server.
//!
//! The `cel` crate parses. An [`Environment`] checks the types and compiles a [`Program`], and an
//! [`Evaluation`] runs it over JSON in place. It can be suspended, and stops at its limits.

mod compile;
mod environment;
mod error;
mod host;
mod library;
mod machine;
mod program;
pub mod re2;
mod reads;
mod spending;
mod types;
mod value;

pub use environment::{Dialect, Environment, Expected};
pub use error::{CompileError, Error};
pub use host::{Host, Input, Pace, Query, ResourceName, Wanted};
pub use machine::Evaluation;
pub use program::Program;
pub use reads::Reads;
pub use value::Value;
