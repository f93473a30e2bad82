//! OPA's modules import their memory. One that defines it instead is linked once, lives in the
//! instance pool and starts from a copy-on-write image, like any other.

use wasmparser::{ImportSectionReader, Imports, Parser, Payload, TypeRef};

const IMPORT_SECTION: u8 = 2;
const MEMORY_SECTION: u8 = 5;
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
    let mut memory = Some([vec![1, 0], leb128(pages)].concat());
    let mut module = wasm[..8].to_vec();
    let mut write = |id: u8, contents: &[u8]| {
        module.push(id);
        module.extend(leb128(contents.len() as u64));
        module.extend(contents);
    };
    for payload in Parser::new(0).parse_all(wasm) {
        let Some((id, range)) = payload.ok()?.as_section() else { continue };
        if let Some(memory) = memory.take_if(|_| id >= MEMORY_SECTION) {
            write(MEMORY_SECTION, &memory);
        }
        write(id, if id == IMPORT_SECTION { &imports } else { wasm.get(range)? });
    }
    Some(module)
}

/// The section's other imports, and the memory's initial size.
fn without_memory(wasm: &[u8], section: ImportSectionReader<'_>) -> Option<(Vec<u8>, u64)> {
    let end = section.range().end;
    let entries: Vec<_> = section.into_iter_with_offsets().collect::<Result<_, _>>().ok()?;
    let mut kept = leb128(entries.len().checked_sub(1)? as u64);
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

fn leb128(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}
