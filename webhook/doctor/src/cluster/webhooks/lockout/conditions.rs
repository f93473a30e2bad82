//! Decides matchConditions for a write of which only the operation, resource and namespace are known.

use std::collections::HashMap;

use cel::{Context, Env, Program};
use serde_json::{Value, json};

use super::writes::Write;
use crate::cluster::text;
use crate::cluster::webhooks::hook::split;

const KNOWN_FIELDS: [&str; 5] = ["operation", "resource", "requestResource", "subResource", "namespace"];
/// The CEL library recurses deeply.
const STACK_BYTES: usize = 64 << 20;

/// For each write, whether all the conditions hold, or `None` if that depends on more than is known.
pub fn evaluate(conditions: &[Value], writes: &[&Write]) -> Vec<Option<bool>> {
    let evaluate_all = || {
        let programs: Vec<_> = conditions.iter().map(|it| compile(text(&it["expression"]))).collect();
        writes.iter().map(|write| all_hold(&programs, write)).collect()
    };
    // If the library panics, only this thread ends.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, evaluate_all);
        thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| vec![None; writes.len()])
    })
}

/// Refuses an expression that reads another field of the request, which `has()` would take for absent.
fn compile(source: &str) -> Option<Program> {
    let is_known = |rest: &str| {
        let field = rest.trim_start_matches(['.', '?']);
        KNOWN_FIELDS.iter().any(|known| field.starts_with(known))
    };
    let source_is_known =
        source.replace(".requestResource", ".resource").split("request").skip(1).all(is_known);
    source_is_known.then(|| Env::stdlib().with_optional_support(true).compile(source).ok())?
}

/// As in Kubernetes, one false condition decides, whatever becomes of the others.
fn all_hold(programs: &[Option<Program>], write: &Write) -> Option<bool> {
    let mut context = Context::with_env(Env::stdlib().with_optional_support(true).into());
    context.add_variable_from_value("request", request(write));
    let holds = |program: &Option<Program>| match program.as_ref()?.execute(&context) {
        Ok(cel::Value::Bool(holds)) => Some(holds),
        _ => None,
    };
    let results: Vec<_> = programs.iter().map(holds).collect();
    if results.contains(&Some(false)) { Some(false) } else { (!results.contains(&None)).then_some(true) }
}

fn request(write: &Write) -> cel::Value {
    let (resource, subresource) = split(write.resource);
    let resource = HashMap::from([("group", write.group), ("version", "v1"), ("resource", resource)]);
    let mut request = HashMap::from([
        ("operation", cel::Value::from(text(&json!(write.operation)))),
        ("resource", resource.clone().into()),
        ("requestResource", resource.into()),
    ]);
    // The API server leaves out a field that is empty.
    request.extend(write.namespace_name().map(|name| ("namespace", name.into())));
    request.extend((!subresource.is_empty()).then(|| ("subResource", subresource.into())));
    request.into()
}
