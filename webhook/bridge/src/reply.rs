//! Turns the API server's answers into the old version. Lists and watches go one object at a time.

use std::sync::Arc;

use axum::body::{Body, BodyDataStream};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use wasmgate_core::json::{Piece, Splitter};

use crate::catalog::Resource;
use crate::convert::Converter;
use crate::media::{MAX_OBJECT_BYTES, parse_answer, read_answer};
use crate::status::Status;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Single,
    List,
    Watch,
}

struct Flow {
    converter: Arc<Converter>,
    resource: &'static Resource,
    shape: Shape,
    chunks: BodyDataStream,
    splitter: Splitter,
}

pub async fn downgrade_body(
    converter: &Arc<Converter>,
    resource: &'static Resource,
    shape: Shape,
    body: Body,
) -> Result<Body, Status> {
    let splitter = match shape {
        Shape::List => Splitter::for_list(),
        Shape::Watch => Splitter::for_watch(),
        Shape::Single => {
            let text = read_answer(body).await?;
            let downgraded =
                converter.work(move |it| Ok(downgrade(it, resource, parse_answer(text)?)?.to_string()));
            return Ok(downgraded.await?.into());
        }
    };
    let flow =
        Flow { converter: converter.clone(), resource, shape, chunks: body.into_data_stream(), splitter };
    Ok(Body::from_stream(stream::unfold(Some(flow), async |flow: Option<Flow>| {
        let mut flow = flow?;
        Some(match flow.next().await {
            Ok((text, is_last)) => (Ok(text), (!is_last).then_some(flow)),
            Err(status) => (flow.ending(status), None),
        })
    })))
}

impl Flow {
    /// Returns the next part of the answer, and whether it is the last.
    async fn next(&mut self) -> Result<(Bytes, bool), Status> {
        let mut pieces = Vec::new();
        let mut is_last = false;
        while pieces.is_empty() {
            match self.chunks.next().await {
                Some(chunk) => pieces = self.splitter.push(&chunk.map_err(Status::unreachable)?),
                None => {
                    let cut_short = || Status::unreachable("its answer was cut short");
                    let rest = self.splitter.finish().ok_or_else(cut_short)?;
                    (pieces, is_last) = (vec![Piece::Frame(rest)], true);
                }
            }
            if self.splitter.pending_bytes() > MAX_OBJECT_BYTES {
                return Err(Status::internal(format!("an object has over {MAX_OBJECT_BYTES} bytes")));
            }
        }
        let (resource, shape) = (self.resource, self.shape);
        let text = self.converter.work(move |converter| {
            let downgrade = |piece| downgrade_piece(converter, resource, shape, piece);
            pieces.into_iter().map(downgrade).collect::<Result<String, _>>()
        });
        Ok((text.await?.into(), is_last))
    }

    /// A watch can say what went wrong. A list must break off, or it would pass for complete.
    fn ending(&self, status: Status) -> Result<Bytes, String> {
        tracing::warn!("broke off a list or watch of {}: {}", self.resource.plural, status.message);
        match self.shape {
            Shape::Watch => Ok(format!("{}\n", json!({"type": "ERROR", "object": status.to_value()})).into()),
            _ => Err(status.message),
        }
    }
}

fn downgrade_piece(
    converter: &Converter,
    resource: &Resource,
    shape: Shape,
    piece: Piece,
) -> Result<String, Status> {
    let mut item = match piece {
        Piece::Item(text) => parse_answer(text)?,
        Piece::Frame(_) if shape == Shape::Watch => return Ok(String::new()),
        Piece::Frame(text) => {
            let [current, old] = [resource.current, resource.old].map(|version| format!("\"{version}\""));
            return Ok(String::from_utf8_lossy(&text).replacen(&current, &old, 1));
        }
    };
    // Only in a plain list do objects come without their type.
    if item.get("metadata").is_some() && item.get("kind").is_none() {
        item["kind"] = resource.kind.into();
        item["apiVersion"] = resource.current.into();
        item = converter.down(resource, item)?;
    } else {
        downgrade_member(converter, resource, &mut item)?;
    }
    Ok(format!("{item}{}", if shape == Shape::Watch { "\n" } else { "" }))
}

/// A Status, a Scale and bare metadata are the same in every version.
fn downgrade(converter: &Converter, resource: &Resource, mut answer: Value) -> Result<Value, Status> {
    if answer["kind"] == resource.kind {
        return converter.down(resource, answer);
    }
    for row in answer.get_mut("rows").and_then(Value::as_array_mut).into_iter().flatten() {
        downgrade_member(converter, resource, row)?;
    }
    Ok(answer)
}

/// Converts the object in a watch event or in a table's row.
fn downgrade_member(converter: &Converter, resource: &Resource, holder: &mut Value) -> Result<(), Status> {
    if let Some(object) = holder.get_mut("object") {
        *object = downgrade(converter, resource, object.take())?;
    }
    Ok(())
}
