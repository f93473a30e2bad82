//! A WASI command: the operation is its argument, the payload its stdin and the answer its stdout.

use std::sync::Arc;

use wasmgate_core::{Failure, Input};
use wasmtime::{InstancePre, Linker, Module, ModuleExport, Result};

use super::host::{self, Host};
use super::metadata::Metadata;
use super::{Kubewarden, Operation, Transport, flag};
use crate::guest::{self, Guest};
use crate::{LoadError, Loaded, wasi};

/// Where Go and JavaScript guests import `call` from.
const HOST_MODULES: [&str; 2] = ["host", "kubewarden:javy/host"];

struct Command {
    instance: InstancePre<Guest<Host>>,
    memory: ModuleExport,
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

fn link(module: &Module) -> Result<Kubewarden<Command>, LoadError> {
    Ok(Kubewarden(Command {
        instance: Guest::linker(module, define)?.instantiate_pre(module).map_err(LoadError::lacking)?,
        memory: guest::export(module, "memory")?,
        start: guest::export(module, "_start")?,
    }))
}

fn loaded(command: Kubewarden<Command>, metadata: &Metadata) -> Loaded {
    Loaded {
        interface: "Kubewarden (WASI)",
        description: metadata.description(),
        evaluator: Arc::new(command),
    }
}

impl Transport for Command {
    async fn call(
        &self,
        operation: Operation,
        payload: Vec<u8>,
        input: &Input<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let mut store = Guest::store(self.instance.module().engine(), input, Host::new(input));
        store.data_mut().wasi.stdin = payload.into();
        store.data_mut().wasi.command = Some(match operation {
            Operation::Validate => "validate",
            Operation::ValidateSettings => "validate-settings",
        });
        let result = match guest::instantiate(&self.instance, &self.memory, &mut store).await {
            Ok(instance) => guest::call(&mut store, instance, &self.start, ()).await,
            Err(error) => Err(error),
        };
        wasi::allow_clean_exit(result).map_err(|error| guest::failure(error, store.data()))?;
        Ok(store.into_data().wasi.stdout)
    }
}

/// The answer is appended to stdin, and zero is success: the reverse of waPC.
fn define(linker: &mut Linker<Guest<Host>>) -> Result<()> {
    HOST_MODULES.into_iter().try_for_each(|module| {
        host::define(
            linker,
            (module, "call"),
            |host| host,
            |guest, answer| {
                let status = answer.is_err().into();
                let bytes = answer.unwrap_or_else(String::into_bytes);
                guest.budget.charge(bytes.len())?;
                guest.wasi.stdin.extend(bytes);
                Ok(status)
            },
        )
    })
}
