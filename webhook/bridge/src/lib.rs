//! An aggregated API server for removed API versions. It stores nothing: it converts each request with the
//! `legacy-apis` module, passes it to the current version as the caller, and converts the answer back.

mod catalog;
mod convert;
mod discovery;
mod exchange;
mod identity;
mod media;
mod newer_fields;
mod openapi;
mod patch;
mod protobuf;
mod reply;
mod route;
mod status;
mod survey;

use std::sync::Arc;
use std::time::Duration;

pub use axum::body::Body;
pub use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Method, StatusCode};
pub use http::{Request, Response};
use tokio::sync::watch;

pub use catalog::Family;
use catalog::Resource;
pub use convert::Converter;
use exchange::Exchange;
pub use identity::FrontProxy;
pub use protobuf::decode_ingress;
use route::Route;
use status::Status;
use survey::Offer;

/// How long a request waits for a bridge that is just starting.
const STARTING_TIME: Duration = Duration::from_secs(20);

/// The cluster's API server. Requests go out under the bridge's own credentials, and answers stream.
pub trait Upstream: Send + Sync {
    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Body>, String>>;
}

pub struct Bridge {
    upstream: Box<dyn Upstream>,
    converter: Arc<Converter>,
    enabled: Vec<&'static Resource>,
    front_proxy: watch::Sender<Option<FrontProxy>>,
    offer: watch::Sender<Option<Arc<Offer>>>,
}

impl Bridge {
    /// Ingresses are served whatever `families` holds.
    pub fn new(upstream: impl Upstream + 'static, converter: Converter, families: &[Family]) -> Self {
        Self {
            upstream: Box::new(upstream),
            converter: Arc::new(converter),
            enabled: catalog::resources(families),
            front_proxy: watch::Sender::new(None),
            offer: watch::Sender::new(None),
        }
    }

    /// With `None`, nobody is believed.
    pub fn trust(&self, front_proxy: Option<FrontProxy>) {
        self.front_proxy.send_replace(front_proxy);
    }

    /// `peer` is the common name of the client's certificate, if that chains to the front proxy's CA.
    pub async fn answer(&self, peer: Option<&str>, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        self.dispatch(peer, head, body).await.unwrap_or_else(Status::into_response)
    }

    async fn dispatch(&self, peer: Option<&str>, head: Parts, body: Body) -> Result<Response<Body>, Status> {
        let caller = identity::authenticate(self.front_proxy.borrow().as_ref(), peer, &head.headers)?;
        let route = Route::parse(head.uri.path())?;
        let offer = self.current_offer(&route).await?;
        match route {
            Route::Objects(target) => {
                let resource = target.find(&offer.resources)?;
                let exchange = Exchange::new(self, &offer, resource, target, &head, caller);
                Ok(exchange.run(body).await)
            }
            _ if head.method != Method::GET => Err(Status::method_not_allowed(&head.method)),
            Route::Document(path) => offer.document(path),
        }
    }

    async fn current_offer(&self, route: &Route<'_>) -> Result<Arc<Offer>, Status> {
        // The API server locks its own OpenAPI document, which the survey needs, while it asks for ours.
        let is_openapi = matches!(route, Route::Document(path) if path.starts_with("/openapi/"));
        if !is_openapi {
            let _ =
                tokio::time::timeout(STARTING_TIME, self.offer.subscribe().wait_for(Option::is_some)).await;
        }
        let offer = self.offer.borrow().clone();
        offer.ok_or_else(|| Status::new(StatusCode::SERVICE_UNAVAILABLE, "the bridge is starting"))
    }
}
