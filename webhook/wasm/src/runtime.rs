//! Sets up the engine, and loads a module by the ABI that it speaks.

use std::sync::Arc;
use std::time::Duration;

use wasmgate_core::{Evaluator, Limits};
use wasmtime::{Enabled, Engine, Module, PoolingAllocationConfig};

use crate::kubewarden::metadata::{self, Metadata};
use crate::kubewarden::{command, wapc};
use crate::rego::{self, Bundle};
use crate::{Cache, compiler, native, sections};

pub const MAX_MODULE_BYTES: usize = 64 << 20;
/// Parsed, a description takes up to a few hundred times its size.
const MAX_DESCRIPTION_BYTES: usize = 256 << 10;
/// How many evaluations can run at once. Each reserves 4 GiB of address space, not of memory.
pub const MAX_INSTANCES: u32 = 256;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 500_000;
/// How often a running guest's deadline is checked.
const TICK: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Runtime {
    pub(crate) engine: Engine,
    cache: Option<Cache>,
}

pub struct Loaded {
    /// The interface that the module was recognised by.
    pub interface: &'static str,
    /// YAML or JSON, for [`wasmgate_core::Description`].
    pub description: String,
    pub evaluator: Arc<dyn Evaluator>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot start the wasm engine: {0}")]
    Engine(String),
    #[error("not a WebAssembly module: it does not start with \\0asm")]
    NotWasm,
    #[error("the module is larger than {} MiB", MAX_MODULE_BYTES >> 20)]
    TooLarge,
    #[error("cannot compile the module: {0}")]
    Compile(String),
    #[error("the module needs something that wasmgate does not provide: {0}")]
    Lacking(String),
    #[error("not a policy: {0}")]
    NotAPolicy(String),
}

impl Runtime {
    pub fn new(cache: Option<Cache>) -> Result<Self, LoadError> {
        let engine = Engine::new(wasmgate_engine::config().allocation_strategy(pool()))
            .or_else(|error| {
                tracing::warn!(
                    "no address space for the instance pool, so policies will run slower: {error:#}"
                );
                Engine::new(&wasmgate_engine::config())
            })
            .map_err(|error| LoadError::Engine(format!("{error:#}")))?;
        let weak = engine.weak();
        // An OS thread, so that it ticks however busy the async workers are.
        let ticker = std::thread::Builder::new().name("epoch".to_owned()).spawn(move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        });
        ticker.map_err(|error| LoadError::Engine(error.to_string()))?;
        Ok(Self { engine, cache })
    }

    /// Compiles and links a module, or the one in an OPA bundle, which can take seconds.
    pub fn load(&self, bytes: &[u8]) -> Result<Loaded, LoadError> {
        let bundle = match Bundle::is_one(bytes) {
            true if bytes.len() > MAX_MODULE_BYTES => return Err(LoadError::TooLarge),
            true => Some(Bundle::read(bytes)?),
            false => None,
        };
        let wasm = bundle.as_ref().map_or(bytes, |bundle| bundle.wasm);
        if !wasm.starts_with(b"\0asm") {
            return Err(LoadError::NotWasm);
        }
        if wasm.len() > MAX_MODULE_BYTES {
            return Err(LoadError::TooLarge);
        }
        for name in [native::DESCRIPTION_SECTION, metadata::SECTION] {
            check_description_size(sections::custom(wasm, name).map_or(0, <[u8]>::len))?;
        }
        let rewritten = rego::with_own_memory(wasm);
        let wasm = rewritten.as_deref().unwrap_or(wasm);
        let module = match &self.cache {
            Some(cache) => cache.get_or_compile(&self.engine, wasm, || compiler::compile(&self.engine, wasm)),
            None => compiler::compile(&self.engine, wasm),
        }?;
        let loaded = link(wasm, &module, bundle.and_then(|bundle| bundle.data))?;
        check_description_size(loaded.description.len()).map(|()| loaded)
    }

    /// Loads a module that this binary's own build compiled.
    ///
    /// # Safety
    /// `machine_code` must be what [`wasmgate_engine::precompile`] made of `wasm`: it is run unchecked. Both
    /// must be constants of this binary.
    #[allow(unsafe_code)]
    pub unsafe fn load_precompiled(
        &self,
        wasm: &'static [u8],
        machine_code: &'static [u8],
    ) -> Result<Loaded, LoadError> {
        // SAFETY: the caller vouches for the bytes.
        let loaded = match unsafe { Module::deserialize(&self.engine, machine_code) } {
            Ok(module) => link(wasm, &module, None),
            Err(error) => {
                tracing::warn!("compiling a built-in, whose machine code does not fit this host: {error:#}");
                self.load(wasm)
            }
        };
        for constant in [wasm, machine_code] {
            // SAFETY: the caller vouches for this too.
            unsafe { release(constant) };
        }
        loaded
    }
}

/// Lets the pages of bytes that have been copied leave the process's memory.
///
/// # Safety
/// They must be a constant of this binary, which the kernel reads from its file again when asked.
#[allow(unsafe_code)]
unsafe fn release(constant: &'static [u8]) {
    let page = rustix::param::page_size();
    let aligned = constant.get(constant.as_ptr().align_offset(page)..).unwrap_or_default();
    let (start, length) = (aligned.as_ptr().cast_mut().cast(), aligned.len() / page * page);
    // SAFETY: these whole pages hold nothing else. A failure only leaves them where they are.
    let _ = unsafe { libc::madvise(start, length, libc::MADV_DONTNEED) };
}

fn check_description_size(bytes: usize) -> Result<(), LoadError> {
    let cause = || format!("its description is larger than {} KiB", MAX_DESCRIPTION_BYTES >> 10);
    if bytes > MAX_DESCRIPTION_BYTES { Err(LoadError::NotAPolicy(cause())) } else { Ok(()) }
}

/// Recognises the module's ABI. `data` is that of its bundle.
fn link(wasm: &[u8], module: &Module, data: Option<&[u8]>) -> Result<Loaded, LoadError> {
    let metadata = Metadata::read(wasm)?;
    if module.get_export(rego::VERSION_EXPORT).is_some() {
        return rego::load(module, &metadata, data);
    }
    if module.get_export(wapc::ENTRY).is_some() {
        return wapc::load(module, &metadata);
    }
    if command::is_declared(module, &metadata) {
        return command::load(module, &metadata);
    }
    let native = native::load(wasm, module);
    let has_section = sections::custom(wasm, native::DESCRIPTION_SECTION).is_some();
    if has_section || native.as_ref().is_ok_and(|loaded| states_abi(&loaded.description)) {
        return native;
    }
    command::load_if_it_answers(module, &metadata).map_or(native, Ok)
}

/// A command of Kubewarden's may answer `describe` too, with its usage or with an error.
fn states_abi(description: &str) -> bool {
    description.len() <= MAX_DESCRIPTION_BYTES
        && wasmgate_manifest::read_values(description)
            .is_ok_and(|documents| documents.iter().any(|document| document.get("abi").is_some()))
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    let total = MAX_INSTANCES + native::MAX_KEPT;
    pool.total_core_instances(total).total_memories(total).total_tables(total).total_stacks(total);
    pool.max_unused_warm_slots(MAX_INSTANCES / 2);
    pool.max_memory_size((Limits::MAX_MEMORY_MIB as usize) << 20);
    pool.table_elements(MAX_TABLE_ELEMENTS).max_core_instance_size(32 << 20);
    // Wiping a few pages in place costs far less than unmapping them and faulting them in again.
    // A kernel that cannot tell which pages were written has all that is kept wiped, so less is kept.
    let kept = if PoolingAllocationConfig::is_pagemap_scan_available() { 2 << 20 } else { 512 << 10 };
    pool.linear_memory_keep_resident(kept).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
    pool
}
