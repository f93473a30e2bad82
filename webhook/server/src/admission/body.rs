//! Reads a request within the limits on its size and on the memory of all requests together.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::time::{timeout, timeout_at};
use wasmgate_core::json::Document;

use super::Refusal;

/// An UPDATE carries two objects, of up to 3 MiB each.
pub const MAX_BODY_BYTES: usize = 7 << 20;
const MAX_HELD_BYTES: usize = 96 << 20;
/// Every request is charged this much, which also limits the number of small requests.
const BASE_BYTES: usize = 32 << 10;
const DISCARDING_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Memory(AtomicUsize);

/// The memory charged to one request. It is released on drop.
pub struct Held<'a> {
    memory: &'a Memory,
    bytes: usize,
}

impl Memory {
    pub fn hold(&self) -> Held<'_> {
        Held { memory: self, bytes: 0 }
    }
}

impl Held<'_> {
    fn has_room_for(&self, bytes: usize) -> bool {
        self.memory.0.load(Relaxed) + bytes <= MAX_HELD_BYTES
    }

    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.bytes += bytes;
        if self.memory.0.fetch_add(bytes, Relaxed) + bytes > MAX_HELD_BYTES {
            Err(Refusal::Overloaded)
        } else {
            Ok(())
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.memory.0.fetch_sub(self.bytes, Relaxed);
    }
}

pub async fn read(mut body: Body, held: &mut Held<'_>, deadline: Instant) -> Result<Bytes, Refusal> {
    let result = timeout_at(deadline.into(), collect(&mut body, held)).await.unwrap_or(Err(Refusal::Expired));
    if let Err(Refusal::TooLarge | Refusal::Overloaded) = result {
        // Closing with the body unread would reset the connection before the client saw the answer.
        tokio::spawn(timeout(DISCARDING_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
    result
}

/// Memory is counted as it arrives, so a client cannot hold any by announcing a length.
async fn collect(body: &mut Body, held: &mut Held<'_>) -> Result<Bytes, Refusal> {
    held.grow(BASE_BYTES)?;
    let announced = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    if announced.is_some_and(|length| length > MAX_BODY_BYTES) {
        return Err(Refusal::TooLarge);
    }
    // Refusing it now spares keeping and indexing it.
    if announced.is_some_and(|length| !held.has_room_for(length + Document::expected_index_bytes(length))) {
        return Err(Refusal::Overloaded);
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| Refusal::Truncated)?.into_data() else { continue };
        if whole.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(Refusal::TooLarge);
        }
        held.grow(chunk.len())?;
        if whole.is_empty() && announced == Some(chunk.len()) {
            return Ok(chunk);
        }
        whole.reserve(announced.unwrap_or_default().saturating_sub(whole.len()));
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;

    #[tokio::test]
    async fn a_body_whose_index_would_not_fit_is_refused_unkept() {
        let memory = Memory(AtomicUsize::new(MAX_HELD_BYTES - BASE_BYTES - 1500));
        let mut held = memory.hold();
        let result = read(Body::from(vec![b' '; 1000]), &mut held, Instant::now() + DISCARDING_TIME).await;
        assert!(matches!(result, Err(Refusal::Overloaded)));
        assert_eq!(held.bytes, BASE_BYTES);
    }

    #[tokio::test]
    async fn a_request_that_finds_the_memory_full_is_read_to_its_end() {
        let memory = Memory(AtomicUsize::new(MAX_HELD_BYTES));
        let (sender, is_read) = tokio::sync::oneshot::channel();
        let body =
            Body::from_stream(stream::once(async { sender.send(()).map(|()| "{}").map_err(|()| "unheard") }));
        let result = read(body, &mut memory.hold(), Instant::now() + DISCARDING_TIME).await;
        assert!(matches!(result, Err(Refusal::Overloaded)));
        assert_eq!(is_read.await, Ok(()));
    }
}
