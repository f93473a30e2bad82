//! A WASI command: the operation is its argument, the payload its stdin and the answer its stdout.

use std::sync::Arc;

use wasmgate_core::{Failure, Input};
use wasmtime::{Linker, Module, ModuleExport, Result};

use super::host::{self, Host};
use super::metadata::Metadata;
use super::{Kubewarden, Operation, flag};
use crate::guest::{self, Guest, Linked};
use crate::{LoadError, Loaded, wasi};

/// Where Go and JavaScript guests import `call` from.
const HOST_MODULES: [&str; 2] = ["host", "kubewarden:javy/host"];

pub(super) struct Command {
    linked: Linked<Host>,
    start: ModuleExport,
}

pub fn is_declared(module: &Module, metadata: &Metadata) -> bool {
    metadata.execution_mode.as_deref() == Some("wasi")
        || module.imports().any(|import| HOST_MODULES.contains(&import.module()) && import.name() == "call")
}

pub fn load(module: &Module, metadata: &Metadata) -> Result<Loaded, LoadError> {
    link(module).map(|command| loaded(command, metadata))
}

/// A module without metadata or host calls can be recognised only by its answer to `validate-settings`.
pub fn load_if_it_answers(module: &Module, metadata: &Metadata) -> Option<Loaded> {
    let command = link(module).ok()?;
    let answer = guest::while_loading(async |input| {
        command.ask(Operation::ValidateSettings, b"{}".into(), input).await
    });
    flag(answer.ok()?.root(), "valid").ok().map(|_| loaded(command, metadata))
}

fn link(module: &Module) -> Result<Kubewarden, LoadError> {
    let linked = Linked::new(module, define)?;
    guest::export(module, "memory")?;
    Ok(Kubewarden::Command(Command { linked, start: guest::export(module, "_start")? }))
}

fn loaded(command: Kubewarden, metadata: &Metadata) -> Loaded {
    let evaluator = Arc::new(command);
    Loaded { interface: "Kubewarden (WASI)", description: metadata.description(), evaluator }
}

impl Command {
    pub async fn call(
        &self,
        operation: Operation,
        payload: Vec<u8>,
        input: &Input<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let mut store = self.linked.store(input, Host::new(input));
        store.data_mut().wasi.stdin = payload.into();
        store.data_mut().wasi.command = Some(match operation {
            Operation::Validate => "validate",
            Operation::ValidateSettings => "validate-settings",
        });
        let result = match self.linked.instantiate(&mut store).await {
            Ok(instance) => guest::call(&mut store, instance, &self.start, ()).await,
            Err(error) => Err(error),
        };
        wasi::allow_clean_exit(result).map_err(|error| guest::failure(error, store.data()))?;
        Ok(store.into_data().wasi.stdout)
    }
}

fn define(linker: &mut Linker<Guest<Host>>) -> Result<()> {
    HOST_MODULES.iter().try_for_each(|module| host::define(linker, (module, "call"), |host| host, deliver))
}

/// The answer is appended to stdin, and zero is success: the reverse of waPC.
fn deliver(guest: &mut Guest<Host>, answer: host::Answer) -> Result<u32> {
    let status = answer.is_err().into();
    let bytes = answer.unwrap_or_else(String::into_bytes);
    guest.budget.charge(bytes.len())?;
    guest.wasi.stdin.extend(bytes);
    Ok(status)
}
