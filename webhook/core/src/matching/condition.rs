//! matchConditions, for where no API server has evaluated them: on files, on a whole phase and after an edit.

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wasmgate_cel::{Dialect, Environment, Evaluation, Expected, Input, Program};

use crate::cel_request::{Glance, node_of};
use crate::{CelRequest, Failure, Limits, Meter, Review};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct MatchCondition {
    pub name: String,
    pub expression: String,
}

pub(crate) struct Conditions {
    environment: Environment,
    programs: Vec<(String, Program)>,
}

impl MatchCondition {
    pub const MAX_LENGTH: usize = 4096;
    pub const INPUTS: [Input; 3] = [Input::Object, Input::OldObject, Input::Request];
}

impl Conditions {
    pub(super) fn compile(conditions: &[MatchCondition]) -> Result<Self, String> {
        // A condition that the API server's type checker refuses is evaluated by wasmgate alone.
        let environment = Environment::new(Dialect::Lenient, &MatchCondition::INPUTS);
        let compile = |(index, MatchCondition { name, expression }): (usize, &MatchCondition)| {
            let program = if expression.len() > MatchCondition::MAX_LENGTH {
                Err(format!("longer than {} bytes", MatchCondition::MAX_LENGTH))
            } else {
                environment.compile(expression, Expected::Bool).map_err(|error| error.to_string())
            };
            Ok((
                name.clone(),
                program.map_err(|cause| format!("matchConditions[{index}].expression: {cause}"))?,
            ))
        };
        let programs = conditions.iter().enumerate().map(compile).collect::<Result<_, String>>()?;
        Ok(Self { environment, programs })
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    pub async fn hold(&self, review: &Review, meter: &Meter, limits: Limits) -> Result<bool, Failure> {
        let request = CelRequest { review, meter, limits };
        let mut evaluation = Evaluation::new(&self.environment, &request, limits.memory_bytes());
        let verdict = CelRequest::conditions_hold(&mut evaluation, &self.programs).await;
        verdict.map_err(|(condition, error)| request.failure(&condition, &error))
    }

    /// Most conditions need only a few steps, and so no meter or slot. `None` if these need more, or fail.
    pub fn hold_at_a_glance(&self, review: &Review, limits: Limits) -> Option<bool> {
        if self.programs.iter().any(|(_, program)| program.is_plainly_false(|input| node_of(input, review))) {
            return Some(false);
        }
        let glance = Glance(review);
        let mut evaluation = Evaluation::new(&self.environment, &glance, limits.memory_bytes());
        CelRequest::conditions_hold(&mut evaluation, &self.programs).now_or_never()?.ok()
    }

    /// Whether an edit has left alone all that they look at.
    pub fn read_the_same(&self, before: &Review, after: &Review) -> bool {
        let mut reads = self.programs.iter().filter_map(|(_, program)| program.reads().input(Input::Object));
        reads.all(|reads| reads.sees_the_same(before.object(), after.object()))
    }
}
