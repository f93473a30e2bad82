//! Compiles modules in a child process. A small module can make Cranelift take gigabytes or hours, and
//! only a process can be stopped halfway with all of its memory returned.

mod limits;

use std::io::{self, Read, Write};
use std::os::unix::process::parent_id;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{self, Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, thread};

use wasmgate_core::one_line;
use wasmtime::{Engine, Module};

use crate::LoadError;
use limits::Limits;

/// The log target of the line that each compile writes.
pub const COMPILE_LOG: &str = module_path!();
/// The child's first argument. Its limits follow.
const CHILD_ARGUMENT: &str = "--compile-stdin";
const EXIT_OUT_OF_MEMORY: i32 = 3;
const EXIT_OUT_OF_TIME: i32 = 4;
/// Each thread holds one function's working memory, so a large machine would need a larger limit.
const MAX_THREADS: usize = 4;

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Call this first in `main`. It never returns in a child that was started to compile. A program that
/// does not call it compiles in its own process, without limits.
pub fn compile_in_child_processes() {
    let arguments: Vec<_> = env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    if let [first, memory_mib, seconds] = &arguments[..]
        && first == CHILD_ARGUMENT
        && let (Ok(memory_mib), Ok(seconds)) = (memory_mib.parse(), seconds.parse())
    {
        let result = run_child(Limits { memory_mib, seconds });
        process::exit(result.inspect_err(|error| eprint!("{error:#}")).is_err().into());
    }
    // Linux's link still leads to this build after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() };
    PROGRAM.get_or_init(|| program.unwrap_or_default());
}

#[allow(unsafe_code)]
pub(crate) fn compile(engine: &Engine, wasm: &[u8]) -> Result<Module, LoadError> {
    let started = Instant::now();
    let code = match PROGRAM.get() {
        Some(program) => compile_in_child(Command::new(program), wasm),
        None => machine_code(wasm).map_err(LoadError::compile),
    };
    let outcome = if code.is_ok() { "compiled" } else { "could not compile" };
    tracing::info!("{outcome} a module of {} bytes in {:.1?}", wasm.len(), started.elapsed());
    // SAFETY: this same program has just made the code.
    unsafe { Module::deserialize(engine, code?) }.map_err(LoadError::compile)
}

fn compile_in_child(mut command: Command, wasm: &[u8]) -> Result<Vec<u8>, LoadError> {
    let limits = Limits::for_module(wasm.len())?;
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    command.arg(CHILD_ARGUMENT).args([limits.memory_mib, limits.seconds].map(|limit| limit.to_string()));
    command.env("RAYON_NUM_THREADS", threads.to_string());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.spawn().and_then(|mut child| {
        // A child that stops reading gives the reason in its exit status.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(wasm));
        child.wait_with_output()
    });
    let Output { status, stdout, stderr } =
        output.map_err(|error| LoadError::Compile(format!("cannot run the compiler's process: {error}")))?;
    match status.code() {
        Some(0) => Ok(stdout),
        Some(EXIT_OUT_OF_MEMORY) => Err(limits.out_of_memory()),
        Some(EXIT_OUT_OF_TIME) => Err(limits.out_of_time()),
        Some(_) => Err(LoadError::Compile(one_line(String::from_utf8_lossy(&stderr).trim(), 1000))),
        None => Err(LoadError::Compile(format!("the compiler's process ended with {status}"))),
    }
}

fn run_child(limits: Limits) -> wasmtime::Result<()> {
    let parent = parent_id();
    // This watches resident memory, as a container's limit does. An rlimit would count address space,
    // which the allocator reserves by the gigabyte.
    thread::spawn(move || {
        while parent_id() == parent {
            if limits::resident_mib() > limits.memory_mib {
                process::exit(EXIT_OUT_OF_MEMORY);
            }
            if limits::processor_seconds() >= limits.seconds {
                process::exit(EXIT_OUT_OF_TIME);
            }
            thread::sleep(Duration::from_millis(2));
        }
        process::exit(1);
    });
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    io::stdout().write_all(&machine_code(&wasm)?)?;
    Ok(io::stdout().flush()?)
}

fn machine_code(wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let engine = Engine::new(&wasmgate_engine::config())?;
    let compile = || wasmgate_engine::machine_code(&engine, wasm);
    catch_unwind(AssertUnwindSafe(compile)).map_err(|_| wasmtime::format_err!("the compiler panicked"))?
}

impl LoadError {
    fn compile(error: wasmtime::Error) -> Self {
        Self::Compile(format!("{error:#}"))
    }
}
