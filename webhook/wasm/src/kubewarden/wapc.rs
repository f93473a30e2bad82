//! waPC: the guest pulls its payload from the host, and pushes its answer.

use std::sync::Arc;

use wasmgate_core::abi::level;
use wasmgate_core::{Failure, Input, excerpt};
use wasmtime::{Linker, Module, ModuleExport, Result, Store, bail};

use super::host::{self, Host};
use super::metadata::Metadata;
use super::{Kubewarden, Operation};
use crate::guest::{self, Guest, Linked, split};
use crate::{LoadError, Loaded, wasi};

pub const ENTRY: &str = "__guest_call";
const MODULE: &str = "wapc";

type Caller<'a> = crate::guest::Caller<'a, Exchange>;
type Slot = fn(&mut Exchange) -> &mut Option<Vec<u8>>;

pub(super) struct Wapc {
    linked: Linked<Exchange>,
    start_up: Vec<ModuleExport>,
    entry: ModuleExport,
}

struct Exchange {
    host: Host,
    operation: &'static str,
    payload: Vec<u8>,
    guest_response: Option<Vec<u8>>,
    guest_error: Option<Vec<u8>>,
    host_response: Option<Vec<u8>>,
    host_error: Option<Vec<u8>>,
}

pub fn load(module: &Module, metadata: &Metadata) -> Result<Loaded, LoadError> {
    let linked = Linked::new(module, define)?;
    guest::export(module, "memory")?;
    let start_up = ["_initialize", "_start", "wapc_init"];
    let start_up = start_up.into_iter().filter_map(|name| module.get_export_index(name)).collect();
    let evaluator =
        Arc::new(Kubewarden::Wapc(Wapc { linked, start_up, entry: guest::export(module, ENTRY)? }));
    Ok(Loaded { interface: "Kubewarden (waPC)", description: metadata.description(), evaluator })
}

impl Wapc {
    pub async fn call(
        &self,
        operation: Operation,
        payload: Vec<u8>,
        input: &Input<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let operation = match operation {
            Operation::Validate => "validate",
            Operation::ValidateSettings => "validate_settings",
        };
        let exchange = Exchange {
            host: Host::new(input),
            operation,
            payload,
            guest_response: None,
            guest_error: None,
            host_response: None,
            host_error: None,
        };
        let mut store = self.linked.store(input, exchange);
        self.run(&mut store).await.map_err(|error| guest::failure(error, store.data()))
    }

    async fn run(&self, store: &mut Store<Guest<Exchange>>) -> Result<Vec<u8>> {
        let instance = self.linked.instantiate(store).await?;
        for export in &self.start_up {
            wasi::allow_clean_exit(guest::call(&mut *store, instance, export, ()).await)?;
        }
        let Exchange { operation, payload, .. } = &store.data().abi;
        let lengths = (operation.len() as u32, payload.len() as u32);
        let status: u32 = guest::call(&mut *store, instance, &self.entry, lengths).await?;
        let exchange = &mut store.data_mut().abi;
        match (exchange.guest_response.take(), &exchange.guest_error) {
            (Some(response), _) if status != 0 => Ok(response),
            (_, Some(error)) => {
                // The Rust SDK quotes a payload that it cannot read, and failures are logged.
                let payload = String::from_utf8_lossy(&exchange.payload);
                bail!("{}", excerpt(String::from_utf8_lossy(error).replace(&*payload, "(...)").as_bytes()))
            }
            _ => bail!("it gave no reply to `{}`", exchange.operation),
        }
    }
}

fn define(linker: &mut Linker<Guest<Exchange>>) -> Result<()> {
    linker.func_wrap(MODULE, "__guest_request", |mut caller: Caller<'_>, operation: u32, payload: u32| {
        let (mut memory, guest) = split(&mut caller)?;
        memory.write(operation, guest.abi.operation.as_bytes())?;
        memory.write(payload, &guest.abi.payload)
    })?;
    linker.func_wrap(MODULE, "__console_log", |mut caller: Caller<'_>, text: u32, length: u32| {
        let (memory, guest) = split(&mut caller)?;
        memory.bytes(text, length).map(|text| guest.log.write(level::INFO, text))
    })?;
    define_push(linker, "__guest_response", |exchange| &mut exchange.guest_response)?;
    define_push(linker, "__guest_error", |exchange| &mut exchange.guest_error)?;
    define_pull(linker, "__host_response", |exchange| &mut exchange.host_response)?;
    define_pull(linker, "__host_error", |exchange| &mut exchange.host_error)?;
    host::define(linker, (MODULE, "__host_call"), |exchange| &exchange.host, deliver)
}

fn deliver(guest: &mut Guest<Exchange>, answer: host::Answer) -> Result<u32> {
    guest.abi.host_error = answer.as_ref().err().map(|error| error.clone().into_bytes());
    guest.abi.host_response = answer.ok();
    Ok(guest.abi.host_response.is_some().into())
}

fn define_push(linker: &mut Linker<Guest<Exchange>>, name: &str, slot: Slot) -> Result<()> {
    linker.func_wrap(MODULE, name, move |mut caller: Caller<'_>, pointer: u32, length: u32| {
        let (memory, guest) = split(&mut caller)?;
        let bytes = memory.bytes(pointer, length)?;
        guest.budget.charge(bytes.len())?;
        *slot(&mut guest.abi) = Some(bytes.to_vec());
        Result::<()>::Ok(())
    })?;
    Ok(())
}

fn define_pull(linker: &mut Linker<Guest<Exchange>>, name: &str, slot: Slot) -> Result<()> {
    linker.func_wrap(MODULE, &format!("{name}_len"), move |mut caller: Caller<'_>| {
        slot(&mut caller.data_mut().abi).as_ref().map_or(0, |bytes| bytes.len() as u32)
    })?;
    linker.func_wrap(MODULE, name, move |mut caller: Caller<'_>, pointer: u32| {
        let (mut memory, guest) = split(&mut caller)?;
        memory.write(pointer, slot(&mut guest.abi).as_deref().unwrap_or_default())
    })?;
    Ok(())
}
