//! The builtins that OPA leaves to the host. Most others are compiled into the module.

mod patch;
mod regex;
mod semver;
mod units;

use std::time::{SystemTime, UNIX_EPOCH};

use wasmgate_core::{Budget, Failure};

use super::sprintf::sprintf;
use super::term::Term;

/// `None` stands for Rego's undefined.
pub type Builtin = fn(&[Term], Context<'_>) -> Result<Option<Term>, Failure>;

pub struct Context<'a> {
    /// As in OPA, this stays the same throughout one evaluation.
    pub now: SystemTime,
    pub budget: &'a mut Budget,
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "cast_array" => |arguments, _| match arguments {
            [Term::Array(items) | Term::Set(items)] => Ok(Some(Term::Array(items.clone()))),
            _ => Ok(None),
        },
        "json.patch" => patch::patch,
        "regex.find_n" => regex::find_n,
        "regex.split" => regex::split,
        "semver.compare" => |arguments, _| Ok(semver::compare(arguments)),
        "semver.is_valid" => |arguments, _| Ok(Some(Term::Bool(semver::is_valid(arguments)))),
        "units.parse_bytes" => |arguments, _| Ok(units::parse_bytes(arguments)),
        "yaml.unmarshal" => unmarshal_yaml,
        "sprintf" => |arguments, context| match arguments {
            [Term::String(format), Term::Array(values)] => {
                sprintf(format, values, context.budget).map(|text| Some(Term::String(text)))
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
            Ok(context.now.duration_since(UNIX_EPOCH).ok().map(|time| Term::number(time.as_nanos())))
        },
        "trace" => |arguments, _| Ok(matches!(arguments, [Term::String(_)]).then_some(Term::Bool(true))),
        _ => return None,
    })
}

/// Only the first document is read.
fn unmarshal_yaml(arguments: &[Term], context: Context<'_>) -> Result<Option<Term>, Failure> {
    const BYTES_PER_BYTE: usize = 64;
    let [Term::String(text)] = arguments else { return Ok(None) };
    context.budget.charge(text.len() * BYTES_PER_BYTE)?;
    match wasmgate_manifest::read_documents(text).next() {
        None => Ok(Some(Term::Null)),
        Some(Ok(document)) => Term::parse(document.value().to_string().as_bytes(), context.budget).map(Some),
        Some(Err(_)) => Ok(None),
    }
}

fn any_match(
    arguments: &[Term],
    context: Context<'_>,
    matches: fn(&str, &str) -> bool,
) -> Result<Option<Term>, Failure> {
    let [texts, parts] = arguments else { return Ok(None) };
    let Some((texts, parts)) = strings(texts).zip(strings(parts)) else { return Ok(None) };
    for text in texts {
        context.budget.check_time()?;
        if parts.iter().any(|part| matches(text, part)) {
            return Ok(Some(Term::Bool(true)));
        }
    }
    Ok(Some(Term::Bool(false)))
}

/// One string, or an array or a set of them.
fn strings(term: &Term) -> Option<Vec<&str>> {
    let items = match term {
        Term::Array(items) | Term::Set(items) => items,
        one => std::slice::from_ref(one),
    };
    items.iter().map(|item| if let Term::String(text) = item { Some(text.as_str()) } else { None }).collect()
}
