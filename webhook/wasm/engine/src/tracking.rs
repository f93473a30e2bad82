//! Rewrites a small policy so that it records which pages it writes. The host can then put an instance back
//! as it was new, which costs much less than making another.

use std::ops::Range;

use wasm_encoder::{
    CodeSection, ConstExpr, Encode, ExportKind, Function, GlobalType, InstructionSink, Module, RawSection,
    SectionId, ValType,
};
use wasmparser::types::TypesRef;
use wasmparser::{FunctionBody, Operator, Parser, Payload, SectionLimited, TypeRef, Validator, WasmFeatures};
use wasmtime::Result;

/// Starts the names of the exports that are added: one for each mutable global, and [`WRITTEN_PAGES`].
/// It is part of the compile cache's keys, so change the number whenever the rewrite changes.
pub const PREFIX: &str = "wasmgate:1:";
/// An `i64` whose bit N stands for every page whose number is N modulo 64.
pub const WRITTEN_PAGES: &str = "wasmgate:1:written";
pub const PAGE_BYTES: usize = 1 << PAGE_SHIFT;
/// A store that is recorded for one page may end this far into the next.
pub const OVERHANG_BYTES: usize = NEAR_BYTES as usize + size_of::<u64>();

const PAGE_SHIFT: i32 = 12;
/// Offsets are rounded down to this, so that the stores to one struct or stack frame share their arithmetic.
const NEAR_BYTES: u64 = 128;
/// With these features, an instance changes only by stores, `memory.fill`, `memory.copy`, `memory.grow` and
/// numeric globals. Any other instruction that could leave a trace fails validation.
const FEATURES: WasmFeatures = WasmFeatures::LIME1;
const MAX_MODULE_BYTES: usize = 2 << 20;
/// In wasm's pages of 64 KiB. In a larger memory, one bit would stand for too much.
const MAX_MEMORY_PAGES: u64 = 8;
/// Each is restored after every evaluation.
const MAX_MUTABLE_GLOBALS: usize = 16;
/// A compile's memory goes by the largest function, and the records must not take a module past the limit.
const MAX_ADDED_FUNCTION_BYTES: usize = 128 << 10;

/// Returns `None` for a module that must have a new instance for each call.
pub fn track_writes(wasm: &[u8]) -> Option<Vec<u8>> {
    if wasm.len() > MAX_MODULE_BYTES || has_reserved_export(wasm) || !is_suitable(wasm).ok()? {
        return None;
    }
    let validate = |wasm| Validator::new_with_features(FEATURES).validate_all(wasm).ok();
    let tracked = rewrite(wasm, validate(wasm)?.as_ref()).ok()?;
    // The additions may take a function past one of wasm's own limits.
    validate(&tracked).is_some().then_some(tracked)
}

/// Such a module is never rewritten, so its exports say nothing about its writes.
pub fn has_reserved_export(wasm: &[u8]) -> bool {
    Parser::new(0).parse_all(wasm).map_while(Result::ok).any(|payload| {
        matches!(payload, Payload::ExportSection(exports)
            if exports.clone().into_iter().map_while(Result::ok).any(|it| it.name.starts_with(PREFIX)))
    })
}

/// The bits of [`WRITTEN_PAGES`] for these bytes.
pub fn pages_of(bytes: Range<usize>) -> u64 {
    let pages = bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES);
    pages.take(64).fold(0, |bits, page| bits | 1 << (page % 64))
}

fn is_suitable(wasm: &[u8]) -> Result<bool> {
    let (mut is_policy, mut is_small) = (false, false);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            // The host does not record what WASI writes.
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    if import.module != "wasmgate_v1" || !matches!(import.ty, TypeRef::Func(_)) {
                        return Ok(false);
                    }
                }
            }
            Payload::MemorySection(memories) => {
                is_small = memories.into_iter().all(|it| it.is_ok_and(|it| it.initial <= MAX_MEMORY_PAGES));
            }
            Payload::GlobalSection(globals) => {
                let mutable = globals.into_iter().map_while(Result::ok).filter(|it| it.ty.mutable);
                if mutable.count() > MAX_MUTABLE_GLOBALS {
                    return Ok(false);
                }
            }
            Payload::ExportSection(exports) => {
                is_policy =
                    exports.into_iter().map_while(Result::ok).any(|it| it.name == "wasmgate_evaluate");
            }
            // It would see only the first request.
            Payload::StartSection { .. } => return Ok(false),
            _ => {}
        }
    }
    Ok(is_policy && is_small)
}

fn rewrite(wasm: &[u8], types: TypesRef<'_>) -> Result<Vec<u8>> {
    let written = types.global_count();
    let (mut module, mut globals) = (Module::new(), Entries::default());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            // A module may have no such section, so it is written before the next, which a policy always has.
            Payload::GlobalSection(section) => globals = Entries::of(wasm, &section),
            Payload::ExportSection(section) => {
                let mutable = |val_type| GlobalType { val_type, mutable: true, shared: false };
                globals.add(&[&mutable(ValType::I64), &ConstExpr::i64_const(0)]);
                globals.add(&[&mutable(ValType::I32), &ConstExpr::i32_const(0)]);
                globals.write(SectionId::Global, &mut module);
                let mut exports = Entries::of(wasm, &section);
                exports.add(&[&WRITTEN_PAGES, &ExportKind::Global, &written]);
                for index in (0..written).filter(|index| types.global_at(*index).mutable) {
                    exports.add(&[&format!("{PREFIX}{index}").as_str(), &ExportKind::Global, &index]);
                }
                exports.write(SectionId::Export, &mut module);
            }
            Payload::CodeSectionStart { count, range, .. } => {
                let bodies = SectionLimited::new(wasmparser::BinaryReader::new(&wasm[range], 0))?;
                let mut code = CodeSection::new();
                for (index, body) in (types.function_count() - count..).zip(bodies) {
                    let parameters = types[types.core_function_at(index)].unwrap_func().params().len();
                    code.function(&with_records(&body?, parameters as u32, written)?);
                }
                module.section(&code);
            }
            Payload::CustomSection(_) => {}
            other => {
                if let Some((id, range)) = other.as_section() {
                    module.section(&RawSection { id, data: &wasm[range] });
                }
            }
        }
    }
    Ok(module.finish())
}

/// The entries of a section, as bytes.
#[derive(Default)]
struct Entries {
    count: u32,
    bytes: Vec<u8>,
}

impl Entries {
    fn of<T>(wasm: &[u8], section: &SectionLimited<'_, T>) -> Self {
        Self {
            count: section.count(),
            bytes: wasm[section.original_position()..section.range().end].to_vec(),
        }
    }

    fn add(&mut self, parts: &[&dyn Encode]) {
        parts.iter().for_each(|part| part.encode(&mut self.bytes));
        self.count += 1;
    }

    fn write(&self, id: SectionId, module: &mut Module) {
        let mut data = Vec::new();
        self.count.encode(&mut data);
        data.extend(&self.bytes);
        module.section(&RawSection { id: id.into(), data: &data });
    }
}

/// The added locals of a function, which hold an instruction's operands, and the added globals.
struct Recorder {
    address: u32,
    length: u32,
    i32: u32,
    i64: u32,
    f32: u32,
    f64: u32,
    written: u32,
    /// Always zero, which the compiler cannot know. Mixed into an address, it stops the compiler from keeping
    /// the arithmetic across a call, which would make stack frames several times larger.
    zero: u32,
}

fn with_records(body: &FunctionBody<'_>, parameters: u32, written: u32) -> Result<Function> {
    use Operator::*;

    let mut locals = Vec::new();
    for local in body.get_locals_reader()? {
        let (count, kind) = local?;
        let kind = match kind {
            wasmparser::ValType::I32 => ValType::I32,
            wasmparser::ValType::I64 => ValType::I64,
            wasmparser::ValType::F32 => ValType::F32,
            wasmparser::ValType::F64 => ValType::F64,
            other => wasmtime::bail!("a local of type {other}"),
        };
        locals.push((count, kind));
    }
    let first = parameters + locals.iter().map(|(count, _)| count).sum::<u32>();
    locals.extend([(3, ValType::I32), (1, ValType::I64), (1, ValType::F32), (1, ValType::F64)]);
    let [address, length, i32, i64, f32, f64] = std::array::from_fn(|position| first + position as u32);
    let recorder = Recorder { address, length, i32, i64, f32, f64, written, zero: written + 1 };

    let (mut function, mut operators) = (Function::new(locals), body.get_operators_reader()?);
    let offset = body.range().start;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        let code = &mut function.instructions();
        match operator {
            I32Store { memarg } | I32Store8 { memarg } | I32Store16 { memarg } => {
                recorder.store(code, recorder.i32, memarg.offset);
            }
            I64Store { memarg } | I64Store8 { memarg } | I64Store16 { memarg } | I64Store32 { memarg } => {
                recorder.store(code, recorder.i64, memarg.offset);
            }
            F32Store { memarg } => recorder.store(code, recorder.f32, memarg.offset),
            F64Store { memarg } => recorder.store(code, recorder.f64, memarg.offset),
            MemoryFill { .. } | MemoryCopy { .. } => recorder.bulk_write(code),
            _ => {}
        }
        function.raw(body.as_bytes()[start - offset..operators.original_position() - offset].iter().copied());
    }
    wasmtime::ensure!(
        function.byte_len() <= body.as_bytes().len() + MAX_ADDED_FUNCTION_BYTES,
        "too many writes"
    );
    Ok(function)
}

/// Each method leaves the operands as it finds them. A shift or a rotation takes its count modulo 64.
impl Recorder {
    /// `written |= 1 << page(address + offset)`
    fn store(&self, code: &mut InstructionSink<'_>, value: u32, offset: u64) {
        code.local_set(value);
        self.copy_address(code).local_get(value);
        code.i64_const(1).local_get(self.address).i32_const((offset - offset % NEAR_BYTES) as i32).i32_add();
        code.i32_const(PAGE_SHIFT).i32_shr_u().i64_extend_i32_u().i64_shl();
        self.record(code);
    }

    /// `written |= ((2 << min(further_pages, 63)) - 1).rotate_left(page(address))`
    fn bulk_write(&self, code: &mut InstructionSink<'_>) {
        code.local_set(self.length).local_set(self.i32);
        self.copy_address(code).local_get(self.i32).local_get(self.length);
        code.i64_const(2).local_get(self.address).i32_const(PAGE_BYTES as i32 - 1).i32_and();
        code.local_get(self.length).i32_add().i32_const(PAGE_SHIFT).i32_shr_u().local_tee(self.length);
        code.i32_const(63).local_get(self.length).i32_const(63).i32_lt_u().select();
        code.i64_extend_i32_u().i64_shl().i64_const(1).i64_sub();
        code.local_get(self.address).i32_const(PAGE_SHIFT).i32_shr_u().i64_extend_i32_u().i64_rotl();
        self.record(code);
    }

    fn copy_address<'a, 'b>(&self, code: &'a mut InstructionSink<'b>) -> &'a mut InstructionSink<'b> {
        code.local_tee(self.address).local_get(self.address);
        code.global_get(self.zero).i32_xor().local_set(self.address)
    }

    fn record(&self, code: &mut InstructionSink<'_>) {
        code.global_get(self.written).i64_or().global_set(self.written);
    }
}
