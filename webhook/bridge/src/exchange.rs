//! One request about objects, on its way to the current version and back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::Bytes;
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use serde_json::Value;
use wasmgate_core::one_line;

use crate::catalog::Resource;
use crate::convert::{Converted, Converter};
use crate::identity::Caller;
use crate::media::{self, APPLY_PATCH, JSON, MERGE_PATCH};
use crate::patch::{Patch, difference};
use crate::reply::{Shape, downgrade_body};
use crate::route::Target;
use crate::status::Status;
use crate::survey::Offer;
use crate::{Bridge, newer_fields};

/// The user agent names the field manager, and the others tie the two entries of the audit log together.
const PASSED_ON: [&str; 3] = ["user-agent", "audit-id", "x-forwarded-for"];
/// How long a write keeps starting again while others change the object.
const RETRY_TIME: Duration = Duration::from_secs(30);
const MATCHES_NOTHING: &str = "wasmgate.dev/none,!wasmgate.dev/none";
const MAX_WARNINGS: usize = 20;

pub struct Exchange<'a> {
    bridge: &'a Bridge,
    offer: &'a Arc<Offer>,
    resource: &'static Resource,
    target: Target<'a>,
    head: &'a Parts,
    /// Every upstream request carries these, and no other header of the client's.
    headers: HeaderMap,
    warnings: Vec<String>,
}

impl<'a> Exchange<'a> {
    pub fn new(
        bridge: &'a Bridge,
        offer: &'a Arc<Offer>,
        resource: &'static Resource,
        target: Target<'a>,
        head: &'a Parts,
        caller: Caller,
    ) -> Self {
        let mut headers = caller.into_headers();
        for name in PASSED_ON {
            if let Some(value) = head.headers.get(name) {
                headers.insert(name, value.clone());
            }
        }
        Self { bridge, offer, resource, target, head, headers, warnings: Vec::new() }
    }

    pub async fn run(mut self, body: Body) -> Response<Body> {
        let mut response = self.relay(body).await.unwrap_or_else(Status::into_response);
        for text in [self.resource.removal_notice()].iter().chain(&self.warnings).take(MAX_WARNINGS) {
            let quoted = one_line(text, 250).replace('\\', "\\\\").replace('"', "\\\"");
            if let Ok(value) = HeaderValue::try_from(format!("299 - \"{quoted}\"")) {
                response.headers_mut().append(WARNING, value);
            }
        }
        response
    }

    async fn relay(&mut self, body: Body) -> Result<Response<Body>, Status> {
        let accept = media::acceptable_json(&self.head.headers)?;
        self.headers.insert(ACCEPT, accept.try_into().map_err(Status::bad_request)?);
        let (media_type, body) = (media::content_type(&self.head.headers), media::read_request(body).await?);
        let (method, is_named) = (&self.head.method, self.target.name.is_some());
        let answer = match method.as_str() {
            "GET" | "DELETE" => self.send(method, &media_type, body.into()).await?,
            "PUT" | "PATCH" if self.target.subresource == Some("scale") => {
                self.send(method, &media_type, body.into()).await?
            }
            "POST" if !is_named => self.write(media_type, body).await?,
            "PUT" if is_named => self.update(media_type, body).await?,
            "PATCH" if is_named && media_type == APPLY_PATCH => self.write(media_type, body).await?,
            "PATCH" if is_named => self.patch(media_type, body).await?,
            _ => return Err(Status::method_not_allowed(method)),
        };
        let (answer, mut body) = answer.into_parts();
        if answer.status.is_success() {
            body = downgrade_body(&self.bridge.converter, self.resource, self.shape(), body).await?;
        }
        let mut response = Response::new(body);
        *response.status_mut() = answer.status;
        for name in [CONTENT_TYPE, CACHE_CONTROL, RETRY_AFTER, WARNING] {
            for value in answer.headers.get_all(&name) {
                response.headers_mut().append(&name, value.clone());
            }
        }
        Ok(response)
    }

    /// Sends a body that does not depend on the stored object: a creation, or a server-side apply.
    async fn write(&mut self, media_type: String, body: Bytes) -> Result<Response<Body>, Status> {
        let sent_as = if self.head.method == Method::PATCH { APPLY_PATCH } else { JSON };
        let object = self.upgrade(media_type, body).await?;
        self.send(&self.head.method, sent_as, object.to_string().into()).await
    }

    async fn update(&mut self, media_type: String, body: Bytes) -> Result<Response<Body>, Status> {
        let fields = newer_fields::of(self.resource);
        if fields.is_empty() {
            return self.write(media_type, body).await;
        }
        let object = self.upgrade(media_type, body).await?;
        self.rewrite(JSON, move |_, stored| {
            let mut object = object.clone();
            fields.iter().for_each(|field| newer_fields::keep(field, stored, &mut object));
            Ok(Converted { object, warnings: Vec::new() })
        })
        .await
    }

    /// Sends the patch's effect as a merge patch, so that the caller needs no right to update.
    async fn patch(&mut self, media_type: String, body: Bytes) -> Result<Response<Body>, Status> {
        let patch = self.bridge.converter.work(move |_| Patch::parse(&media_type, body)).await?;
        let (resource, offer) = (self.resource, self.offer.clone());
        self.rewrite(MERGE_PATCH, move |converter, stored| {
            let mut object = converter.down(resource, stored.clone())?;
            patch.apply(&mut object, offer.definitions.schema_of(resource))?;
            let patched = converter.up(resource, object)?;
            Ok(Converted { object: difference(stored, &patched.object), ..patched })
        })
        .await
    }

    async fn upgrade(&mut self, media_type: String, body: Bytes) -> Result<Value, Status> {
        let resource = self.resource;
        let up = move |it: &Converter| it.up(resource, media::parse_object(resource, &media_type, body)?);
        let Converted { object, warnings } = self.bridge.converter.work(up).await?;
        self.warnings = warnings;
        Ok(object)
    }

    /// Sends a body that is made from the stored object, on condition that this has not changed meanwhile.
    async fn rewrite(
        &mut self,
        media_type: &str,
        make_body: impl Fn(&Converter, &Value) -> Result<Converted, Status> + Send + Sync + 'static,
    ) -> Result<Response<Body>, Status> {
        let (make_body, deadline) = (Arc::new(make_body), Instant::now() + RETRY_TIME);
        let mut last_tried = Value::Null;
        loop {
            let read = self.read_stored().await?;
            if !read.status().is_success() {
                return Ok(read);
            }
            let (text, make_body) = (media::read_answer(read.into_body()).await?, make_body.clone());
            let made = self.bridge.converter.work(move |converter| {
                let stored = media::parse_answer(text)?;
                Ok((make_body(converter, &stored)?, stored["metadata"]["resourceVersion"].clone()))
            });
            let (Converted { mut object, warnings }, stored_version) = made.await?;
            let version = &mut object["metadata"]["resourceVersion"];
            if version.is_null() || *version == "" {
                *version = stored_version;
            }
            // If the version has not changed, the client set it or the conflict has another cause.
            let is_last = *version == last_tried || Instant::now() > deadline;
            last_tried = version.clone();
            let answer = self.send(&self.head.method, media_type, object.to_string().into()).await?;
            if answer.status() != StatusCode::CONFLICT || is_last {
                self.warnings.extend(warnings);
                return Ok(answer);
            }
        }
    }

    async fn read_stored(&self) -> Result<Response<Body>, Status> {
        let mut headers = self.headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static(JSON));
        let answer = self.call(&Method::GET, "", headers.clone(), JSON, Vec::new()).await?;
        if answer.status() == StatusCode::FORBIDDEN && self.head.method == Method::PATCH {
            // Whoever may patch an object sees it in the answer, without the right to get it.
            return self.call(&Method::PATCH, "dryRun=All", headers, MERGE_PATCH, "{}".into()).await;
        }
        Ok(answer)
    }

    async fn send(&self, method: &Method, media_type: &str, body: Vec<u8>) -> Result<Response<Body>, Status> {
        self.call(method, &self.query(), self.headers.clone(), media_type, body).await
    }

    async fn call(
        &self,
        method: &Method,
        query: &str,
        headers: HeaderMap,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Status> {
        let uri = format!("{}?{query}", self.target.upstream_path(self.resource));
        let request = Request::builder().method(method).uri(uri).header(CONTENT_TYPE, media_type).body(body);
        let mut request = request.map_err(Status::bad_request)?;
        request.headers_mut().extend(headers);
        Ok(self.bridge.relay.send(request).await.map_err(Status::unreachable)?.map(Body::new))
    }

    fn query(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        if self.is_from_garbage_collector() {
            query.append_pair("labelSelector", MATCHES_NOTHING);
        }
        query.extend_pairs(self.parameters()).finish()
    }

    /// The collector knows an object by the group in which it first saw it. It must not be this one, or the
    /// object could not be collected once the bridge is gone. Quota counts through the same informers.
    fn is_from_garbage_collector(&self) -> bool {
        let agent = self.head.headers.get(USER_AGENT).map(HeaderValue::as_bytes);
        let is_informer =
            |agent: &[u8]| agent.starts_with(b"kube-controller-manager/") && agent.ends_with(b"-informers");
        self.head.method == Method::GET && agent.is_some_and(is_informer)
    }

    fn parameters(&self) -> form_urlencoded::Parse<'a> {
        form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes())
    }

    fn shape(&self) -> Shape {
        let watch = self.parameters().find(|(key, _)| key == "watch");
        let asks_to_watch =
            watch.is_some_and(|(_, value)| value != "0" && !value.eq_ignore_ascii_case("false"));
        match (self.head.method.as_str(), self.target.name) {
            _ if self.target.is_watch => Shape::Watch,
            ("GET", None) if asks_to_watch => Shape::Watch,
            ("GET" | "DELETE", None) => Shape::List,
            _ => Shape::Single,
        }
    }
}
