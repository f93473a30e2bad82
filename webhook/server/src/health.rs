use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::routing::get;
use http::StatusCode;

#[derive(Default)]
pub struct Health {
    started: AtomicBool,
    draining: AtomicBool,
}

impl Health {
    /// Nothing but shutdown takes this back: a replica that has lost the API server still has its policies.
    pub fn set_started(&self) {
        self.started.store(true, Relaxed);
    }

    pub fn set_draining(&self) {
        self.draining.store(true, Relaxed);
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    pub fn routes(self: Arc<Self>) -> Router {
        let ready = async move || match (self.started.load(Relaxed), self.is_draining()) {
            (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
            (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
            (true, false) => (StatusCode::OK, "ok\n"),
        };
        Router::new().route("/readyz", get(ready)).route("/healthz", get(async || "ok\n"))
    }
}
