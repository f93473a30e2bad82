//! The three kinds of patch that are written against the old shape of an object.

mod strategic;

use bytes::Bytes;
use http::StatusCode;
use json_patch::PatchOperation;
use serde_json::{Map, Value};
use wasmgate_core::json::{Document, MAX_DEPTH};

use crate::media::{self, JSON_PATCH, MAX_REQUEST_BYTES, MERGE_PATCH, PATCHES, STRATEGIC_PATCH};
use crate::openapi::Schema;
use crate::status::Status;

/// The API server has the same limit.
const MAX_OPERATIONS: usize = 10_000;

pub enum Patch {
    Json(Vec<PatchOperation>),
    Merge(Value),
    Strategic(Value),
}

impl Patch {
    pub fn parse(media_type: &str, body: Bytes) -> Result<Self, Status> {
        match media_type {
            JSON_PATCH => serde_json::from_slice(&body)
                .map(Self::Json)
                .map_err(|error| Status::bad_request(format!("the body is not a JSON patch: {error}"))),
            MERGE_PATCH => parse_map(body).map(Self::Merge),
            STRATEGIC_PATCH => parse_map(body).map(Self::Strategic),
            other => Err(media::unsupported(other, &PATCHES)),
        }
    }

    pub fn apply(&self, object: &mut Value, schema: Schema<'_>) -> Result<(), Status> {
        match self {
            Self::Json(operations) => return apply_operations(object, operations),
            Self::Merge(patch) => json_patch::merge(object, patch),
            Self::Strategic(patch) => strategic::merge(object, patch, schema).map_err(Status::bad_request)?,
        }
        Ok(())
    }
}

/// The merge patch that turns `old` into `new`.
pub fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let changed =
        changed.map(|(key, value)| (key.clone(), difference(old.get(key).unwrap_or(&Value::Null), value)));
    removed.chain(changed).collect::<Map<_, _>>().into()
}

fn parse_map(body: Bytes) -> Result<Value, Status> {
    Some(media::parse_json(body)?)
        .filter(Value::is_object)
        .ok_or_else(|| Status::bad_request("the patch must be a map"))
}

/// Copies and moves are measured, since a few of them can make an object of any size or depth.
fn apply_operations(object: &mut Value, operations: &[PatchOperation]) -> Result<(), Status> {
    let too_large =
        |what: String| Status::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a JSON patch may {what}"));
    if operations.len() > MAX_OPERATIONS {
        return Err(too_large(format!("have {MAX_OPERATIONS} operations")));
    }
    let too_deep = || too_large(format!("nest {MAX_DEPTH} deep"));
    let mut carried = 0;
    for (index, operation) in operations.iter().enumerate() {
        let source = match operation {
            _ if operation.path().count() > MAX_DEPTH => return Err(too_deep()),
            PatchOperation::Copy(copy) => object.pointer(copy.from.as_str()),
            PatchOperation::Move(moved) => object.pointer(moved.from.as_str()),
            _ => None,
        };
        if let Some(source) = source {
            carried += Document::from_value(source).map_err(|_| too_deep())?.root().raw().len();
            if carried > MAX_REQUEST_BYTES {
                return Err(too_large(format!("copy or move {MAX_REQUEST_BYTES} bytes")));
            }
        }
        json_patch::patch_unsafe(object, std::slice::from_ref(operation)).map_err(|error| {
            let message = format!("operation {index} of the JSON patch, at {}: {}", error.path, error.kind);
            Status::new(StatusCode::UNPROCESSABLE_ENTITY, message)
        })?;
    }
    Ok(())
}
