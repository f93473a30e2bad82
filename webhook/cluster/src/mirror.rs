//! Follows a set of objects through a watch, for as long as it is polled.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::Value;
use wasmgate_core::{Kind, ObjectName};

use crate::Error;

const RETRY_TIMES: std::ops::Range<Duration> = Duration::from_millis(250)..Duration::from_secs(8);

pub(crate) enum Update<T> {
    /// A complete listing, first and after every break in the watch.
    All(BTreeMap<ObjectName, T>),
    Put(ObjectName, T),
    Gone(ObjectName, T),
    /// What was last reported stays the best knowledge.
    Failed(Error),
}

impl<T> Update<T> {
    pub fn apply_to(self, objects: &mut BTreeMap<ObjectName, T>) {
        match self {
            Self::All(all) => *objects = all,
            Self::Put(name, kept) => drop(objects.insert(name, kept)),
            Self::Gone(name, _) => drop(objects.remove(&name)),
            Self::Failed(_) => {}
        }
    }
}

/// `keep` reduces each object as it arrives, so a large listing is never held whole.
pub(crate) async fn mirror<T>(
    api: Api<DynamicObject>,
    kind: &Kind,
    only_name: Option<&str>,
    keep: impl Fn(Value) -> T,
    mut report: impl FnMut(Update<T>),
) {
    let mut config = watcher::Config::default().page_size(200);
    config.field_selector = only_name.map(|name| format!("metadata.name={name}"));
    let read = |mut object: DynamicObject| {
        let metadata = &mut object.metadata;
        metadata.managed_fields = None;
        let name = ObjectName::new(
            metadata.namespace.as_deref().unwrap_or(""),
            metadata.name.as_deref().unwrap_or(""),
        );
        // Items of a listing come without these two.
        object.types =
            Some(kube::core::TypeMeta { api_version: kind.api_version.clone(), kind: kind.kind.clone() });
        (name, keep(serde_json::to_value(object).unwrap_or_default()))
    };
    let mut events = pin!(watcher(api, config));
    let mut listing = BTreeMap::new();
    let mut retry_time = RETRY_TIMES.start;
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listing.clear(),
            Ok(Event::InitApply(object)) => listing.extend([read(object)]),
            Ok(Event::InitDone) => report(Update::All(std::mem::take(&mut listing))),
            Ok(Event::Apply(object)) => {
                let (name, kept) = read(object);
                retry_time = RETRY_TIMES.start;
                report(Update::Put(name, kept));
            }
            Ok(Event::Delete(object)) => {
                let (name, kept) = read(object);
                report(Update::Gone(name, kept));
            }
            Err(error) => {
                let error = cause(error);
                // A watch that has merely aged is listed again at once.
                if !error.has_code(410) {
                    tracing::warn!("cannot watch {kind}: {error}");
                    report(Update::Failed(error));
                    tokio::time::sleep(retry_time).await;
                    retry_time = (retry_time * 2).min(RETRY_TIMES.end);
                }
            }
        }
    }
}

fn cause(error: watcher::Error) -> Error {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => Error::Refused { code: status.code, message: status.message },
        other => Error::Unreachable(other.to_string()),
    }
}
