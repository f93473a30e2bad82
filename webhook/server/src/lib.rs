//! The TLS listener and its routes.

mod admission;
mod decision_log;
mod health;
mod listener;
mod metrics;
mod tls;

pub use admission::{Admission, MAX_BODY_BYTES};
pub use axum::Router;
pub use decision_log::DecisionLog;
pub use health::Health;
pub use http::Uri;
pub use listener::{Listener, Peer};
pub use metrics::Metrics;
pub use tls::{Tls, TlsError, crypto_provider};
