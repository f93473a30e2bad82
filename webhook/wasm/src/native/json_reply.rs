//! A whole answer in one JSON document, for guests without an SDK.

use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::Value;
use wasmgate_core::json::{MAX_DEPTH, Node, restore_numbers};
use wasmgate_core::{Action, Edit, Path, Reply, Report, Review, Step};
use wasmtime::{Result, bail, format_err};

use crate::guest::{Budget, excerpt};

/// Unknown keys are refused: a misspelt denial must not admit.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonReply {
    denials: Option<Vec<JsonReport>>,
    warnings: Option<Vec<JsonReport>>,
    object: Option<Value>,
    patch: Option<Vec<PatchOperation>>,
    reason: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonReport {
    #[serde(default)]
    path: String,
    message: String,
}

pub fn add_to(reply: &mut Reply, json: Value, review: Option<&Review>, budget: &mut Budget) -> Result<()> {
    if !json.is_object() {
        bail!("its reply is not a JSON object");
    }
    let json: JsonReply =
        wasmgate_core::from_value(&json).map_err(|cause| format_err!("its reply is malformed: {cause}"))?;
    if let Some(error) = json.error.filter(|error| !error.is_empty()) {
        bail!("{}", excerpt(error.as_bytes()));
    }
    let subject = review.and_then(Review::subject);
    for (reports, added) in [(&mut reply.denials, json.denials), (&mut reply.warnings, json.warnings)] {
        let added = added.into_iter().flatten().take(Reply::MAX_REPORTS.saturating_sub(reports.len()));
        reports.extend(
            added.map(|report| Report::new(path(&report.path, subject), excerpt(report.message.as_bytes()))),
        );
    }
    if let Some(reason) = json.reason.filter(|_| reply.explanations.len() < Reply::MAX_REPORTS) {
        reply.explanations.push(Report::new(Path::default(), excerpt(reason.as_bytes())));
    }
    let original = || {
        review
            .and_then(Review::object)
            .map(Node::to_value)
            .ok_or_else(|| format_err!("there is no object to edit"))
    };
    let object = match (json.object, json.patch.filter(|patch| !patch.is_empty())) {
        (None, None) => return Ok(()),
        (Some(_), Some(_)) => bail!("its reply has both `object` and `patch`"),
        (Some(mut object), None) => {
            restore_numbers(&original()?, &mut object);
            object
        }
        (None, Some(patch)) => patched(original()?, &patch, budget)?,
    };
    reply.edits.push(Edit { path: Path::default(), action: Action::Set(object) });
    Ok(())
}

fn patched(mut object: Value, patch: &[PatchOperation], budget: &mut Budget) -> Result<Value> {
    for (index, operation) in patch.iter().enumerate() {
        budget.check_time()?;
        // Repeated, these two could double the object or deepen it without bound.
        let source = match operation {
            PatchOperation::Copy(copy) => Some(&copy.from),
            PatchOperation::Move(moved) => Some(&moved.from),
            _ => None,
        };
        if let Some(value) = source.and_then(|from| object.pointer(from.as_str())) {
            budget.parse("a value that its patch moves", value.to_string().as_bytes())?;
        }
        if operation.path().count() > MAX_DEPTH {
            bail!("patch[{index}] is nested more than {MAX_DEPTH} deep");
        }
        json_patch::patch_unsafe(&mut object, std::slice::from_ref(operation))
            .map_err(|error| format_err!("patch[{index}] at {}: {}", error.path, error.kind))?;
    }
    Ok(object)
}

/// A JSON pointer as a path. Only the object can tell a list position from a key made of digits.
fn path(pointer: &str, mut node: Option<Node<'_>>) -> Path {
    let step = |token: &str| {
        let step = match token.parse() {
            Ok(index) if node.is_some_and(|node| !node.is_object()) => Step::Index(index),
            _ => Step::Key(token.replace("~1", "/").replace("~0", "~")),
        };
        node = node.and_then(|node| node.find(std::slice::from_ref(&step)));
        step
    };
    Path(pointer.split('/').skip(1).take(MAX_DEPTH).map(step).collect())
}
