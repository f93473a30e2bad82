//! `regex.find_n` and `regex.split`.

use std::ops::Range;

use wasmgate_cel::re2::{Regex, RegexError};
use wasmgate_core::{Budget, Failure};

use super::{Context, Term};

pub fn find_n(arguments: &[Term], context: Context<'_>) -> Result<Option<Term>, Failure> {
    let [Term::String(pattern), Term::String(text), Term::Number(count)] = arguments else { return Ok(None) };
    let Ok(count) = count.0.parse::<i64>() else { return Ok(None) };
    let found = matches(pattern, text, count.try_into().unwrap_or(usize::MAX), context.budget)?;
    Ok(found.map(|found| parts(text, found)))
}

pub fn split(arguments: &[Term], context: Context<'_>) -> Result<Option<Term>, Failure> {
    let [Term::String(pattern), Term::String(text)] = arguments else { return Ok(None) };
    let Some(found) = matches(pattern, text, usize::MAX, context.budget)? else { return Ok(None) };
    // As in Go, an empty match at either end makes no empty part.
    let (mut between, mut start, mut end) = (Vec::new(), 0, 0);
    for separator in found {
        between.extend((separator.end != 0).then_some(start..separator.start));
        (start, end) = (separator.end, separator.start);
    }
    between
        .extend((end != text.len() || (text.is_empty() && !pattern.is_empty())).then_some(start..text.len()));
    Ok(Some(parts(text, between)))
}

/// `None` for a pattern that is not valid. One that is only too costly fails, since OPA would have an answer.
fn matches(
    pattern: &str,
    text: &str,
    most: usize,
    budget: &mut Budget,
) -> Result<Option<Vec<Range<usize>>>, Failure> {
    let refusal = |error: RegexError| Failure::Other(format!("a regular expression: {error}"));
    let regex = match Regex::cached(pattern) {
        Err(RegexError::Syntax(_)) => return Ok(None),
        regex => regex.map_err(refusal)?,
    };
    let charged = |found| budget.check_time().and(budget.charge(2 * size_of::<Term>())).map(|()| found);
    regex.find_all(text).map_err(refusal)?.take(most).map(charged).collect::<Result<_, _>>().map(Some)
}

fn parts(text: &str, ranges: Vec<Range<usize>>) -> Term {
    Term::Array(ranges.into_iter().map(|range| Term::String(text[range].to_owned())).collect())
}
