//! An aggregated API server for removed API versions. It stores nothing: it converts each request with the
//! `legacy-apis` module, passes it to the current version as the caller, and converts the answer back.

mod catalog;
mod convert;
mod discovery;
mod exchange;
mod front_proxy;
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

use axum::Router;
use axum::body::Body;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use tokio::sync::watch;
use wasmgate_cluster::Relay;
use wasmgate_server::Peer;

pub use catalog::Family;
use catalog::Resource;
pub use convert::Converter;
use exchange::Exchange;
pub use front_proxy::FrontProxyError;
use identity::FrontProxy;
pub use protobuf::decode_ingress;
use route::Route;
use status::Status;
use survey::Offer;

/// How long a request waits for a bridge that is just starting.
const STARTING_TIME: Duration = Duration::from_secs(20);

pub struct Bridge {
    relay: Relay,
    converter: Arc<Converter>,
    enabled: Vec<&'static Resource>,
    /// Without one, every request is refused.
    front_proxy: watch::Sender<Option<FrontProxy>>,
    offer: watch::Sender<Option<Arc<Offer>>>,
}

impl Bridge {
    /// Ingresses are served whatever `families` holds.
    pub fn new(relay: Relay, converter: Converter, families: &[Family]) -> Self {
        Self {
            relay,
            converter: Arc::new(converter),
            enabled: catalog::resources(families),
            front_proxy: watch::Sender::new(None),
            offer: watch::Sender::new(None),
        }
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new().fallback(move |request: Request<Body>| async move {
            let (head, body) = request.into_parts();
            self.dispatch(head, body).await.unwrap_or_else(Status::into_response)
        })
    }

    async fn dispatch(&self, head: Parts, body: Body) -> Result<Response<Body>, Status> {
        // A request has a peer only if its certificate chains to the front proxy's CA.
        let peer = head.extensions.get::<Peer>().map(|peer| &*peer.common_name);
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
