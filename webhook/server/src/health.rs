use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use tokio::sync::SetOnce;

#[derive(Default)]
pub struct Health {
    started: AtomicBool,
    draining: SetOnce<()>,
}

impl Health {
    /// The replica then stays ready until shutdown. Even without the API server it still has its policies.
    pub fn set_started(&self) {
        self.started.store(true, Relaxed);
    }

    pub fn has_started(&self) -> bool {
        self.started.load(Relaxed)
    }

    pub fn set_draining(&self) {
        let _ = self.draining.set(());
    }

    pub fn is_draining(&self) -> bool {
        self.draining.initialized()
    }

    /// Returns once shutdown has begun.
    pub async fn draining(&self) {
        self.draining.wait().await;
    }

    pub fn routes(self: Arc<Self>) -> Router {
        let ready = async move || match (self.has_started(), self.is_draining()) {
            (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
            (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
            (true, false) => (StatusCode::OK, "ok\n"),
        };
        Router::new().route("/readyz", get(ready)).route("/healthz", get(async || "ok\n"))
    }
}
