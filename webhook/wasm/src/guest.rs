//! What every instance has, whatever its ABI: limits, a log, and checked access to its memory.

use std::ops::Range;
use std::sync::Arc;

use wasmgate_core::abi::level;
use wasmgate_core::json::Document;
use wasmgate_core::{Budget, Failure, Input, Limits, Meter, excerpt, one_line};
use wasmtime::{
    AsContextMut, Error, Extern, Instance, InstancePre, Linker, Memory, Module, ModuleExport,
    ResourceLimiter, Result, Store, Trap, TypedFunc, UpdateDeadline, WasmParams, WasmResults, format_err,
};

use crate::LoadError;
use crate::runtime::MAX_TABLE_ELEMENTS;
use crate::wasi::{self, Wasi};

const MAX_LOG_LINES: u32 = 20;

pub type Caller<'a, T> = wasmtime::Caller<'a, Guest<T>>;

/// The data of a store. `T` belongs to the ABI.
pub struct Guest<T> {
    pub abi: T,
    pub wasi: Wasi,
    pub budget: Budget,
    pub log: Log,
    pub memory: Option<Memory>,
    /// So much of the memory comes from an image, and is not charged.
    pub shared_bytes: usize,
}

impl<T> Guest<T> {
    pub fn new(input: &Input<'_>, abi: T) -> Self {
        let log = Log { policy: input.policy.clone(), lines_left: MAX_LOG_LINES };
        Self { abi, wasi: Wasi::default(), budget: Budget::new(input), log, memory: None, shared_bytes: 0 }
    }
}

pub struct Log {
    policy: Arc<str>,
    lines_left: u32,
}

/// A module with its imports resolved, from which each evaluation gets an instance.
pub struct Linked<T: 'static> {
    instance: InstancePre<Guest<T>>,
    memory: Option<ModuleExport>,
}

impl<T: Send + 'static> Linked<T> {
    /// Links WASI and whatever `define` adds.
    pub fn new(module: &Module, define: fn(&mut Linker<Guest<T>>) -> Result<()>) -> Result<Self, LoadError> {
        let mut linker = Linker::new(module.engine());
        let instance = wasi::define(&mut linker, module)
            .and_then(|()| define(&mut linker))
            .and_then(|()| linker.instantiate_pre(module))
            .map_err(|error| LoadError::Lacking(one_line(&format!("{error:#}"), 300)))?;
        Ok(Self { instance, memory: module.get_export_index("memory") })
    }

    pub fn store(&self, input: &Input<'_>, abi: T) -> Store<Guest<T>> {
        let mut store = Store::new(self.instance.module().engine(), Guest::new(input, abi));
        store.limiter(|guest| guest);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            let meter = &store.data().budget.meter;
            meter.check()?;
            Ok(if meter.should_yield() { UpdateDeadline::Yield(1) } else { UpdateDeadline::Continue(1) })
        });
        store
    }

    pub async fn instantiate(&self, store: &mut Store<Guest<T>>) -> Result<Instance> {
        let instance = self.instance.instantiate_async(&mut *store).await?;
        let memory = self.memory.and_then(|export| instance.get_module_export(&mut *store, &export));
        store.data_mut().memory = memory.and_then(Extern::into_memory);
        Ok(instance)
    }
}

/// Runs a module to learn about it, before it has a policy's settings and limits.
pub fn while_loading<R>(run: impl AsyncFnOnce(&Input<'_>) -> R) -> R {
    without_a_policy(256, run)
}

pub fn without_a_policy<R>(memory_mib: u32, run: impl AsyncFnOnce(&Input<'_>) -> R) -> R {
    let nothing = Arc::new(Document::empty_map());
    let limits = Limits { time_ms: Limits::MAX_TIME_MS, memory_mib };
    pollster::block_on(run(&Input {
        policy: &"".into(),
        settings: &nothing,
        facts: &nothing,
        lookups: &Arc::default(),
        inventory: &Arc::default(),
        limits,
        meter: &Meter::new(limits.time(), None),
    }))
}

/// Finds an export once, so that no evaluation looks it up by name.
pub fn export(module: &Module, name: &str) -> Result<ModuleExport, LoadError> {
    module.get_export_index(name).ok_or_else(|| LoadError::NotAPolicy(format!("it does not export {name}")))
}

pub async fn call<P: WasmParams + Sync, R: WasmResults + Sync>(
    mut store: impl AsContextMut<Data: Send>,
    instance: Instance,
    export: &ModuleExport,
    parameters: P,
) -> Result<R> {
    function(&mut store, instance, export)?.call_async(store, parameters).await
}

pub fn function<P: WasmParams, R: WasmResults>(
    mut store: impl AsContextMut,
    instance: Instance,
    export: &ModuleExport,
) -> Result<TypedFunc<P, R>> {
    let function = instance.get_module_export(&mut store, export).and_then(Extern::into_func);
    function.ok_or_else(|| format_err!("an export is not a function"))?.typed(&store)
}

impl<T: Send> ResourceLimiter for Guest<T> {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.budget.charge(desired.saturating_sub(current.max(self.shared_bytes)))?;
        Ok(maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.budget.charge(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))?;
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }
}

impl Log {
    pub fn write(&mut self, level: u32, text: &[u8]) {
        let Some(left) = self.lines_left.checked_sub(1) else { return };
        self.lines_left = left;
        let (policy, text) = (&*self.policy, excerpt(text));
        match level {
            level::DEBUG => tracing::debug!(policy, "{text}"),
            level::INFO => tracing::info!(policy, "{text}"),
            level::WARN => tracing::warn!(policy, "{text}"),
            _ => tracing::error!(policy, "{text}"),
        }
    }
}

/// A guest's linear memory. Every access is checked, and a bad one is an error for the guest.
pub struct View<'a>(pub &'a mut [u8]);

impl View<'_> {
    pub fn bytes(&self, pointer: u32, length: u32) -> Result<&[u8]> {
        self.0.get(span(pointer, length as usize)).ok_or_else(out_of_bounds)
    }

    pub fn bytes_mut(&mut self, pointer: u32, length: usize) -> Result<&mut [u8]> {
        self.0.get_mut(span(pointer, length)).ok_or_else(out_of_bounds)
    }

    pub fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<()> {
        self.bytes_mut(pointer, bytes.len()).map(|target| target.copy_from_slice(bytes))
    }
}

/// Borrows the caller's memory and its store's data at the same time.
pub fn split<'a, T: 'static>(caller: &'a mut Caller<'_, T>) -> Result<(View<'a>, &'a mut Guest<T>)> {
    // A start function runs before the instance's memory is recorded.
    let memory = caller.data().memory.or_else(|| caller.get_export("memory")?.into_memory());
    let memory = memory.ok_or_else(|| format_err!("the module exports no memory"))?;
    caller.data_mut().memory = Some(memory);
    let (bytes, guest) = memory.data_and_store_mut(caller);
    Ok((View(bytes), guest))
}

/// Why a call into the guest ended badly. What the guest wrote to stderr usually says more than the trap.
pub fn failure<T>(error: Error, guest: &Guest<T>) -> Failure {
    let error = match error.downcast::<Failure>() {
        Ok(failure) => return failure,
        Err(error) => error,
    };
    let cause = error.downcast_ref::<Trap>().map_or_else(|| format!("{error:#}"), Trap::to_string);
    Failure::Other(match guest.wasi.last_words() {
        Some(words) => format!("{words} ({cause})"),
        None => cause,
    })
}

fn span(pointer: u32, length: usize) -> Range<usize> {
    pointer as usize..(pointer as usize).saturating_add(length)
}

#[cold]
fn out_of_bounds() -> Error {
    format_err!("the module passed a pointer outside its memory")
}
