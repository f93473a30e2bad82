//! Traces findings back to the object as it was written, before any policy edited it.

use std::ops::Range;

use serde_json::Value;
use wasmgate_core::{Finding, Level, Path, Step, Verdict};

/// Pairs each finding with the bytes of the original string that it is about.
pub fn with_parts(verdict: &Verdict, original: &Value) -> Vec<(Finding, Option<Range<usize>>)> {
    let first_change = verdict.findings.iter().position(|finding| finding.level == Level::Changed);
    let last = first_change.and_then(|_| verdict.review().object()).map(|object| object.to_value());
    let part = |(at, finding): (usize, &Finding)| {
        let before = finding.path.find(original).and_then(Value::as_str);
        let after = last.as_ref().map_or(before, |last| finding.path.find(last).and_then(Value::as_str));
        let saw_an_edit = first_change.is_some_and(|first| first < at) && before != after;
        let part = match (before.zip(after), finding.span.clone()) {
            (Some((before, after)), _) if finding.level == Level::Changed => {
                Some(first_changed_line(before, after))
            }
            (Some((before, after)), Some(span)) if saw_an_edit => find_again(before, after, span),
            (_, span) => span,
        };
        (finding.clone(), part)
    };
    verdict.findings.iter().enumerate().map(part).collect()
}

/// Returns the path that a field of the repaired object had in the original. A conversion may have moved it.
pub fn as_written(path: &Path, repaired: &Value, original: &Value) -> Path {
    let (Some(Step::Key(key)), Some(value), None) = (path.0.last(), path.find(repaired), path.find(original))
    else {
        return path.clone();
    };
    let mut ancestors = (0..path.0.len()).rev().map(|length| Path(path.0[..length].to_vec()));
    let moved = ancestors.find_map(|ancestor| search(ancestor.find(original)?, &ancestor, key, value));
    moved.unwrap_or_else(|| path.clone())
}

fn search(within: &Value, at: &Path, key: &str, value: &Value) -> Option<Path> {
    let below = |step, inner| search(inner, &at.join(step), key, value);
    match within {
        _ if within.get(key) == Some(value) => Some(at.join(Step::Key(key.to_owned()))),
        Value::Object(fields) => {
            fields.iter().find_map(|(name, inner)| below(Step::Key(name.clone()), inner))
        }
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(index, inner)| below(Step::Index(index), inner))
        }
        _ => None,
    }
}

/// Returns the range from the first word that differs to the end of its line.
fn first_changed_line(before: &str, after: &str) -> Range<usize> {
    let same = before.bytes().zip(after.bytes()).take_while(|(before, after)| before == after).count();
    let same = before.floor_char_boundary(same.min(before.trim_end().len()));
    let start = before[..same].trim_end_matches(|character: char| !character.is_whitespace()).len();
    start..start + before[start..].lines().next().unwrap_or_default().len()
}

/// Finds a span of the edited string in the original, as the same occurrence of the same text.
fn find_again(before: &str, after: &str, span: Range<usize>) -> Option<Range<usize>> {
    let text = after.get(span.clone())?;
    let (start, _) = before.match_indices(text).nth(after[..span.start].matches(text).count())?;
    Some(start..start + text.len())
}
