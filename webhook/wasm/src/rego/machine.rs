//! OPA's wasm ABI, version 1.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CStr;
use std::sync::Arc;
use std::time::SystemTime;

use wasmgate_core::{Failure, Input, Limits, excerpt, one_line};
use wasmtime::{
    AsContextMut, FuncType, Instance, Linker, Module, ModuleExport, Result, Store, StoreContextMut, Val,
    ValType, WasmParams, WasmResults, bail, ensure, format_err,
};

use super::builtins::{self, Builtin};
use super::data::Change;
use super::term::Term;
use crate::LoadError;
use crate::guest::{self, Caller, Guest, Linked, View};
use crate::image::{Image, Mapped};

/// Rule paths, such as `policy/violation`, with their ids.
pub type Entrypoints = BTreeMap<String, u32>;

pub struct Machine {
    linked: Linked<State>,
    program: Arc<Program>,
}

/// A module's memory, with `data` in it.
pub struct Parsed {
    image: Image,
    address: u32,
}

/// The `data` of one evaluation.
pub enum Given<'a> {
    Json(&'a [u8]),
    Parsed(&'a Parsed, &'a [Change]),
}

#[derive(Clone)]
struct Program {
    builtins: HashMap<u32, Builtin>,
    malloc: ModuleExport,
    json_parse: ModuleExport,
    json_dump: ModuleExport,
    value_parse: ModuleExport,
    value_dump: ModuleExport,
    new_context: ModuleExport,
    set_input: ModuleExport,
    set_data: ModuleExport,
    set_entrypoint: ModuleExport,
    eval: ModuleExport,
    get_result: ModuleExport,
    /// Only a policy with lookups needs these two.
    add_path: Option<ModuleExport>,
    remove_path: Option<ModuleExport>,
}

struct State {
    program: Arc<Program>,
    instance: Option<Instance>,
    started: SystemTime,
    /// A builtin calls back into the module, and each such call takes a stack from the pool.
    in_builtin: bool,
}

/// A running instance, from outside or from within a builtin.
struct Running<'a> {
    store: StoreContextMut<'a, Guest<State>>,
    instance: Instance,
    program: Arc<Program>,
}

impl Machine {
    pub fn link(module: &Module) -> Result<(Self, Entrypoints), LoadError> {
        let export = |name| guest::export(module, name);
        export("memory")?;
        let mut program = Program {
            builtins: HashMap::new(),
            malloc: export("opa_malloc")?,
            json_parse: export("opa_json_parse")?,
            json_dump: export("opa_json_dump")?,
            value_parse: export("opa_value_parse")?,
            value_dump: export("opa_value_dump")?,
            new_context: export("opa_eval_ctx_new")?,
            set_input: export("opa_eval_ctx_set_input")?,
            set_data: export("opa_eval_ctx_set_data")?,
            set_entrypoint: export("opa_eval_ctx_set_entrypoint")?,
            eval: export("eval")?,
            get_result: export("opa_eval_ctx_get_result")?,
            add_path: export("opa_value_add_path").ok(),
            remove_path: export("opa_value_remove_path").ok(),
        };
        let machine = Self { linked: Linked::new(module, define)?, program: Arc::new(program.clone()) };
        let entrypoints = machine.table(&export("entrypoints")?)?;
        let mut lacking = Vec::new();
        for (name, id) in machine.table(&export("builtins")?)? {
            match builtins::find(&name) {
                Some(builtin) => drop(program.builtins.insert(id, builtin)),
                None => lacking.push(name),
            }
        }
        if !lacking.is_empty() {
            let cause = format!("the Rego builtin {}", lacking.join(", "));
            return Err(LoadError::Lacking(one_line(&cause, 300)));
        }
        Ok((Self { program: Arc::new(program), ..machine }, entrypoints))
    }

    /// The result set, as JSON.
    pub async fn evaluate(
        &self,
        entrypoint: u32,
        document: &[u8],
        data: Given<'_>,
        input: &Input<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let mut store = Mapped::new(self.store(input));
        let results = async {
            self.start(&mut store).await?;
            if let Given::Parsed(parsed, _) = data {
                store.restore(&parsed.image)?;
            }
            let mut running = Running::of(store.as_context_mut())?;
            let data = match data {
                Given::Json(json) => running.parse(json).await?,
                Given::Parsed(parsed, changes) => running.apply(parsed.address, changes).await?,
            };
            running.evaluate(entrypoint, document, data).await
        };
        results.await.map_err(|error| guest::failure(error, store.data()))
    }

    /// It blocks the calling thread.
    pub fn parse_data(&self, json: Vec<u8>) -> Result<Parsed, Failure> {
        guest::without_a_policy(Limits::MAX_MEMORY_MIB, async |input| {
            let mut store = self.store(input);
            let parse = async {
                let mut running = self.start(&mut store).await?;
                Ok((running.memory()?.0.len(), running.parse(&json).await?))
            };
            let (initial_size, address) = parse.await.map_err(|error| guest::failure(error, store.data()))?;
            drop(json);
            let image = Image::take(store, initial_size).map_err(|error| format!("{error:#}"))?;
            Ok(Parsed { image, address })
        })
    }

    fn table(&self, export: &ModuleExport) -> Result<BTreeMap<String, u32>, LoadError> {
        let read = async |input: &Input<'_>| {
            let mut store = self.store(input);
            let table = async {
                let mut running = self.start(&mut store).await?;
                let table = running.call(export, ()).await?;
                Ok(serde_json::from_slice(&running.dump(&self.program.json_dump, table).await?)?)
            };
            table.await.map_err(|error| guest::failure(error, store.data()))
        };
        guest::while_loading(read).map_err(|cause| {
            LoadError::NotAPolicy(format!("cannot list its entrypoints and builtins: {cause}"))
        })
    }

    fn store(&self, input: &Input<'_>) -> Store<Guest<State>> {
        let program = self.program.clone();
        let state = State { program, instance: None, started: SystemTime::now(), in_builtin: false };
        self.linked.store(input, state)
    }

    async fn start<'a>(&self, store: &'a mut Store<Guest<State>>) -> Result<Running<'a>> {
        let instance = self.linked.instantiate(store).await?;
        store.data_mut().abi.instance = Some(instance);
        Running::of(store.as_context_mut())
    }
}

impl<'a> Running<'a> {
    fn of(store: StoreContextMut<'a, Guest<State>>) -> Result<Self> {
        let State { program, instance, .. } = &store.data().abi;
        let instance = instance.ok_or_else(|| format_err!("it called the host before it had started"))?;
        Ok(Self { instance, program: program.clone(), store })
    }

    async fn evaluate(&mut self, entrypoint: u32, document: &[u8], data: u32) -> Result<Vec<u8>> {
        let (program, document) = (self.program.clone(), self.parse(document).await?);
        let context: u32 = self.call(&program.new_context, ()).await?;
        self.call::<_, ()>(&program.set_input, (context, document)).await?;
        self.call::<_, ()>(&program.set_data, (context, data)).await?;
        self.call::<_, ()>(&program.set_entrypoint, (context, entrypoint)).await?;
        match self.call::<_, u32>(&program.eval, context).await? {
            0 => {}
            status => bail!("the evaluation ended with status {status}"),
        }
        let results = self.call(&program.get_result, context).await?;
        self.dump(&program.json_dump, results).await
    }

    /// Brings the value at `data` up to date, and returns that address.
    async fn apply(&mut self, data: u32, changes: &[Change]) -> Result<u32> {
        let exports = self.program.add_path.zip(self.program.remove_path);
        for Change { path, object } in changes {
            let (add, remove) =
                exports.ok_or_else(|| format_err!("it cannot change its data; build it with a newer OPA"))?;
            let path = self.parse(&serde_json::to_vec(path)?).await?;
            let status: u32 = match object {
                Some(object) => {
                    let object = self.parse(object.root().raw()).await?;
                    self.call(&add, (data, path, object)).await?
                }
                None => self.call(&remove, (data, path)).await?,
            };
            ensure!(status == 0, "changing its data ended with status {status}");
        }
        Ok(data)
    }

    async fn call<P: WasmParams + Sync, R: WasmResults + Sync>(
        &mut self,
        export: &ModuleExport,
        parameters: P,
    ) -> Result<R> {
        guest::call(&mut self.store, self.instance, export, parameters).await
    }

    fn memory(&mut self) -> Result<(&mut [u8], &mut Guest<State>)> {
        let memory = self.store.data().memory.ok_or_else(|| format_err!("the module exports no memory"))?;
        Ok(memory.data_and_store_mut(&mut self.store))
    }

    /// Returns the value's address in the guest's memory.
    async fn parse(&mut self, json: &[u8]) -> Result<u32> {
        self.parse_with(&self.program.json_parse.clone(), json).await
    }

    async fn parse_with(&mut self, parser: &ModuleExport, json: &[u8]) -> Result<u32> {
        let (program, length) = (self.program.clone(), u32::try_from(json.len())?);
        let text = self.call(&program.malloc, length).await?;
        View(self.memory()?.0).write(text, json)?;
        match self.call(parser, (text, length)).await? {
            0 => bail!("it could not parse the JSON that it was given"),
            value => Ok(value),
        }
    }

    async fn dump(&mut self, dumper: &ModuleExport, value: u32) -> Result<Vec<u8>> {
        let text = self.call(dumper, value).await?;
        self.string(text)
    }

    fn string(&mut self, address: u32) -> Result<Vec<u8>> {
        let (memory, guest) = self.memory()?;
        let text = memory.get(address as usize..).and_then(|rest| CStr::from_bytes_until_nul(rest).ok());
        let text = text.ok_or_else(|| format_err!("the module passed a string that has no end"))?.to_bytes();
        guest.budget.charge(text.len())?;
        Ok(text.to_vec())
    }

    /// Zero stands for undefined, which is what OPA makes of a builtin's error.
    async fn builtin(&mut self, id: u32, addresses: &[u32]) -> Result<u32> {
        if std::mem::replace(&mut self.store.data_mut().abi.in_builtin, true) {
            bail!("it called a builtin from within another");
        }
        let program = self.program.clone();
        let builtin = program.builtins.get(&id).ok_or_else(|| format_err!("it has no builtin {id}"))?;
        let mut arguments = Vec::new();
        for address in addresses {
            let text = self.dump(&program.value_dump, *address).await?;
            arguments.push(Term::parse(&text, &mut self.store.data_mut().budget)?);
        }
        let Guest { abi, budget, .. } = self.store.data_mut();
        budget.check_time()?;
        let address = match builtin(&arguments, builtins::Context { now: abi.started, budget })? {
            Some(result) => self.parse_with(&program.value_parse, result.to_source().as_bytes()).await?,
            None => 0,
        };
        self.store.data_mut().abi.in_builtin = false;
        Ok(address)
    }
}

fn define(linker: &mut Linker<Guest<State>>) -> Result<()> {
    linker.func_wrap("env", "opa_abort", |mut caller: Caller<'_, State>, text: u32| -> Result<()> {
        bail!("{}", excerpt(&Running::of(caller.as_context_mut())?.string(text)?))
    })?;
    // `opa build` takes out calls to `print`, so only OPA's own debugging reaches this.
    linker.func_wrap("env", "opa_println", |_: u32| {})?;
    for arity in 0..=4 {
        // The id and an unused context come before the arguments.
        let signature = FuncType::new(linker.engine(), vec![ValType::I32; arity + 2], [ValType::I32]);
        let name = format!("opa_builtin{arity}");
        linker.func_new_async("env", &name, signature, |mut caller, values, results| {
            Box::new(async move {
                let numbers: Vec<u32> = values.iter().filter_map(Val::i32).map(i32::cast_unsigned).collect();
                let result = Running::of(caller.as_context_mut())?.builtin(numbers[0], &numbers[2..]).await?;
                results.fill(Val::I32(result.cast_signed()));
                Ok(())
            })
        })?;
    }
    Ok(())
}
