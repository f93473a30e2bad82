//! The builtins that OPA leaves to the host. Most others are compiled into the module.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use wasmgate_core::{Budget, Failure};

use super::sprintf::sprintf;
use super::term::Term;

/// `None` stands for Rego's undefined.
pub type Builtin = fn(&[Term], Context<'_>) -> Result<Option<Value>, Failure>;

pub struct Context<'a> {
    /// As in OPA, this stays the same throughout one evaluation.
    pub now: SystemTime,
    pub budget: &'a mut Budget,
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "sprintf" => |arguments, context| match arguments {
            [Term::String(format), Term::Array(values)] => {
                sprintf(format, values, context.budget).map(|text| Some(text.into()))
            }
            _ => Ok(None),
        },
        "strings.any_prefix_match" => {
            |arguments, context| any_match(arguments, context, |a, b| a.starts_with(b))
        }
        "strings.any_suffix_match" => {
            |arguments, context| any_match(arguments, context, |a, b| a.ends_with(b))
        }
        "time.now_ns" => |_, context| {
            Ok(context.now.duration_since(UNIX_EPOCH).ok().map(|time| json!(time.as_nanos() as u64)))
        },
        "trace" => |arguments, _| Ok(matches!(arguments, [Term::String(_)]).then_some(json!(true))),
        _ => return None,
    })
}

fn any_match(
    arguments: &[Term],
    context: Context<'_>,
    matches: fn(&str, &str) -> bool,
) -> Result<Option<Value>, Failure> {
    let [texts, parts] = arguments else { return Ok(None) };
    let Some((texts, parts)) = strings(texts).zip(strings(parts)) else { return Ok(None) };
    for text in texts {
        context.budget.check_time()?;
        if parts.iter().any(|part| matches(text, part)) {
            return Ok(Some(json!(true)));
        }
    }
    Ok(Some(json!(false)))
}

/// One string, or an array or a set of them.
fn strings(term: &Term) -> Option<Vec<&str>> {
    let items = match term {
        Term::Array(items) | Term::Set(items) => items,
        one => std::slice::from_ref(one),
    };
    items.iter().map(|item| if let Term::String(text) = item { Some(text.as_str()) } else { None }).collect()
}
