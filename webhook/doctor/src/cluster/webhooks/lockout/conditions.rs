//! Decides matchConditions for a write of which only the operation, resource and namespace are known.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wasmgate_cel::{Dialect, Environment, Error, Evaluation, Expected, Host, Input, Pace, Program};
use wasmgate_core::Limits;
use wasmgate_core::json::Document;
use wasmgate_core::matching::MatchCondition;

use super::writes::Write;
use crate::cluster::text;
use crate::cluster::webhooks::hook::split;

const KNOWN_FIELDS: [&str; 5] = ["operation", "resource", "requestResource", "subResource", "namespace"];
const TIME_LIMIT: Duration = Duration::from_secs(1);

struct KnownRequest {
    request: Option<Document>,
    deadline: Instant,
}

/// For each write, whether all the conditions hold, or `None` if that depends on more than is known.
pub fn evaluate(conditions: &[Value], writes: &[&Write]) -> Vec<Option<bool>> {
    let environment = Environment::new(Dialect::Lenient, &MatchCondition::INPUTS);
    let compile = |it: &Value| {
        environment.compile(text(&it["expression"]), Expected::Bool).ok().filter(reads_known_fields)
    };
    let programs: Vec<_> = conditions.iter().map(compile).collect();
    let deadline = Instant::now() + TIME_LIMIT;
    let decide = |write: &&Write| {
        let host = KnownRequest { request: Document::from_value(&request(write)).ok(), deadline };
        let holds = |program: &Option<Program>| {
            let mut evaluation = Evaluation::new(&environment, &host, Limits::default().memory_bytes());
            pollster::block_on(evaluation.holds(program.as_ref()?)).ok()
        };
        // As in Kubernetes, one false condition decides, whatever becomes of the others.
        let results: Vec<_> = programs.iter().map(holds).collect();
        if results.contains(&Some(false)) { Some(false) } else { (!results.contains(&None)).then_some(true) }
    };
    writes.iter().map(decide).collect()
}

/// `has()` would take any other field of the request for absent.
fn reads_known_fields(program: &Program) -> bool {
    let Some(request) = program.reads().input(Input::Request) else { return true };
    request.member_names().is_some_and(|mut fields| fields.all(|field| KNOWN_FIELDS.contains(&field)))
}

fn request(write: &Write) -> Value {
    let (resource, subresource) = split(write.resource);
    let resource = json!({"group": write.group, "version": "v1", "resource": resource});
    let mut request =
        json!({"operation": write.operation, "resource": resource, "requestResource": resource});
    // The API server leaves out a field that is empty.
    for (key, value) in
        [("namespace", write.namespace_name().unwrap_or_default()), ("subResource", subresource)]
    {
        if !value.is_empty() {
            request[key] = value.into();
        }
    }
    request
}

impl Host for KnownRequest {
    fn input(&self, input: Input) -> Result<wasmgate_cel::Value<'_>, Error> {
        let request = self.request.as_ref().filter(|_| input == Input::Request).ok_or("it is not known")?;
        Ok(wasmgate_cel::Value::of_json(request.root()))
    }

    fn pace(&self, _: usize) -> Pace {
        if Instant::now() < self.deadline { Pace::Continue } else { Pace::OutOfTime }
    }
}
