//! Lets a guest's memory grow a little without a system call.
//!
//! Nearly every guest grows its memory at its first allocation. The host pays one `mprotect` for each
//! step, and one that flushes the TLB to take them back. So the memory is declared larger than the module
//! asks for, and `memory.size` and `memory.grow` answer from a counter until that room is used.

use wasm_encoder::{
    BlockType, ConstExpr, Encode, Function, GlobalType, Instruction, RawSection, SectionId, ValType,
};
use wasmparser::{BinaryReader, FunctionBody, MemoryType, Operator, Parser, Payload, TypeRef};

const PAGES: u64 = 4;
const PAGES_IN_A_MIB: u64 = 16;
const MOST_PAGES: u64 = 1 << 16;

/// The size of each index space, which is the index of what is added to it.
#[derive(Default)]
struct Survey<'a> {
    types: u32,
    functions: u32,
    globals: u32,
    has_global_section: bool,
    memories: Vec<MemoryType>,
    bodies: Vec<FunctionBody<'a>>,
}

/// Nothing, if the module is malformed, never grows its memory, or has an unusual one.
pub fn with_headroom(wasm: &[u8]) -> Option<Vec<u8>> {
    let survey = Survey::of(wasm)?;
    let [MemoryType { initial, maximum: None, memory64: false, shared: false, page_size_log2: None }] =
        survey.memories[..]
    else {
        return None;
    };
    // Limits are whole MiB, so the room must not be what takes a memory to the next one.
    if initial >= MOST_PAGES || !(1..PAGES_IN_A_MIB - PAGES).contains(&(initial % PAGES_IN_A_MIB)) {
        return None;
    }
    let code = survey.code()?;
    let counter = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
    let counter = [encoded(&counter), encoded(&ConstExpr::i32_const(initial as i32))].concat();
    let mut module = wasm_encoder::Module::new();
    let mut write = |id: u8, data: &[u8]| _ = module.section(&RawSection { id, data });
    // The global section's place is after the memory and tag sections, and before all that follow them.
    let mut lone_counter = (!survey.has_global_section).then_some(&counter);
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload.ok()?;
        let Some((id, range)) = payload.as_section() else { continue };
        let follows_globals = (SectionId::Export as u8..=SectionId::DataCount as u8).contains(&id);
        if let Some(counter) = lone_counter.take_if(|_| follows_globals) {
            write(SectionId::Global as u8, &appended(&[0], counter)?);
        }
        let own = wasm.get(range)?;
        match payload {
            Payload::TypeSection(_) => write(id, &appended(own, &I32_TO_I32)?),
            Payload::FunctionSection(_) => write(id, &appended(own, &encoded(&survey.types))?),
            Payload::MemorySection(_) => write(id, &[vec![1, 0], encoded(&(initial + PAGES))].concat()),
            Payload::GlobalSection(_) => write(id, &appended(own, &counter)?),
            Payload::CodeSectionStart { .. } => write(id, &code),
            Payload::CustomSection(_) => {}
            _ => write(id, own),
        }
    }
    Some(module.finish())
}

const I32_TO_I32: [u8; 5] = [0x60, 1, 0x7f, 1, 0x7f];

impl<'a> Survey<'a> {
    fn of(wasm: &'a [u8]) -> Option<Self> {
        let mut survey = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload.ok()? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        survey.types += group.ok()?.types().len() as u32;
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import.ok()?.ty {
                            TypeRef::Func(_) => survey.functions += 1,
                            _ => return None,
                        }
                    }
                }
                Payload::MemorySection(memories) => {
                    survey.memories = memories.into_iter().collect::<Result<_, _>>().ok()?;
                }
                Payload::GlobalSection(globals) => {
                    (survey.globals, survey.has_global_section) = (globals.count(), true)
                }
                Payload::CodeSectionEntry(body) => {
                    survey.functions += 1;
                    survey.bodies.push(body);
                }
                _ => {}
            }
        }
        Some(survey)
    }

    /// The new code section, if any function grows the memory.
    fn code(&self) -> Option<Vec<u8>> {
        let mut section = encoded(&(self.bodies.len() + 1));
        let mut grows = false;
        for body in &self.bodies {
            let (old, start) = (body.as_bytes(), body.range().start);
            let (mut new, mut copied) = (Vec::with_capacity(old.len()), 0);
            let mut operators = body.get_operators_reader().ok()?;
            while !operators.eof() {
                let (operator, offset) = operators.read_with_offset().ok()?;
                let replacement = match operator {
                    Operator::MemorySize { mem: 0 } => Instruction::GlobalGet(self.globals),
                    Operator::MemoryGrow { mem: 0 } => Instruction::Call(self.functions),
                    _ => continue,
                };
                grows |= matches!(replacement, Instruction::Call(_));
                new.extend(&old[copied..offset - start]);
                replacement.encode(&mut new);
                copied = operators.original_position() - start;
            }
            new.extend(&old[copied..]);
            new[..].encode(&mut section);
        }
        grow(self.globals).encode(&mut section);
        grows.then_some(section)
    }
}

/// `memory.grow` for a memory of which the guest knows only as many pages as `counter` says.
fn grow(counter: u32) -> Function {
    let (more, wanted) = (0, 1);
    let mut function = Function::new([(1, ValType::I32)]);
    let mut code = function.instructions();
    code.local_get(more).i32_const(MOST_PAGES as i32).i32_gt_u();
    code.if_(BlockType::Empty).local_get(more).memory_grow(0).return_().end();
    code.global_get(counter).local_get(more).i32_add().local_tee(wanted).memory_size(0).i32_gt_u();
    code.if_(BlockType::Empty).local_get(wanted).memory_size(0).i32_sub().memory_grow(0);
    code.i32_const(-1).i32_eq().if_(BlockType::Empty).i32_const(-1).return_().end().end();
    code.global_get(counter).local_get(wanted).global_set(counter).end();
    function
}

/// A section's list with one more item.
fn appended(list: &[u8], item: &[u8]) -> Option<Vec<u8>> {
    let mut reader = BinaryReader::new(list, 0);
    let count = reader.read_var_u32().ok()?.checked_add(1)?;
    Some([&encoded(&count), &list[reader.current_position()..], item].concat())
}

fn encoded(item: &impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    item.encode(&mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use wasmtime::{Engine, Func, Instance, Module, Store, StoreLimitsBuilder};

    use super::*;

    const FUNCTIONS: &str = r#"
        (func (export "grow") (param i32) (result i32) (call $nothing) (memory.grow (local.get 0)))
        (func (export "size") (result i32)
          (i32.store (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 4)) (i32.const 1))
          (memory.size))"#;

    /// What the guest is told at each step: the result of growing, and then the size.
    fn seen(wasm: &[u8]) -> Vec<(i32, i32)> {
        let module = Module::from_binary(&Engine::default(), wasm).unwrap();
        let mut store = Store::new(module.engine(), StoreLimitsBuilder::new().memory_size(20 << 16).build());
        store.limiter(|limits| limits);
        let nothing = Func::wrap(&mut store, || {});
        let instance = Instance::new(&mut store, &module, &[nothing.into()]).unwrap();
        let grow = instance.get_typed_func(&mut store, "grow").unwrap();
        let size = instance.get_typed_func(&mut store, "size").unwrap();
        let step = |pages: i32| (grow.call(&mut store, pages).unwrap(), size.call(&mut store, ()).unwrap());
        [0, 1, -1, 65536, 100, 2, 3, 0, 12, 1].map(step).into()
    }

    #[test]
    fn a_guest_sees_the_memory_that_it_would_have_seen() {
        for rest in ["", r#"(global i64 (i64.const 7)) (data (i32.const 0) "x")"#] {
            let text =
                format!(r#"(module (import "host" "f" (func $nothing)) (memory 2) {rest} {FUNCTIONS})"#);
            let wasm = wat::parse_str(text).unwrap();
            assert_eq!(seen(&with_headroom(&wasm).unwrap()), seen(&wasm));
            assert_eq!(seen(&wasm)[8..], [(8, 20), (-1, 20)]);
        }
    }

    #[test]
    fn other_modules_are_left_alone() {
        let grows = "(func (drop (memory.grow (i32.const 1))))";
        for (memory, code) in [
            ("(memory 1)", "(func)"),
            ("(memory 1 2)", grows),
            ("(memory 12)", grows),
            ("(memory 32)", grows),
            ("(memory 65536)", grows),
            (r#"(import "host" "m" (memory 1))"#, grows),
        ] {
            assert_eq!(with_headroom(&wat::parse_str(format!("(module {memory} {code})")).unwrap()), None);
        }
        assert_eq!(with_headroom(b"\0asm\x01\0\0\0\x05\xff"), None);
    }
}
