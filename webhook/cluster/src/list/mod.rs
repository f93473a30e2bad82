//! Lists a resource with one page in memory at a time. Pages are sized by their bytes, because an object may
//! have a hundred bytes or a million.

mod split;

use std::ops::Range;
use std::time::Duration;

use futures_util::{AsyncBufRead, AsyncReadExt};
use http::header::{ACCEPT, HeaderValue};
use kube::api::{ApiResource, ListParams};
use serde::Deserialize;
use serde_json::Value;
use wasmgate_core::json::Document;

use self::split::{Page, split};
use crate::client::retry_while_busy;
use crate::objects::requests;
use crate::{Cluster, Error};

const FIRST_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;
const USUAL_PAGE_BYTES: usize = 1 << 20;
/// A longer page is dropped, and asked for again with fewer objects.
const MAX_PAGE_BYTES: usize = 4 << 20;
/// The bound when one object was asked for. A server that does not page then sends the whole list.
const MAX_LIST_BYTES: usize = 64 << 20;
/// A little over the time after which the API server gives up by itself.
const PAGE_TIME: Duration = Duration::from_secs(65);
/// Unlike kube's `list_metadata`, this also accepts whole objects, which some aggregated APIs send.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub label_selector: Option<&'a str>,
    pub metadata_only: bool,
}

pub struct Pages<'a> {
    cluster: &'a Cluster,
    resource: &'a ApiResource,
    query: Query<'a>,
    limit: usize,
    /// Where the next page starts: empty at first, and `None` after the last page.
    token: Option<String>,
    body: Vec<u8>,
    items: std::vec::IntoIter<Range<usize>>,
}

enum Answer {
    Body(Vec<u8>),
    TooLong,
    /// The listing's snapshot is gone. This token continues from the same object, in the current state.
    Expired(String),
}

impl Cluster {
    pub fn list<'a>(&'a self, resource: &'a ApiResource, query: Query<'a>) -> Pages<'a> {
        let (token, body, items) = (Some(String::new()), Vec::new(), Vec::new().into_iter());
        Pages { cluster: self, resource, query, limit: FIRST_LIMIT, token, body, items }
    }

    /// Passes each object to `take`, and stops at the first error.
    pub async fn each(
        &self,
        resource: &ApiResource,
        query: Query<'_>,
        mut take: impl FnMut(Value),
    ) -> Result<(), Error> {
        let mut pages = self.list(resource, query);
        while let Some(object) = pages.next().await {
            take(object?);
        }
        Ok(())
    }
}

impl Pages<'_> {
    /// The listing goes on after an object that cannot be read, and ends after a page that cannot.
    pub async fn next(&mut self) -> Option<Result<Value, Error>> {
        loop {
            if let Some(range) = self.items.next() {
                return Some(self.read(&self.body[range]));
            }
            let token = self.token.take()?;
            if let Err(error) = self.next_page(token).await {
                return Some(Err(error));
            }
        }
    }

    async fn next_page(&mut self, mut token: String) -> Result<(), Error> {
        self.body = Vec::new();
        let mut is_renewed = false;
        let body = loop {
            match retry_while_busy(|| self.fetch(&token)).await? {
                Answer::Body(body) => break body,
                Answer::TooLong if self.limit > 1 => self.limit = (self.limit / 10).max(1),
                Answer::TooLong => {
                    return Err(Error::Unusable(format!("a page is over {} MiB", MAX_LIST_BYTES >> 20)));
                }
                Answer::Expired(fresh) if !is_renewed => (token, is_renewed) = (fresh, true),
                Answer::Expired(_) => return Err(Error::Unusable("the listing keeps expiring".to_owned())),
            }
        };
        let Page { items, next } = split(&body).ok_or(Error::Unusable("it is not a list".to_owned()))?;
        if next.as_ref() == Some(&token) {
            return Err(Error::Unusable("the listing does not advance".to_owned()));
        }
        let fitting = self.limit * USUAL_PAGE_BYTES / body.len();
        self.limit = fitting.clamp(1, MAX_LIMIT.min(self.limit * 4));
        (self.token, self.body, self.items) = (next, body, items.into_iter());
        Ok(())
    }

    async fn fetch(&self, token: &str) -> Result<Answer, Error> {
        let request = self.request(token)?;
        let most = if self.limit > 1 { MAX_PAGE_BYTES } else { MAX_LIST_BYTES };
        let exchange = async {
            let stream = match self.cluster.client.request_stream(request).await {
                Ok(stream) => stream,
                Err(error) => return fresh_token(&error).map(Answer::Expired).ok_or_else(|| error.into()),
            };
            read_up_to(most, stream).await.map_err(|error| Error::Unreachable(error.to_string()))
        };
        let answer = tokio::time::timeout(PAGE_TIME, exchange).await;
        answer.map_err(|_| Error::Unreachable(format!("no answer in {} s", PAGE_TIME.as_secs())))?
    }

    fn request(&self, token: &str) -> Result<http::Request<Vec<u8>>, Error> {
        let params = ListParams {
            label_selector: self.query.label_selector.map(str::to_owned),
            field_selector: self.query.name.map(|name| format!("metadata.name={name}")),
            ..ListParams::default().limit(self.limit as u32).continue_token(token)
        };
        let mut request = requests(self.resource, self.query.namespace.unwrap_or_default()).list(&params)?;
        let accepted = if self.query.metadata_only { METADATA_ONLY } else { "application/json" };
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accepted));
        Ok(request)
    }

    fn read(&self, item: &[u8]) -> Result<Value, Error> {
        let unreadable =
            |cause: &dyn std::fmt::Display| Error::Unusable(format!("{}: {cause}", name_in(item)));
        let document = Document::parse(item.to_vec()).map_err(|error| unreadable(&error))?;
        let mut object = document.root().to_value();
        if !object["metadata"].is_object() {
            return Err(unreadable(&"it has no metadata"));
        }
        // A list's items have no type, or the type PartialObjectMetadata.
        object["apiVersion"] = self.resource.api_version.as_str().into();
        object["kind"] = self.resource.kind.as_str().into();
        Ok(object)
    }
}

async fn read_up_to(most: usize, stream: impl AsyncBufRead) -> std::io::Result<Answer> {
    // Capacity that is never written uses no memory, whereas a growing buffer would leave copies behind.
    let mut body = Vec::with_capacity(MAX_PAGE_BYTES);
    futures_util::io::copy_buf(stream.take(most as u64 + 1), &mut body).await?;
    Ok(if body.len() > most { Answer::TooLong } else { Answer::Body(body) })
}

fn fresh_token(error: &kube::Error) -> Option<String> {
    let kube::Error::Api(status) = error else { return None };
    status.metadata.as_ref()?.continue_.clone().filter(|token| status.code == 410 && !token.is_empty())
}

/// Finds the name even in an object that is nested too deeply to parse in full.
fn name_in(item: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        namespace: Option<String>,
        name: String,
    }
    match serde_json::from_slice(item).map(|object: Object| object.metadata) {
        Ok(Metadata { namespace: Some(namespace), name }) => format!("{namespace}/{name}"),
        Ok(Metadata { name, .. }) => name,
        Err(_) => "an object".to_owned(),
    }
}
