//! Follows a set of objects through a list and a watch, for as long as it is polled.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::ExponentialBuilder;
use futures_util::StreamExt;
use kube::Api;
use kube::api::{DynamicObject, TypeMeta};
use kube::runtime::utils::ResetTimerBackoff;
use kube::runtime::watcher::{self, Event, ExponentialBackoff, watcher};
use serde_json::Value;
use wasmgate_core::{GroupVersionKind, ObjectName};

use crate::Error;

/// kube's default goes up to a minute, which is too long to be without a new policy.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(4))
    .with_jitter()
    .without_max_times();
const BACKOFF_RESET_TIME: Duration = Duration::from_secs(60);

pub enum Update<T> {
    /// A complete listing, first and after every break in the watch.
    All(BTreeMap<ObjectName, T>),
    Put(ObjectName, T),
    Gone(ObjectName, T),
    /// A listing failed. What was last reported stays the best knowledge.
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

/// `keep` reduces each object as it arrives, so a large listing is never held whole, as kube's store would hold it.
pub async fn reflect<T>(
    api: Api<DynamicObject>,
    kind: &GroupVersionKind,
    only_name: Option<&str>,
    keep: impl Fn(Value) -> T,
    mut report: impl FnMut(Update<T>),
) {
    let mut config = watcher::Config::default().page_size(200);
    config.field_selector = only_name.map(|name| format!("metadata.name={name}"));
    let read = |mut object: DynamicObject| {
        object.metadata.managed_fields = None;
        // Items of a listing come without these two.
        object.types = Some(TypeMeta { api_version: kind.api_version.clone(), kind: kind.kind.clone() });
        let object = serde_json::to_value(object).unwrap_or_default();
        (ObjectName::of(&object), keep(object))
    };
    let start = || watcher(api.clone(), config.clone()).boxed();
    let (mut events, mut listing) = (start(), BTreeMap::new());
    let mut backoff = ResetTimerBackoff::new(ExponentialBackoff::from(BACKOFF), BACKOFF_RESET_TIME);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listing.clear(),
            Ok(Event::InitApply(object)) => listing.extend([read(object)]),
            Ok(Event::InitDone) => report(Update::All(std::mem::take(&mut listing))),
            Ok(Event::Apply(object)) => {
                let (name, kept) = read(object);
                report(Update::Put(name, kept));
            }
            Ok(Event::Delete(object)) => {
                let (name, kept) = read(object);
                report(Update::Gone(name, kept));
            }
            Err(error) => {
                let was_listing = matches!(error, watcher::Error::InitialListFailed(_));
                let error = cause(error);
                // A watch that has merely aged is routine.
                if !error.has_code(410) {
                    tracing::warn!("cannot watch {kind}: {error}");
                }
                if was_listing {
                    report(Update::Failed(error));
                } else if matches!(error, Error::Refused { .. }) {
                    // kube would ask for the same refused watch for ever, without listing again.
                    events = start();
                }
                tokio::time::sleep(backoff.next().unwrap_or(BACKOFF_RESET_TIME)).await;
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
