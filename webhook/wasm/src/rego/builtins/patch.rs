//! `json.patch`. Unlike RFC 6902 it works on sets, and a path may be an array.

use wasmgate_core::json::MAX_DEPTH;
use wasmgate_core::{Budget, Failure};

use super::{Context, Term};

pub fn patch(arguments: &[Term], context: Context<'_>) -> Result<Option<Term>, Failure> {
    let [document, Term::Array(operations)] = arguments else { return Ok(None) };
    let mut document = document.clone();
    for operation in operations {
        context.budget.check_time()?;
        if let Some(source) =
            member(operation, "from").and_then(steps).and_then(|from| find(&mut document, &from))
        {
            charge(source, context.budget)?;
        }
        if apply(&mut document, operation).is_none() {
            return Ok(None);
        }
    }
    Ok(Some(document))
}

/// Repeated copies could grow or deepen the document without limit. Reading the value again bounds both.
fn charge(value: &Term, budget: &mut Budget) -> Result<(), Failure> {
    let text = value.to_source();
    budget.charge(text.len())?;
    Term::parse(text.as_bytes(), budget).map(drop)
}

fn apply(document: &mut Term, operation: &Term) -> Option<()> {
    let path = steps(member(operation, "path")?)?;
    let (value, from) = (|| member(operation, "value").cloned(), || steps(member(operation, "from")?));
    let Term::String(name) = member(operation, "op")? else { return None };
    let added = match name.as_str() {
        "add" => value()?,
        "remove" => return remove(document, &path).map(drop),
        "replace" if path.is_empty() => value()?,
        "replace" => remove(document, &path).and(value())?,
        "move" => remove(document, &from()?)?,
        "copy" => find(document, &from()?)?.clone(),
        "test" => return (*find(document, &path)? == value()?).then_some(()),
        _ => return None,
    };
    let Some((last, parent)) = path.split_last() else {
        *document = added;
        return Some(());
    };
    match find(document, parent)? {
        Term::Array(items) if matches!(last, Term::String(end) if end == "-") => items.push(added),
        Term::Array(items) => items.insert(index(last).filter(|index| *index <= items.len())?, added),
        Term::Object(members) => match members.binary_search_by(|(key, _)| key.cmp(last)) {
            Ok(position) => members[position].1 = added,
            Err(position) => members.insert(position, (last.clone(), added)),
        },
        Term::Set(items) if *last == added => {
            if let Err(position) = items.binary_search(last) {
                items.insert(position, added);
            }
        }
        _ => return None,
    }
    Some(())
}

fn remove(document: &mut Term, path: &[Term]) -> Option<Term> {
    let (last, parent) = path.split_last()?;
    let parent = find(document, parent)?;
    let position = position(parent, last)?;
    match parent {
        Term::Array(items) | Term::Set(items) => Some(items.remove(position)),
        Term::Object(members) => Some(members.remove(position).1),
        _ => None,
    }
}

fn find<'a>(document: &'a mut Term, path: &[Term]) -> Option<&'a mut Term> {
    path.iter().try_fold(document, |parent, step| match (position(parent, step)?, parent) {
        (position, Term::Array(items) | Term::Set(items)) => items.get_mut(position),
        (position, Term::Object(members)) => Some(&mut members[position].1),
        _ => None,
    })
}

fn position(parent: &Term, step: &Term) -> Option<usize> {
    match parent {
        Term::Array(items) => index(step).filter(|index| *index < items.len()),
        Term::Set(items) => items.iter().position(|item| item == step),
        Term::Object(members) => members.binary_search_by(|(key, _)| key.cmp(step)).ok(),
        _ => None,
    }
}

fn index(step: &Term) -> Option<usize> {
    match step {
        Term::Number(number) => number.0.parse().ok(),
        Term::String(digits) => digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0')),
        _ => None,
    }
}

fn steps(path: &Term) -> Option<Vec<Term>> {
    let unescape = |token: &str| Term::String(token.replace("~1", "/").replace("~0", "~"));
    let steps = match path {
        Term::String(pointer) if pointer.is_empty() => Vec::new(),
        Term::String(pointer) => pointer.trim_start_matches('/').split('/').map(unescape).collect(),
        Term::Array(steps) => steps.clone(),
        _ => return None,
    };
    (steps.len() <= MAX_DEPTH).then_some(steps)
}

fn member<'a>(object: &'a Term, name: &str) -> Option<&'a Term> {
    let Term::Object(members) = object else { return None };
    members.iter().find(|(key, _)| matches!(key, Term::String(key) if key == name)).map(|(_, value)| value)
}
