//! A request as CEL sees it, under a policy's limits.

use wasmgate_cel::{Error, Evaluation, Host, Input, Pace, Program, Value};

use crate::json::Node;
use crate::{Failure, Limits, Meter, Review};

#[derive(Clone, Copy)]
pub struct CelRequest<'a> {
    pub review: &'a Review,
    pub meter: &'a Meter,
    pub limits: Limits,
}

/// The same, for an evaluation that must end before it would first read the clock.
pub(crate) struct Glance<'a>(pub &'a Review);

impl CelRequest<'_> {
    /// Each program comes with its name, and so does an error. As in Kubernetes, a false condition outweighs another's error.
    pub async fn conditions_hold<'a>(
        evaluation: &mut Evaluation<'a>,
        conditions: &'a [(String, Program)],
    ) -> Result<bool, (String, Error)> {
        let mut verdict = Ok(true);
        for (name, program) in conditions {
            match evaluation.holds(program).await {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => verdict = Err((format!("matchCondition {name:?}"), error)),
            }
            if verdict.as_ref().is_err_and(|(_, error)| error.ends_evaluation()) {
                break;
            }
        }
        verdict
    }

    pub fn failure(&self, expression: &str, error: &Error) -> Failure {
        match error {
            Error::OutOfTime => self.meter.check().err().unwrap_or(Failure::OutOfTime),
            Error::OutOfMemory => Failure::OutOfMemory(self.limits.memory_mib),
            Error::Expression(cause) | Error::Unavailable(cause) => format!("{expression}: {cause}").into(),
        }
    }
}

impl Host for CelRequest<'_> {
    fn input(&self, input: Input) -> Result<Value<'_>, Error> {
        Ok(node_of(input, self.review).map_or(Value::Null, Value::of_json))
    }

    fn pace(&self, bytes: usize) -> Pace {
        self.meter.add_bytes(bytes.saturating_sub(self.meter.bytes()));
        match self.meter.check() {
            Err(_) => Pace::OutOfTime,
            Ok(()) if self.meter.should_yield() => Pace::Yield,
            Ok(()) => Pace::Continue,
        }
    }
}

impl Host for Glance<'_> {
    fn input(&self, input: Input) -> Result<Value<'_>, Error> {
        Ok(node_of(input, self.0).map_or(Value::Null, Value::of_json))
    }

    fn pace(&self, _: usize) -> Pace {
        Pace::OutOfTime
    }
}

pub(crate) fn node_of(input: Input, review: &Review) -> Option<Node<'_>> {
    match input {
        Input::Object => review.object(),
        Input::OldObject => review.old_object(),
        Input::Request => Some(review.request()),
        Input::Params | Input::NamespaceObject => None,
    }
}
