//! Media types, and reading bodies.

use std::error::Error;

use axum::body::Body;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use http_body_util::LengthLimitError;
use serde_json::Value;
use wasmgate_core::json::Document;

use crate::catalog::Resource;
use crate::protobuf::decode_ingress;
use crate::status::Status;

pub const JSON: &str = "application/json";
pub const JSON_PATCH: &str = "application/json-patch+json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
pub const APPLY_PATCH: &str = "application/apply-patch+yaml";
pub const PATCHES: [&str; 4] = [JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, APPLY_PATCH];
const YAML: &str = "application/yaml";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

/// The API server's own limit.
pub const MAX_REQUEST_BYTES: usize = 3 << 20;
/// For one object from the API server, which may be much larger as JSON than it is in storage.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

/// The JSON forms among those that the client accepts, such as tables, in its order.
pub fn acceptable_json(headers: &HeaderMap) -> Result<String, Status> {
    let offered =
        headers.get_all(ACCEPT).iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let offered: Vec<_> = offered.map(str::trim).filter(|form| !form.is_empty()).collect();
    let as_json = |form: &&str| {
        let (media_type, parameters) = form.split_at(form.find(';').unwrap_or(form.len()));
        [JSON, "application/*", "*/*"].contains(&media_type.trim()).then(|| format!("{JSON}{parameters}"))
    };
    let forms: Vec<_> = offered.iter().filter_map(as_json).collect();
    match (offered.is_empty(), forms.is_empty()) {
        (true, _) => Ok(JSON.to_owned()),
        (_, true) => {
            Err(Status::new(StatusCode::NOT_ACCEPTABLE, format!("the bridge answers only in {JSON}")))
        }
        _ => Ok(forms.join(",")),
    }
}

pub fn content_type(headers: &HeaderMap) -> String {
    let stated = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or(JSON);
    stated.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn unsupported(media_type: &str, supported: &[&str]) -> Status {
    let supported = supported.join(", ");
    let message =
        format!("the bridge cannot read {media_type:?}; set the client's content type to one of {supported}");
    Status::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message)
}

pub async fn read_request(body: Body) -> Result<Bytes, Status> {
    axum::body::to_bytes(body, MAX_REQUEST_BYTES).await.map_err(|error| {
        if error.source().is_some_and(|cause| cause.is::<LengthLimitError>()) {
            Status::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {MAX_REQUEST_BYTES} bytes"))
        } else {
            Status::bad_request(format!("cannot read the body: {error}"))
        }
    })
}

pub async fn read_answer(body: Body) -> Result<Bytes, Status> {
    axum::body::to_bytes(body, MAX_OBJECT_BYTES).await.map_err(Status::unreachable)
}

pub fn parse_answer(text: impl Into<Bytes>) -> Result<Value, Status> {
    parse(text.into()).map_err(|cause| Status::internal(format!("the API server's answer: {cause}")))
}

pub fn parse_json(body: Bytes) -> Result<Value, Status> {
    parse(body).map_err(bad_body)
}

pub fn parse_object(resource: &Resource, media_type: &str, body: Bytes) -> Result<Value, Status> {
    match media_type {
        JSON => parse_json(body),
        YAML | APPLY_PATCH => parse(body.clone()).or_else(|_| parse_yaml(&body)).map_err(bad_body),
        PROTOBUF if resource.kind == "Ingress" => decode_ingress(&body).map_err(bad_body),
        other => Err(unsupported(other, &[JSON, YAML])),
    }
}

fn bad_body(cause: impl std::fmt::Display) -> Status {
    Status::bad_request(format!("the body: {cause}"))
}

fn parse(text: Bytes) -> Result<Value, String> {
    Ok(Document::parse(text).map_err(|error| error.to_string())?.root().to_value())
}

fn parse_yaml(body: &[u8]) -> Result<Value, String> {
    let text = str::from_utf8(body).map_err(|error| error.to_string())?;
    let documents = wasmgate_manifest::read_values(text).map_err(|error| error.to_string())?;
    let [document] = documents.try_into().map_err(|_| "it must hold one YAML document")?;
    Ok(document)
}
