//! Compares what happened with what a case expects.

use anyhow::Result;
use serde_json::{Value, json};
use similar::TextDiff;

use super::case::{Case, Observed, Verdict};
use crate::to_yaml;

/// Returns the reasons why the case fails. There are none if it passes.
pub fn faults(case: &Case, observed: &Observed) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    let got = word(observed.verdict);
    match case.expect {
        Some(expected) if expected == observed.verdict => {}
        Some(expected) => faults.push(format!("expected {}, got {got}", word(expected))),
        None => faults.push(format!("the case has no `expect`; got {got}")),
    }
    faults.extend(missing_messages(case, observed).map(|wanted| format!("no message contains {wanted:?}")));
    if !faults.is_empty() {
        faults.extend(quoted(observed));
    }
    match (case.result.clone().map(Value::Object), &observed.result) {
        (Some(expected), Some(result)) if expected != *result => {
            faults.push(diff(("expected", &expected), ("got", result))?);
        }
        (Some(_), None) => faults.push("the case has a `result`, but no object would be stored".to_owned()),
        _ => {}
    }
    if let Some(again) = unstable_rerun(observed) {
        faults.push(format!("not idempotent: given its own result, got {}", word(again.verdict)));
        match observed.result.as_ref().zip(again.result.as_ref()).filter(|(once, twice)| once != twice) {
            Some((once, twice)) => faults.push(diff(("once", once), ("twice", twice))?),
            None => faults.extend(quoted(again)),
        }
    }
    Ok(faults)
}

/// Returns the case as written, but expecting what happened. A verdict that is probably a mistake, such as
/// `failed`, is accepted only if the case already expects it.
pub fn revised(case: &Case, observed: &Observed, written: &Value) -> Option<Value> {
    let is_unexpected = case.expect != Some(observed.verdict);
    let is_suspect = matches!(observed.verdict, Verdict::Unmatched | Verdict::Failed | Verdict::Invalid);
    if (is_unexpected && is_suspect) || unstable_rerun(observed).is_some() {
        return None;
    }
    let mut revised = written.as_object()?.clone();
    let mut set = |key: &str, value: Option<Value>| match value {
        Some(value) => revised.insert(key.to_owned(), value),
        None => revised.shift_remove(key),
    };
    set("expect", Some(json!(observed.verdict)));
    let is_change = observed.verdict == Verdict::Changed;
    if missing_messages(case, observed).next().is_some()
        || (is_unexpected && !is_change && case.messages().is_empty())
    {
        let messages = match &observed.messages[..] {
            [] => None,
            [one] => Some(json!(one)),
            many => Some(json!(many)),
        };
        set("message", messages);
    }
    if is_change || case.result.is_some() {
        set("result", observed.result.clone());
    }
    Some(revised.into())
}

fn missing_messages<'a>(case: &'a Case, observed: &Observed) -> impl Iterator<Item = &'a String> {
    case.messages().iter().filter(|wanted| !observed.messages.iter().any(|said| said.contains(*wanted)))
}

/// Returns the second run if it did not pass unchanged. The API server may send a policy its own result.
fn unstable_rerun(observed: &Observed) -> Option<&Observed> {
    let again = observed.again.as_deref()?;
    matches!(again.verdict, Verdict::Changed | Verdict::Denied | Verdict::Failed).then_some(again)
}

fn quoted(observed: &Observed) -> impl Iterator<Item = String> {
    observed.messages.iter().map(|message| format!("> {message}"))
}

fn word(verdict: Verdict) -> String {
    json!(verdict).as_str().unwrap_or_default().to_owned()
}

fn diff(old: (&str, &Value), new: (&str, &Value)) -> Result<String> {
    let sorted = |value: &Value| {
        let mut value = value.clone();
        value.sort_all_objects();
        to_yaml(&value)
    };
    let (before, after) = (sorted(old.1)?, sorted(new.1)?);
    Ok(TextDiff::from_lines(&before, &after).unified_diff().header(old.0, new.0).to_string())
}
