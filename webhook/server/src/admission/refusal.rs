use axum::response::{IntoResponse, Response};
use http::StatusCode;
use wasmgate_core::ReviewError;

use super::MAX_BODY_BYTES;

/// Why a request got no verdict. The API server then goes by the webhook's failurePolicy.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Malformed(#[from] ReviewError),
    #[error("the request's body broke off")]
    Truncated,
    #[error("the request is larger than {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the caller's timeout has passed")]
    Expired,
    #[error("wasmgate is overloaded; try again")]
    Overloaded,
    #[error("wasmgate has not loaded every policy yet")]
    Starting,
    #[error("this replica is cut off from the API server, and does not have this webhook's policies")]
    Behind,
    #[error("a client certificate is required")]
    NoClientCertificate,
    #[error("wasmgate could not finish this request")]
    Internal,
}

impl Refusal {
    pub fn outcome(&self) -> &'static str {
        self.status_and_outcome().1
    }

    fn status_and_outcome(&self) -> (StatusCode, &'static str) {
        match self {
            Self::Malformed(_) | Self::Truncated => (StatusCode::BAD_REQUEST, "malformed"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::Expired => (StatusCode::REQUEST_TIMEOUT, "expired"),
            Self::Overloaded => (StatusCode::TOO_MANY_REQUESTS, "overloaded"),
            Self::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting"),
            Self::Behind => (StatusCode::SERVICE_UNAVAILABLE, "behind"),
            Self::NoClientCertificate => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "error"),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        tracing::debug!("refused a request: {self}");
        (self.status_and_outcome().0, format!("{self}\n")).into_response()
    }
}
