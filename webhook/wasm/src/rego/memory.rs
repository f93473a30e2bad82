//! OPA's modules import their memory. One that defines it instead is linked once, lives in the
//! instance pool and starts from a copy-on-write image, like any other.

use wasm_encoder::{Encode, MemorySection, MemoryType, Module, RawSection, SectionId};
use wasmparser::{ImportSectionReader, Imports, Parser, Payload, TypeRef};

/// OPA's modules have about ten. Listing millions would take gigabytes before anything validates them.
const MAX_IMPORTS: u32 = 1000;

/// Returns `None` unless OPA built this module.
pub fn with_own_memory(wasm: &[u8]) -> Option<Vec<u8>> {
    let mut payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    let (imports, pages) = payloads.find_map(|payload| match payload {
        Payload::ImportSection(section) if section.count() <= MAX_IMPORTS => {
            Some(without_memory(wasm, section))
        }
        _ => None,
    })??;
    // One memory, with no maximum: the policy's limit is the maximum.
    let mut memories = MemorySection::new();
    memories.memory(MemoryType {
        minimum: pages,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    });
    let (mut module, mut memories) = (Module::new(), Some(memories));
    for payload in Parser::new(0).parse_all(wasm) {
        let Some((id, range)) = payload.ok()?.as_section() else { continue };
        if let Some(memories) = memories.take_if(|_| id >= SectionId::Memory as u8) {
            module.section(&memories);
        }
        let data = if id == SectionId::Import as u8 { &imports } else { wasm.get(range)? };
        module.section(&RawSection { id, data });
    }
    Some(module.finish())
}

/// The section's other imports, and the memory's initial size.
fn without_memory(wasm: &[u8], section: ImportSectionReader<'_>) -> Option<(Vec<u8>, u64)> {
    let end = section.range().end;
    let entries: Vec<_> = section.into_iter_with_offsets().collect::<Result<_, _>>().ok()?;
    let mut kept = Vec::new();
    entries.len().checked_sub(1)?.encode(&mut kept);
    let (mut pages, mut is_opa) = (None, false);
    for (position, (start, entry)) in entries.iter().enumerate() {
        let Imports::Single(_, import) = entry else { return None };
        is_opa |= import.name == "opa_abort";
        match import.ty {
            TypeRef::Memory(memory) if pages.is_none() => pages = Some(memory.initial),
            _ => kept.extend(wasm.get(*start..entries.get(position + 1).map_or(end, |next| next.0))?),
        }
    }
    is_opa.then_some((kept, pages?))
}
