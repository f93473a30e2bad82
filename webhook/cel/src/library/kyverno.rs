//! The functions that Kyverno adds and that need no network.

use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use kube_formats::{DOCKER_HUB, Image};

use super::lists::extreme;
use super::operators::OVERFLOW;
use super::{Call, Table, Timestamp};
use crate::error::Result;
use crate::value::{MapBuilder, Opaque};
use crate::{Query, Value, Wanted};

pub(super) const FUNCTIONS: Table = &[
    (
        "resource.Get(string, string, string, string) dyn | resource.List(string, string, string) dyn \
         | resource.Find(string, string, string, string, dyn) dyn",
        |call| {
            let wanted = match call.args {
                [_, _, _] => Wanted::All,
                [_, _, _, _, value] => Wanted::Having(call.str(3), value.to_json(None, call.spending)?),
                _ => Wanted::Named(call.str(3)),
            };
            let query =
                Query { api_version: call.str(0), resource: call.str(1), namespace: call.str(2), wanted };
            call.spending.work(1 << 16)?;
            call.spending.host.look_up(query)
        },
    ),
    ("image(string) Image", |call| {
        Ok(Opaque::Image(Image::parse(call.str(0)).ok_or("the string is not an image")?).into())
    }),
    ("isImage(string) bool", |call| Ok(Image::parse(call.str(0)).is_some().into())),
    (".registry(Image) string", |call| match image(call)?.registry.as_str() {
        DOCKER_HUB => Ok("index.docker.io".into()),
        other => call.text(other),
    }),
    (".repository(Image) string", |call| call.text(&image(call)?.repository)),
    (".tag(Image) string", |call| match image(call)? {
        Image { digest: Some(_), .. } => Ok("".into()),
        image => call.text(image.tag.as_deref().unwrap_or("latest")),
    }),
    (".digest(Image) string", |call| call.text(image(call)?.digest.as_deref().unwrap_or_default())),
    (".containsDigest(Image) bool", |call| Ok(image(call)?.digest.is_some().into())),
    (".identifier(Image) string", |call| {
        let image = image(call)?;
        call.text(image.digest.as_deref().or(image.tag.as_deref()).unwrap_or("latest"))
    }),
    ("parseServiceAccount(string) dyn", |call| {
        let account =
            call.str(0).strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        let (namespace, name) = account.unwrap_or_default();
        let mut map = MapBuilder::new(None);
        map.insert("Namespace".into(), call.text(namespace)?, call.spending)?;
        map.insert("Name".into(), call.text(name)?, call.spending)?;
        Ok(map.build())
    }),
    ("time.now() timestamp", |_| Ok(Value::Timestamp(Timestamp::now()))),
    (".reverse(string) string", |call| call.text(call.str(0).chars().rev().collect::<String>())),
    ("base64.encode(bytes) string", |call| match &call.args[0] {
        Value::Bytes(bytes) => call.text(STANDARD.encode(bytes)),
        _ => Err(call.wrong_type(0)),
    }),
    ("base64.decode(string) bytes", |call| {
        let decoded = STANDARD_NO_PAD.decode(call.str(0).trim_end_matches('='));
        call.bytes(&[&decoded.map_err(|_| "the string is not base64")?])
    }),
    ("math.least(dyn) dyn | math.least(dyn, dyn) dyn | math.least(dyn, dyn, dyn) dyn", |call| {
        extreme(numbers(call)?, Ordering::Less)
    }),
    ("math.greatest(dyn) dyn | math.greatest(dyn, dyn) dyn | math.greatest(dyn, dyn, dyn) dyn", |call| {
        extreme(numbers(call)?, Ordering::Greater)
    }),
    ("math.abs(int) int", |call| Ok(call.int(0).checked_abs().ok_or(OVERFLOW)?.into())),
    ("math.abs(double) double", |call| on_double(call, f64::abs)),
    ("math.ceil(double) double", |call| on_double(call, f64::ceil)),
    ("math.floor(double) double", |call| on_double(call, f64::floor)),
    ("math.round(double) double", |call| on_double(call, f64::round)),
    ("math.trunc(double) double", |call| on_double(call, f64::trunc)),
];

fn image<'c>(call: Call<'c, '_>) -> Result<&'c Image> {
    if let Some(Opaque::Image(image)) = call.opaque(0) { Ok(image) } else { Err(call.wrong_type(0)) }
}

fn numbers<'a>(call: Call<'_, 'a>) -> Result<Vec<Value<'a>>> {
    let numbers = if matches!(call.args, [Value::List(_)]) { call.items(0)? } else { call.args.to_vec() };
    if numbers.iter().all(|it| it.as_double().is_some()) {
        Ok(numbers)
    } else {
        Err("expected numbers".into())
    }
}

fn on_double<'a>(call: Call<'_, 'a>, function: fn(f64) -> f64) -> Result<Value<'a>> {
    Ok(Value::Double(function(call.args[0].as_double().unwrap_or_default())))
}
