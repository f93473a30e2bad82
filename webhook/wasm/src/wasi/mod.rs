//! WASI preview 1 for a guest that has arguments, three streams in memory, clocks and randomness,
//! and no files, network or environment.

mod clock;
mod streams;

use std::collections::VecDeque;

use ring::rand::{SecureRandom, SystemRandom};
use wasmgate_core::excerpt;
use wasmtime::{Linker, Module, Result, Val, ValType, format_err};

use crate::guest::{Caller, Guest, split};

const MODULE: &str = "wasi_snapshot_preview1";
const SUCCESS: u32 = 0;
const BAD_DESCRIPTOR: u32 = 8;
const INVALID: u32 = 28;
const UNSUPPORTED: u32 = 52;

#[derive(Default)]
pub struct Wasi {
    /// The one argument after the program's name.
    pub command: Option<&'static str>,
    pub stdin: VecDeque<u8>,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// Unwinds the guest from `proc_exit`.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
struct Exit(u32);

impl Wasi {
    pub fn last_words(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.stderr);
        let from_panic = text.find("panic").and_then(|at| text[..at].rfind('\n')).unwrap_or_default();
        let lines: Vec<&str> =
            text[from_panic..].trim().lines().take_while(|line| !line.is_empty()).take(3).collect();
        (!lines.is_empty()).then(|| excerpt(lines.join(" ").as_bytes()))
    }

    fn arguments(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.command.into_iter().flat_map(|command| ["policy.wasm", command])
    }
}

/// Treats `exit(0)` as an ordinary return.
pub fn allow_clean_exit(result: Result<()>) -> Result<()> {
    result.or_else(|error| if matches!(error.downcast_ref(), Some(Exit(0))) { Ok(()) } else { Err(error) })
}

pub fn define<T: Send + 'static>(linker: &mut Linker<Guest<T>>, module: &Module) -> Result<()> {
    if module.imports().all(|import| import.module() != MODULE) {
        return Ok(());
    }
    linker.allow_shadowing(true);
    refuse_everything(linker, module)?;
    streams::define(linker)?;
    clock::define(linker)?;
    linker.func_wrap(MODULE, "args_sizes_get", |mut caller: Caller<'_, T>, count: u32, size: u32| {
        let (mut memory, guest) = split(&mut caller)?;
        let lengths = || guest.wasi.arguments().map(|argument| argument.len() as u32 + 1);
        memory.write(count, &(lengths().count() as u32).to_le_bytes())?;
        memory.write(size, &lengths().sum::<u32>().to_le_bytes()).map(|()| SUCCESS)
    })?;
    linker.func_wrap(MODULE, "args_get", |mut caller: Caller<'_, T>, mut list: u32, mut text: u32| {
        let (mut memory, guest) = split(&mut caller)?;
        for argument in guest.wasi.arguments() {
            memory.write(list, &text.to_le_bytes())?;
            memory.write(text, &[argument.as_bytes(), b"\0"].concat())?;
            (list, text) = (list + 4, text + argument.len() as u32 + 1);
        }
        Result::<u32>::Ok(SUCCESS)
    })?;
    linker.func_wrap(MODULE, "environ_sizes_get", |mut caller: Caller<'_, T>, count: u32, size: u32| {
        let (mut memory, _) = split(&mut caller)?;
        memory.write(count, &[0; 4]).and(memory.write(size, &[0; 4])).map(|()| SUCCESS)
    })?;
    linker.func_wrap(MODULE, "environ_get", |_: u32, _: u32| SUCCESS)?;
    linker.func_wrap(MODULE, "random_get", |mut caller: Caller<'_, T>, buffer: u32, length: u32| {
        let (mut memory, guest) = split(&mut caller)?;
        for chunk in memory.bytes_mut(buffer, length as usize)?.chunks_mut(1 << 16) {
            guest.budget.check_time()?;
            SystemRandom::new().fill(chunk).map_err(|_| format_err!("the host has no randomness"))?;
        }
        Result::<u32>::Ok(SUCCESS)
    })?;
    linker.func_wrap(MODULE, "sched_yield", || SUCCESS)?;
    linker.func_wrap(MODULE, "proc_exit", |status: u32| Result::<()>::Err(Exit(status).into()))?;
    Ok(())
}

/// Language runtimes import the whole of WASI whether or not the policy uses it.
fn refuse_everything<T: 'static>(linker: &mut Linker<Guest<T>>, module: &Module) -> Result<()> {
    for import in module.imports().filter(|import| import.module() == MODULE) {
        let Some(signature) = import.ty().func().cloned() else { continue };
        if !matches!(signature.results().collect::<Vec<_>>()[..], [ValType::I32]) {
            continue;
        }
        let takes_descriptor =
            ["fd_", "path_", "sock_"].iter().any(|prefix| import.name().starts_with(prefix));
        let errno = if takes_descriptor { BAD_DESCRIPTOR } else { UNSUPPORTED };
        linker.func_new(MODULE, import.name(), signature, move |_, _, results| {
            results.fill(Val::I32(errno as i32));
            Ok(())
        })?;
    }
    Ok(())
}
