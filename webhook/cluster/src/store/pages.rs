//! A listing, of which one page is in memory at a time. The pages are sized by their bytes, since
//! an object may have a hundred of them or a million.

use std::ops::Range;
use std::time::Duration;

use futures_util::{AsyncBufRead, AsyncBufReadExt};
use serde::Deserialize;
use serde_json::Value;
use wasmgate_core::json::Document;

use super::split::{Page, split};
use super::{Collection, Store, escape, patiently};
use crate::Error;

const FIRST_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;
const USUAL_PAGE_BYTES: usize = 1 << 20;
/// A longer page is dropped, and asked for again with fewer objects.
const MAX_PAGE_BYTES: usize = 4 << 20;
/// For a page of one, which is the whole list from a server that does not page.
const MAX_LIST_BYTES: usize = 64 << 20;
/// A little over the time after which the API server gives up by itself.
const PAGE_TIME: Duration = Duration::from_secs(65);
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
    store: &'a Store,
    collection: &'a Collection,
    query: Query<'a>,
    limit: usize,
    /// Where the next page starts: empty at first, and nothing at the end.
    token: Option<String>,
    body: Vec<u8>,
    items: std::vec::IntoIter<Range<usize>>,
}

enum Answer {
    Body(Vec<u8>),
    TooLong,
    /// The listing's snapshot is gone. This token goes on from the same object, in today's state.
    Expired(String),
}

impl Store {
    pub fn list<'a>(&'a self, collection: &'a Collection, query: Query<'a>) -> Pages<'a> {
        let (token, body, items) = (Some(String::new()), Vec::new(), Vec::new().into_iter());
        Pages { store: self, collection, query, limit: FIRST_LIMIT, token, body, items }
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
            if let Err(error) = self.turn(token).await {
                return Some(Err(error));
            }
        }
    }

    async fn turn(&mut self, mut token: String) -> Result<(), Error> {
        self.body = Vec::new();
        let mut is_renewed = false;
        let body = loop {
            match patiently(|| self.fetch(&token)).await? {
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
        let accepted = if self.query.metadata_only { METADATA_ONLY } else { "application/json" };
        let request = http::Request::get(self.url(token)).header("accept", accepted).body(Vec::new());
        let request = request.map_err(|error| Error::Unusable(error.to_string()))?;
        let most = if self.limit > 1 { MAX_PAGE_BYTES } else { MAX_LIST_BYTES };
        let exchange = async {
            let stream = match self.store.cluster.client.request_stream(request).await {
                Ok(stream) => stream,
                Err(error) => return fresh_token(&error).map(Answer::Expired).ok_or_else(|| error.into()),
            };
            read_up_to(most, stream).await.map_err(|error| Error::Unreachable(error.to_string()))
        };
        let answer = tokio::time::timeout(PAGE_TIME, exchange).await;
        answer.map_err(|_| Error::Unreachable(format!("no answer in {} s", PAGE_TIME.as_secs())))?
    }

    fn url(&self, token: &str) -> String {
        let mut url = format!("{}?limit={}", self.collection.path(self.query.namespace), self.limit);
        let name = self.query.name.map(|name| format!("metadata.name={name}"));
        for (key, value) in [
            ("continue", Some(token).filter(|token| !token.is_empty())),
            ("labelSelector", self.query.label_selector),
            ("fieldSelector", name.as_deref()),
        ] {
            url.extend(value.map(|value| format!("&{key}={}", escape(value))));
        }
        url
    }

    fn read(&self, item: &[u8]) -> Result<Value, Error> {
        let unreadable =
            |cause: &dyn std::fmt::Display| Error::Unusable(format!("{}: {cause}", name_in(item)));
        let document = Document::parse(item.to_vec()).map_err(|error| unreadable(&error))?;
        let mut object = document.root().to_value();
        if !object["metadata"].is_object() {
            return Err(unreadable(&"it has no metadata"));
        }
        // Items come without these two, or with those of a partial object.
        object["apiVersion"] = self.collection.kind.api_version.as_str().into();
        object["kind"] = self.collection.kind.kind.as_str().into();
        Ok(object)
    }
}

async fn read_up_to(most: usize, stream: impl AsyncBufRead) -> std::io::Result<Answer> {
    // Room that is never written costs nothing, while growing would leave copies behind.
    let (mut stream, mut body) = (std::pin::pin!(stream), Vec::with_capacity(MAX_PAGE_BYTES));
    loop {
        let chunk = stream.fill_buf().await?;
        let length = chunk.len();
        match length {
            0 => return Ok(Answer::Body(body)),
            _ if body.len() + length > most => return Ok(Answer::TooLong),
            _ => body.extend_from_slice(chunk),
        }
        stream.consume_unpin(length);
    }
}

fn fresh_token(error: &kube::Error) -> Option<String> {
    let kube::Error::Api(status) = error else { return None };
    status.metadata.as_ref()?.continue_.clone().filter(|token| status.code == 410 && !token.is_empty())
}

/// Of an object that is nested too deep to read whole.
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
