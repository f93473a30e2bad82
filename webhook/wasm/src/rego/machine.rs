//! OPA's wasm ABI, version 1.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CStr;
use std::sync::Arc;
use std::time::SystemTime;

use wasmgate_core::{Failure, Input, excerpt, one_line};
use wasmtime::{
    AsContextMut, Caller, FuncType, Instance, InstancePre, Linker, Module, ModuleExport, Result, Store,
    StoreContextMut, Val, ValType, WasmParams, WasmResults, bail, format_err,
};

use super::builtins::{self, Builtin};
use super::term::Term;
use crate::LoadError;
use crate::guest::{self, Guest, View};

/// Rule paths, such as `policy/violation`, with their ids.
pub type Entrypoints = BTreeMap<String, u32>;

pub struct Machine {
    instance: InstancePre<Guest<State>>,
    program: Arc<Program>,
}

#[derive(Clone)]
struct Program {
    builtins: HashMap<u32, Builtin>,
    memory: ModuleExport,
    malloc: ModuleExport,
    json_parse: ModuleExport,
    json_dump: ModuleExport,
    value_dump: ModuleExport,
    new_context: ModuleExport,
    set_input: ModuleExport,
    set_data: ModuleExport,
    set_entrypoint: ModuleExport,
    eval: ModuleExport,
    get_result: ModuleExport,
}

struct State {
    program: Arc<Program>,
    instance: Option<Instance>,
    started: SystemTime,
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
        let mut program = Program {
            builtins: HashMap::new(),
            memory: export("memory")?,
            malloc: export("opa_malloc")?,
            json_parse: export("opa_json_parse")?,
            json_dump: export("opa_json_dump")?,
            value_dump: export("opa_value_dump")?,
            new_context: export("opa_eval_ctx_new")?,
            set_input: export("opa_eval_ctx_set_input")?,
            set_data: export("opa_eval_ctx_set_data")?,
            set_entrypoint: export("opa_eval_ctx_set_entrypoint")?,
            eval: export("eval")?,
            get_result: export("opa_eval_ctx_get_result")?,
        };
        let instance = Guest::linker(module, define)?.instantiate_pre(module).map_err(LoadError::lacking)?;
        let machine = Self { instance, program: Arc::new(program.clone()) };
        let entrypoints = machine.table(&export("entrypoints")?)?;
        let mut lacking = Vec::new();
        for (name, id) in machine.table(&export("builtins")?)? {
            match builtins::find(&name) {
                Some(builtin) => drop(program.builtins.insert(id, builtin)),
                None => lacking.push(name),
            }
        }
        if !lacking.is_empty() {
            return Err(LoadError::Lacking(one_line(
                &format!("the Rego builtin {}", lacking.join(", ")),
                300,
            )));
        }
        Ok((Self { program: Arc::new(program), ..machine }, entrypoints))
    }

    /// The result set, as JSON.
    pub fn evaluate(
        &self,
        entrypoint: u32,
        document: &[u8],
        data: &[u8],
        input: &Input<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let program = &*self.program;
        self.run(input, |running| {
            let (document, data) = (running.parse(document)?, running.parse(data)?);
            let context: u32 = running.call(&program.new_context, ())?;
            running.call::<_, ()>(&program.set_input, (context, document))?;
            running.call::<_, ()>(&program.set_data, (context, data))?;
            running.call::<_, ()>(&program.set_entrypoint, (context, entrypoint))?;
            match running.call::<_, u32>(&program.eval, context)? {
                0 => {}
                status => bail!("the evaluation ended with status {status}"),
            }
            let results = running.call(&program.get_result, context)?;
            running.dump(&program.json_dump, results)
        })
    }

    fn table(&self, export: &ModuleExport) -> Result<BTreeMap<String, u32>, LoadError> {
        let read = |running: &mut Running<'_>| {
            let table = running.call(export, ())?;
            Ok(serde_json::from_slice(&running.dump(&self.program.json_dump, table)?)?)
        };
        guest::while_loading(|input| self.run(input, read)).map_err(|cause| {
            LoadError::NotAPolicy(format!("cannot list its entrypoints and builtins: {cause}"))
        })
    }

    fn run<T>(
        &self,
        input: &Input<'_>,
        work: impl FnOnce(&mut Running<'_>) -> Result<T>,
    ) -> Result<T, Failure> {
        let state = State { program: self.program.clone(), instance: None, started: SystemTime::now() };
        let mut store: Store<_> = Guest::store(self.instance.module().engine(), input, state);
        let result =
            guest::instantiate(&self.instance, &self.program.memory, &mut store).and_then(|instance| {
                store.data_mut().abi.instance = Some(instance);
                work(&mut Running::of(store.as_context_mut())?)
            });
        result.map_err(|error| guest::failure(error, store.data()))
    }
}

impl<'a> Running<'a> {
    fn of(store: StoreContextMut<'a, Guest<State>>) -> Result<Self> {
        let State { program, instance, .. } = &store.data().abi;
        let instance = instance.ok_or_else(|| format_err!("it called the host before it had started"))?;
        Ok(Self { instance, program: program.clone(), store })
    }

    fn call<P: WasmParams, R: WasmResults>(&mut self, export: &ModuleExport, parameters: P) -> Result<R> {
        guest::call(&mut self.store, self.instance, export, parameters)
    }

    fn memory(&mut self) -> Result<(&mut [u8], &mut Guest<State>)> {
        let memory = self.store.data().memory.ok_or_else(|| format_err!("the module exports no memory"))?;
        Ok(memory.data_and_store_mut(&mut self.store))
    }

    /// The address of the value.
    fn parse(&mut self, json: &[u8]) -> Result<u32> {
        let (program, length) = (self.program.clone(), u32::try_from(json.len())?);
        let text = self.call(&program.malloc, length)?;
        View(self.memory()?.0).write(text, json)?;
        match self.call(&program.json_parse, (text, length))? {
            0 => bail!("it could not parse the JSON that it was given"),
            value => Ok(value),
        }
    }

    fn dump(&mut self, dumper: &ModuleExport, value: u32) -> Result<Vec<u8>> {
        let text = self.call(dumper, value)?;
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
    fn builtin(&mut self, id: u32, addresses: impl Iterator<Item = u32>) -> Result<u32> {
        let program = self.program.clone();
        let builtin = program.builtins.get(&id).ok_or_else(|| format_err!("it has no builtin {id}"))?;
        let mut arguments = Vec::new();
        for address in addresses {
            let text = self.dump(&program.value_dump, address)?;
            arguments.push(Term::parse(&text, &mut self.store.data_mut().budget)?);
        }
        let Guest { abi, budget, .. } = self.store.data_mut();
        budget.check_time()?;
        match builtin(&arguments, builtins::Context { now: abi.started, budget })? {
            Some(result) => self.parse(result.to_string().as_bytes()),
            None => Ok(0),
        }
    }
}

fn define(linker: &mut Linker<Guest<State>>) -> Result<()> {
    linker.func_wrap(
        "env",
        "opa_abort",
        |mut caller: Caller<'_, Guest<State>>, text: u32| -> Result<()> {
            bail!("{}", excerpt(&Running::of(caller.as_context_mut())?.string(text)?))
        },
    )?;
    // `opa build` takes out calls to `print`, so only OPA's own debugging reaches this.
    linker.func_wrap("env", "opa_println", |_: u32| {})?;
    for arity in 0..=4 {
        // The id and an unused context come before the arguments.
        let signature = FuncType::new(linker.engine(), vec![ValType::I32; arity + 2], [ValType::I32]);
        linker.func_new(
            "env",
            &format!("opa_builtin{arity}"),
            signature,
            |mut caller, values, results| {
                let mut numbers = values.iter().filter_map(Val::i32).map(i32::cast_unsigned);
                let id = numbers.next().unwrap_or_default();
                let result = Running::of(caller.as_context_mut())?.builtin(id, numbers.skip(1))?;
                results.fill(Val::I32(result.cast_signed()));
                Ok(())
            },
        )?;
    }
    Ok(())
}
