//! Parsing a large `data` takes seconds, so a thread does it ahead of the requests and keeps an image of the
//! module's memory. An evaluation starts from that image, and applies the changes that the image lacks.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use wasmgate_core::json::Document;
use wasmgate_core::{Failure, Input, Inventory, Version};

use super::data::{Change, Data};
use super::machine::{Machine, Parsed};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A snapshot is made again once this share of its objects has changed.
const OBJECTS_PER_CHANGE: usize = 128;
/// Unless a request is waiting, the thread rests this many times as long as it has worked.
const REST_FACTOR: u32 = 10;

/// Those of one module. Policies whose `data` is the same share one.
#[derive(Default)]
pub struct Snapshots(Arc<Mutex<Vec<Source>>>);

pub struct Snapshot {
    pub parsed: Parsed,
    objects: usize,
    versions: Vec<Version>,
}

type Latest = Option<Result<Arc<Snapshot>, String>>;

struct Source {
    data: Data,
    inventory: Weak<Inventory>,
    /// The settings of each policy that uses it, which live as long as the policy.
    users: Vec<Weak<Document>>,
    latest: watch::Receiver<Latest>,
    thread: Thread,
}

impl Snapshots {
    /// The newest snapshot, and what has changed since it was made.
    pub async fn current(
        &self,
        machine: &Arc<Machine>,
        data: &Data,
        input: &Input<'_>,
    ) -> Result<(Arc<Snapshot>, Vec<Change>), Failure> {
        let (mut latest, thread) = self.subscribe(machine, data, input)?;
        loop {
            data.check_readable(input.inventory)?;
            let snapshot = latest.borrow_and_update().clone().transpose()?;
            if let Some(snapshot) = snapshot
                && let Some(changes) = data.changes(&snapshot.versions, input.inventory)?
            {
                return Ok((snapshot, changes));
            }
            thread.unpark();
            input.meter.wait_for(latest.changed()).await?.map_err(|_| "its data is no longer kept")?;
        }
    }

    /// Starts the thread, if this is the first policy with such data.
    pub fn subscribe(
        &self,
        machine: &Arc<Machine>,
        data: &Data,
        input: &Input<'_>,
    ) -> Result<(watch::Receiver<Latest>, Thread), String> {
        let (inventory, user) = (Arc::downgrade(input.inventory), Arc::downgrade(input.settings));
        let mut sources = self.0.lock();
        let is_it =
            |source: &&mut Source| source.inventory.ptr_eq(&inventory) && source.data.is_same_as(data);
        if let Some(source) = sources.iter_mut().find(is_it) {
            if !source.users.iter().any(|known| known.ptr_eq(&user)) {
                source.users.push(user);
            }
            return Ok((source.latest.clone(), source.thread.clone()));
        }
        let (publisher, latest) = watch::channel(None);
        let (all, machine) = (Self(self.0.clone()), machine.clone());
        let spawned = thread::Builder::new().name("rego-data".to_owned()).spawn(move || {
            while let Some((data, inventory)) = all.work_of_this_thread() {
                let started = Instant::now();
                refresh(&machine, &data, &inventory, &publisher);
                drop(inventory);
                thread::park_timeout(CHECK_INTERVAL.max(started.elapsed() * REST_FACTOR));
            }
        });
        let thread = spawned.map_err(|error| format!("cannot prepare its data: {error}"))?.thread().clone();
        let subscription = (latest.clone(), thread.clone());
        sources.push(Source { data: data.clone(), inventory, users: vec![user], latest, thread });
        Ok(subscription)
    }

    /// Nothing, once no policy needs the thread's source. That is then forgotten.
    fn work_of_this_thread(&self) -> Option<(Data, Arc<Inventory>)> {
        let mut sources = self.0.lock();
        let own = sources.iter().position(|source| source.thread.id() == thread::current().id())?;
        sources[own].users.retain(|user| user.strong_count() > 0);
        let inventory = sources[own].inventory.upgrade().filter(|_| !sources[own].users.is_empty());
        if inventory.is_none() {
            sources.swap_remove(own);
        }
        inventory.map(|inventory| (sources[own].data.clone(), inventory))
    }
}

fn refresh(machine: &Machine, data: &Data, inventory: &Inventory, publisher: &watch::Sender<Latest>) {
    /// The old snapshot is in use until the new one is ready, so only one is made at a time.
    static MAKING: Mutex<()> = Mutex::new(());
    let latest = publisher.borrow().clone();
    if let Some(Ok(snapshot)) = latest
        && let Ok(Some(changes)) = data.changes(&snapshot.versions, inventory)
        && changes.len() <= snapshot.objects / OBJECTS_PER_CHANGE
    {
        return;
    }
    let _making = MAKING.lock();
    let Ok(contents) = data.contents(inventory) else { return };
    let (objects, versions) = (contents.objects, contents.versions);
    let snapshot = match machine.parse_data(contents.json) {
        Ok(parsed) => Ok(Arc::new(Snapshot { parsed, objects, versions })),
        Err(cause) => Err(format!(
            "cannot load the {objects} objects of its lookups, so name fewer `fields` there: {cause}"
        )),
    };
    publisher.send_replace(Some(snapshot));
}
