//! Refusals, in the form that Kubernetes clients understand.

use std::fmt::Display;

use axum::body::Body;
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use http::{Method, Response, StatusCode};
use serde_json::{Value, json};
use wasmgate_core::kinds::group_and_version;
use wasmgate_core::{Finding, Phrasing};

use crate::catalog::Resource;

#[derive(Debug)]
pub struct Status {
    pub code: StatusCode,
    pub message: String,
    details: Option<Box<Value>>,
}

impl Status {
    pub fn new(code: StatusCode, message: impl Display) -> Self {
        Self { code, message: message.to_string(), details: None }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn unreachable(cause: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("the bridge lost the API server: {cause}"))
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "the server could not find the requested resource")
    }

    pub fn method_not_allowed(method: &Method) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, format!("{method} is not allowed at this path"))
    }

    /// An object that has no valid form in the current version.
    pub fn invalid(resource: &Resource, name: &str, denials: &[&Finding]) -> Self {
        let cause = |denial: &&Finding| {
            let (field, message) = (denial.path.to_string(), denial.text(Phrasing::WithoutPath));
            json!({"reason": "FieldValueInvalid", "field": field, "message": message})
        };
        let causes: Vec<_> = denials.iter().map(cause).collect();
        let texts: Vec<_> = denials.iter().map(|denial| denial.text(Phrasing::Request)).collect();
        let Resource { kind, old, current, .. } = resource;
        let message = format!("{kind} {name:?} cannot be converted to {current}: {}", texts.join("; "));
        let details =
            json!({"name": name, "group": group_and_version(old).0, "kind": kind, "causes": causes});
        Self { code: StatusCode::UNPROCESSABLE_ENTITY, message, details: Some(Box::new(details)) }
    }

    pub fn to_value(&self) -> Value {
        let reason = match self.code.as_u16() {
            400 => "BadRequest",
            401 => "Unauthorized",
            404 => "NotFound",
            405 => "MethodNotAllowed",
            406 => "NotAcceptable",
            413 => "RequestEntityTooLarge",
            415 => "UnsupportedMediaType",
            422 => "Invalid",
            503 => "ServiceUnavailable",
            _ => "InternalError",
        };
        json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
            "message": self.message, "reason": reason, "details": self.details, "code": self.code.as_u16(),
        })
    }

    pub fn into_response(self) -> Response<Body> {
        (self.code, json_response(self.to_value().to_string())).into_response()
    }
}

pub fn json_response(body: impl Into<Body>) -> Response<Body> {
    ([(CONTENT_TYPE, crate::media::JSON)], body.into()).into_response()
}
