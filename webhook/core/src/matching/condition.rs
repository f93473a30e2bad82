//! matchConditions, for where no API server has evaluated them: on files, on a whole phase and after an edit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::common::ast::IdedExpr;
use cel::{Context, Env, ExecutionError, Program, Value, extensions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interrupt::{self, IN_TIME};
use super::reads::{Reads, operands};
use crate::{Failure, Meter, Review};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct MatchCondition {
    pub name: String,
    pub expression: String,
}

#[derive(Clone)]
pub(crate) struct Conditions(Arc<[Condition]>);

struct Condition {
    name: String,
    expression: IdedExpr,
    loop_depth: usize,
    reads: Reads,
}

/// Below both, an expression without nested loops ends within a time slice or so.
const QUICK_BYTES: usize = 256 << 10;
const QUICK_VALUES: usize = 1000;
const MAX_LENGTH: usize = 4096;
/// Evaluation recurses, on the stack of a request.
const MAX_DEPTH: usize = 48;
const VARIABLES: [&str; 3] = ["object", "oldObject", "request"];
/// The functions that both this CEL library and the API server have, besides the operators and macros.
const FUNCTIONS: &[&str] = &[
    "bool",
    "bytes",
    "charAt",
    "contains",
    "double",
    "dyn",
    "endsWith",
    "hasValue",
    "indexOf",
    "int",
    "join",
    "lastIndexOf",
    "lowerAscii",
    "matches",
    "or",
    "orValue",
    "replace",
    "size",
    "split",
    "startsWith",
    "string",
    "substring",
    "trim",
    "type",
    "uint",
    "upperAscii",
    "value",
];
const TYPES: &[&str] =
    &["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    environment.add_extension(extensions::strings).expect("the extension fits the standard library");
    Arc::new(environment)
});

impl Conditions {
    pub(super) fn compile(conditions: &[MatchCondition]) -> Result<Self, String> {
        let compile = |(index, condition)| {
            Condition::compile(condition)
                .map_err(|cause| format!("matchConditions[{index}].expression: {cause}"))
        };
        conditions.iter().enumerate().map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hold(&self, review: &Review, meter: &Arc<Meter>) -> Result<bool, Failure> {
        // As in Kubernetes, a false condition outweighs another's error.
        let mut verdict = Ok(true);
        for condition in self.0.iter() {
            let holds = condition.holds(review, meter);
            // `||` and `exists` may have swallowed the error that interrupted a loop.
            if condition.loop_depth > 0 {
                meter.check()?;
            }
            match holds {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(cause) => verdict = Err(Failure::Other(cause)),
            }
        }
        verdict
    }

    pub fn are_quick_on(&self, review: &Review) -> bool {
        let is_quick = |condition: &Condition| {
            let variables = VARIABLES.into_iter().filter_map(|name| {
                let root =
                    if name == "request" { Some(review.request()) } else { review.request().get(name) };
                Some(condition.reads.variable(name)?.bytes_in(root?))
            });
            variables.sum::<usize>() <= QUICK_BYTES
                && match condition.loop_depth {
                    0 => true,
                    1 => review.document().value_count() <= QUICK_VALUES,
                    _ => false,
                }
        };
        self.0.iter().all(is_quick)
    }

    /// Whether an edit has left alone all that they look at.
    pub fn read_the_same(&self, before: &Review, after: &Review) -> bool {
        let mut reads = self.0.iter().filter_map(|condition| condition.reads.variable("object"));
        reads.all(|reads| reads.sees_the_same(before.object(), after.object()))
    }
}

impl Condition {
    fn compile(condition: &MatchCondition) -> Result<Self, String> {
        let source = &condition.expression;
        if source.len() > MAX_LENGTH {
            return Err(format!("longer than {MAX_LENGTH} bytes"));
        }
        let program = parse(source)?;
        if depth(program.expression()) > MAX_DEPTH {
            return Err(format!("nested more than {MAX_DEPTH} deep"));
        }
        let references = program.references();
        let is_named =
            |name: &&str| name.starts_with(|c: char| c.is_ascii_alphabetic()) && !name.contains('.');
        if let Some(name) =
            references.functions().into_iter().filter(is_named).find(|name| !FUNCTIONS.contains(name))
        {
            return Err(format!("wasmgate has no CEL function `{name}`"));
        }
        // A macro such as `exists(c, ...)` declares its own variable.
        let compact: String = source.split_whitespace().collect();
        let is_known = |name: &&str| {
            VARIABLES.contains(name) || TYPES.contains(name) || compact.contains(&format!("({name},"))
        };
        if let Some(name) = references.variables().into_iter().find(|name| !is_known(name)) {
            return Err(format!("`{name}` is not defined; the variables are {}", VARIABLES.join(", ")));
        }
        let mut expression = program.expression().clone();
        let loop_depth = interrupt::add_checks(&mut expression);
        Ok(Self {
            name: condition.name.clone(),
            reads: Reads::of(program.expression()),
            expression,
            loop_depth,
        })
    }

    fn holds(&self, review: &Review, meter: &Arc<Meter>) -> Result<bool, String> {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        if self.loop_depth > 0 {
            let meter = meter.clone();
            let in_time = move || {
                meter.check().map(|()| true).map_err(|cause| ExecutionError::function_error("a loop", cause))
            };
            context.add_function(IN_TIME, in_time).map_err(|error| error.to_string())?;
        }
        for name in VARIABLES {
            let Some(reads) = self.reads.variable(name) else { continue };
            let value = match name {
                "request" => reads.map(review.request(), &["object", "oldObject"]),
                _ => review.request().get(name).map_or(Value::Null, |object| reads.value(object)),
            };
            context.add_variable_from_value(name, value);
        }
        let cause = match catch_unwind(AssertUnwindSafe(|| context.resolve(&self.expression))) {
            Ok(Ok(Value::Bool(holds))) => return Ok(holds),
            Ok(Ok(_)) => "it is not true or false".to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the CEL library could not evaluate it".to_owned(),
        };
        Err(format!("matchCondition {:?}: {cause}", self.name))
    }
}

fn depth(expression: &IdedExpr) -> usize {
    let mut level = vec![expression];
    let mut depth = 0;
    while !level.is_empty() {
        level = level.into_iter().flat_map(operands).collect();
        depth += 1;
    }
    depth
}

/// On a thread of its own, since the parser recurses deeply and may panic on odd input.
fn parse(source: &str) -> Result<Program, String> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, || {
            ENVIRONMENT
                .compile(source)
                .map_err(|errors| errors.to_string().lines().next().unwrap_or_default().to_owned())
        });
        parser.map_err(|error| error.to_string())?.join().unwrap_or_else(|_| Err("not valid CEL".to_owned()))
    })
}
