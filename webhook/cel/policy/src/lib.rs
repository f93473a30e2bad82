//! `builtin:cel`. A policy's settings are its code, which is compiled once, at load.

mod apply;
mod compile;
mod evaluate;
mod host;
mod json_patch;
mod params;
mod settings;

use std::sync::Arc;

use wasmgate_core::{Evaluator, Failure, Input, PendingReply, PolicySpec, Prepared, Review};

use compile::Compiled;
pub use settings::{NotFoundAction, ParamRef};

pub const NAME: &str = "cel";
pub const MODULE: &str = "builtin:cel";
pub const DESCRIPTION: &str = include_str!("../policy.yaml");

/// The module, which evaluates nothing until it has been prepared for a policy.
pub struct Cel;

impl Evaluator for Cel {
    fn evaluate<'a>(&'a self, _: &'a Review, _: Input<'a>) -> PendingReply<'a> {
        Box::pin(async { Err("it has no expressions".into()) })
    }

    fn check_settings(&self, _: Input<'_>) -> Result<(), Failure> {
        Ok(())
    }

    fn prepare(&self, spec: &PolicySpec) -> Result<Option<Prepared>, String> {
        let compiled = Compiled::new(spec)?;
        Ok(Some(Prepared {
            phase: compiled.phase(),
            lookups: compiled.lookups(),
            evaluator: Arc::new(compiled),
        }))
    }
}

impl Evaluator for Compiled {
    fn evaluate<'a>(&'a self, review: &'a Review, input: Input<'a>) -> PendingReply<'a> {
        Box::pin(evaluate::reply(self, review, input))
    }

    fn check_settings(&self, _: Input<'_>) -> Result<(), Failure> {
        Ok(())
    }
}
