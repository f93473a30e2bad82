//! wasmgate's own ABI, with its two entries: exported functions that read through handles, and a
//! WASI command that takes JSON on stdin and answers on stdout.

mod code;
mod handles;
mod imports;
mod kept;
mod query;
mod session;

use std::sync::Arc;

use wasmgate_core::{Evaluator, Failure, Input, PendingReply, Reply, Review};
use wasmtime::{Module, ModuleExport, Store};

use crate::guest::{self, Guest, Linked};
use crate::{LoadError, Loaded, sections, wasi};
use kept::Kept;
pub use kept::MAX_KEPT;
use session::Session;

pub const DESCRIPTION_SECTION: &str = "wasmgate.policy";

struct Native {
    linked: Linked<Session>,
    entry: Entry,
    /// Absent if every evaluation needs a new instance.
    kept: Option<Kept>,
}

enum Entry {
    Exports { initialize: Option<ModuleExport>, evaluate: ModuleExport, check_settings: Option<ModuleExport> },
    Command(ModuleExport),
}

pub fn load(wasm: &[u8], module: &Module) -> Result<Loaded, LoadError> {
    let native = Native::new(wasm, module)?;
    let interface = match native.entry {
        Entry::Exports { .. } => "wasmgate",
        Entry::Command(_) => "wasmgate (WASI command)",
    };
    let description = match sections::custom(wasm, DESCRIPTION_SECTION) {
        Some(text) => text.to_vec(),
        None => native.describe().map_err(LoadError::NotAPolicy)?,
    };
    let description = String::from_utf8_lossy(&description).into_owned();
    Ok(Loaded { interface, description, evaluator: Arc::new(native) })
}

fn procedure(module: &Module, name: &str) -> Result<Option<ModuleExport>, LoadError> {
    let fits = |export: wasmtime::ExternType| {
        export.func().is_some_and(|it| it.params().len() + it.results().len() == 0)
    };
    match module.get_export(name).map(fits) {
        Some(false) => {
            Err(LoadError::NotAPolicy(format!("{name} must be a function without parameters or results")))
        }
        _ => Ok(module.get_export_index(name)),
    }
}

impl Evaluator for Native {
    fn evaluate<'a>(&'a self, review: &'a Review, input: Input<'a>) -> PendingReply<'a> {
        match &self.entry {
            Entry::Exports { initialize, evaluate, .. } => {
                let exports = [*initialize, Some(*evaluate)];
                match self.kept.as_ref().and_then(Kept::reserve) {
                    Some(turn) => Box::pin(turn.evaluate(&self.linked, review, input, exports)),
                    None => Box::pin(self.call(Some(review), input, exports)),
                }
            }
            Entry::Command(start) => Box::pin(self.converse(Some(review), input, *start, "evaluate")),
        }
    }

    fn check_settings(&self, input: Input<'_>) -> Result<(), Failure> {
        let reply = match &self.entry {
            Entry::Exports { initialize, check_settings, .. } => {
                pollster::block_on(self.call(None, input, [*initialize, *check_settings]))
            }
            Entry::Command(start) => pollster::block_on(self.converse(None, input, *start, "check-settings")),
        };
        reply?.denials.pop().map_or(Ok(()), |denial| Err(Failure::Other(denial.message)))
    }
}

impl Native {
    fn new(wasm: &[u8], module: &Module) -> Result<Self, LoadError> {
        let export = |name| procedure(module, name);
        let entry = match (export("wasmgate_evaluate")?, export("_start")?) {
            (Some(evaluate), _) => {
                let (initialize, check_settings) =
                    (export("_initialize")?, export("wasmgate_check_settings")?);
                Entry::Exports { initialize, evaluate, check_settings }
            }
            (None, Some(start)) => Entry::Command(start),
            (None, None) => {
                return Err(LoadError::NotAPolicy(
                    "it exports neither wasmgate_evaluate nor _start".to_owned(),
                ));
            }
        };
        Ok(Self { linked: Linked::new(module, imports::define)?, entry, kept: Kept::new(wasm, module) })
    }

    async fn call(
        &self,
        review: Option<&Review>,
        input: Input<'_>,
        exports: [Option<ModuleExport>; 2],
    ) -> Result<Reply, Failure> {
        let mut store = self.linked.store(&input, Session::new(review, &input));
        self.run(&mut store, exports).await?;
        Ok(store.data_mut().abi.finish())
    }

    async fn converse(
        &self,
        review: Option<&Review>,
        input: Input<'_>,
        start: ModuleExport,
        command: &'static str,
    ) -> Result<Reply, Failure> {
        let mut store = self.run_command(review, &input, start, command).await?;
        let Guest { abi: session, wasi, budget, .. } = store.data_mut();
        match session.take_json_reply(&wasi.stdout, budget) {
            Ok(()) => Ok(session.finish()),
            Err(error) => Err(guest::failure(error, store.data())),
        }
    }

    fn describe(&self) -> Result<Vec<u8>, String> {
        let Entry::Command(start) = self.entry else {
            return Err(format!("it has no custom section named {DESCRIPTION_SECTION}"));
        };
        guest::while_loading(async |input| self.run_command(None, input, start, "describe").await)
            .map(|store| store.into_data().wasi.stdout)
            .map_err(|cause| format!("`describe` failed: {cause}"))
    }

    async fn run_command(
        &self,
        review: Option<&Review>,
        input: &Input<'_>,
        start: ModuleExport,
        command: &'static str,
    ) -> Result<Store<Guest<Session>>, Failure> {
        let request = review.map_or(&b"null"[..], |review| review.request().raw());
        let (settings, facts) = (input.settings.root().raw(), input.facts.root().raw());
        let stdin =
            [br#"{"request":"#, request, br#","settings":"#, settings, br#","cluster":"#, facts, b"}\n"]
                .concat();
        let mut store = self.linked.store(input, Session::new(review, input));
        store.data_mut().wasi.stdin = stdin.into();
        store.data_mut().wasi.command = Some(command);
        self.run(&mut store, [None, Some(start)]).await.map(|()| store)
    }

    async fn run(
        &self,
        store: &mut Store<Guest<Session>>,
        exports: [Option<ModuleExport>; 2],
    ) -> Result<(), Failure> {
        let calls = async {
            let instance = self.linked.instantiate(store).await?;
            for export in exports.into_iter().flatten() {
                guest::call::<(), ()>(&mut *store, instance, &export, ()).await?;
            }
            Ok(())
        };
        wasi::allow_clean_exit(calls.await).map_err(|error| guest::failure(error, store.data()))
    }
}
