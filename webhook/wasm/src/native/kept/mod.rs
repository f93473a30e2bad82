//! Keeps the instances of a module that [tracks its writes](wasmgate_engine::tracking), and restores each to
//! its first state after an evaluation. One that has failed, been cancelled or grown its memory is dropped.

mod first_memory;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use wasmgate_core::{Failure, Input, Reply, Review};
use wasmgate_engine::tracking::{self, PREFIX, WRITTEN_PAGES};
use wasmtime::{Extern, Global, Memory, Module, ModuleExport, Result, Store, TypedFunc, Val, format_err};

use super::session::Session;
use crate::guest::{self, Guest, Linked};
use first_memory::FirstMemory;

/// Over all modules. The pool has this many slots besides those for other evaluations.
pub const MAX_KEPT: u32 = 128;
const MAX_IDLE_PER_MODULE: usize = 4;

static ROOM: Semaphore = Semaphore::const_new(MAX_KEPT as usize);

pub struct Kept {
    #[expect(clippy::vec_box, reason = "an instance is moved in and out for each evaluation")]
    idle: Mutex<Vec<Box<Instance>>>,
    first_memory: OnceLock<FirstMemory>,
}

/// The right to one evaluation in a kept instance.
pub struct Turn<'a> {
    kept: &'a Kept,
    source: Source,
}

enum Source {
    Idle(Box<Instance>),
    New(SemaphorePermit<'static>),
}

struct Instance {
    store: Store<Guest<Session>>,
    calls: Vec<TypedFunc<(), ()>>,
    memory: Memory,
    written_pages: Global,
    /// Every mutable global, with its first value.
    globals: Vec<(Global, Val)>,
    /// What making it took of the policy's memory limit, which every evaluation is charged.
    bytes: usize,
    _room: SemaphorePermit<'static>,
}

impl Kept {
    /// `module` is what `wasm` was compiled to.
    pub fn new(wasm: &[u8], module: &Module) -> Option<Self> {
        let is_tracked = module.get_export(WRITTEN_PAGES).is_some() && !tracking::has_reserved_export(wasm);
        let has_memory = module.get_export("memory").is_some_and(|export| export.memory().is_some());
        // Without the pool, address space is too short to spend on idle instances.
        let has_pool = module.engine().pooling_allocator_metrics().is_some();
        (is_tracked && has_memory && has_pool)
            .then(|| Self { idle: Mutex::default(), first_memory: OnceLock::new() })
    }

    /// Returns `None` if none is idle and there is no room for another.
    pub fn reserve(&self) -> Option<Turn<'_>> {
        let idle = self.idle.lock().pop().map(Source::Idle);
        Some(Turn { kept: self, source: idle.or_else(|| ROOM.try_acquire().ok().map(Source::New))? })
    }

    fn keep(&self, mut instance: Box<Instance>) {
        if self.first_memory.get().is_none_or(|first| instance.restore(first).is_none()) {
            return;
        }
        // When room is short, a module's spare instances make way for another module's only one.
        let most = if ROOM.available_permits() == 0 { 1 } else { MAX_IDLE_PER_MODULE };
        let mut idle = self.idle.lock();
        if idle.len() < most {
            idle.push(instance);
        }
    }
}

impl Turn<'_> {
    pub async fn evaluate(
        self,
        linked: &Linked<Session>,
        review: &Review,
        input: Input<'_>,
        exports: [Option<ModuleExport>; 2],
    ) -> Result<Reply, Failure> {
        let session = Session::new(Some(review), &input);
        let mut instance = match self.source {
            Source::Idle(mut instance) => {
                *instance.store.data_mut() =
                    Guest { memory: Some(instance.memory), ..Guest::new(&input, session) };
                instance.store.data_mut().budget.charge(instance.bytes)?;
                instance.store.set_epoch_deadline(1);
                instance
            }
            Source::New(room) => {
                // Few evaluations come this way, so the box keeps the future of the others small.
                let instance =
                    Box::pin(Instance::new(linked, linked.store(&input, session), exports, room)).await?;
                self.kept.first_memory.get_or_init(|| FirstMemory::of(instance.memory.data(&instance.store)));
                instance
            }
        };
        let Instance { store, calls, .. } = &mut *instance;
        for call in calls {
            call.call_async(&mut *store, ()).await.map_err(|error| guest::failure(error, store.data()))?;
        }
        let reply = store.data_mut().abi.finish();
        self.kept.keep(instance);
        Ok(reply)
    }
}

impl Instance {
    async fn new(
        linked: &Linked<Session>,
        mut store: Store<Guest<Session>>,
        exports: [Option<ModuleExport>; 2],
        room: SemaphorePermit<'static>,
    ) -> Result<Box<Self>, Failure> {
        let meter = store.data().budget.meter.clone();
        let before = meter.bytes();
        let parts = async {
            let instance = linked.instantiate(&mut store).await?;
            let calls = exports.iter().flatten().map(|export| guest::function(&mut store, instance, export));
            let calls = calls.collect::<Result<_>>()?;
            let added = instance.exports(&mut store).filter(|export| export.name().starts_with(PREFIX));
            let globals: Vec<_> =
                added.map(wasmtime::Export::into_extern).filter_map(Extern::into_global).collect();
            let globals = globals.into_iter().map(|global| (global, global.get(&mut store))).collect();
            let tracked = instance.get_global(&mut store, WRITTEN_PAGES).zip(store.data().memory);
            Ok((calls, globals, tracked.ok_or_else(|| format_err!("the module does not track its writes"))?))
        };
        let (calls, globals, (written_pages, memory)) =
            parts.await.map_err(|error| guest::failure(error, store.data()))?;
        let bytes = meter.bytes() - before;
        Ok(Box::new(Self { store, calls, memory, written_pages, globals, bytes, _room: room }))
    }

    /// Returns `None` if it cannot be restored.
    fn restore(&mut self, first: &FirstMemory) -> Option<()> {
        let by_guest = self.written_pages.get(&mut self.store).i64()?.cast_unsigned();
        let written = by_guest | self.store.data().abi.written_pages;
        first.restore(self.memory.data_mut(&mut self.store), written)?;
        self.globals.iter().try_for_each(|(global, value)| global.set(&mut self.store, *value).ok())
    }
}
