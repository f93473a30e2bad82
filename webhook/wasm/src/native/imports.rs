//! The functions that a module imports from `wasmgate_v1`. One that writes to the guest's memory must add
//! to [`Session::written_pages`].

use wasmgate_core::abi::form;
use wasmgate_core::{Failure, excerpt};
use wasmgate_engine::tracking::pages_of;
use wasmtime::{Linker, Result};

use super::handles::Place;
use super::session::Session;
use crate::guest::{Guest, split};

const MODULE: &str = "wasmgate_v1";
/// Past this size a read takes long enough that a run of them could outlast the deadline.
const LARGE: usize = 1 << 16;

type Caller<'a> = crate::guest::Caller<'a, Session>;

pub fn define(linker: &mut Linker<Guest<Session>>) -> Result<()> {
    linker.func_wrap(MODULE, "root", |mut caller: Caller, which: u32| {
        let guest = caller.data_mut();
        guest.abi.root(which, &mut guest.budget)
    })?;
    linker.func_wrap(MODULE, "get", |mut caller: Caller, node: u32, key: u32, length: u32| {
        let (memory, guest) = split(&mut caller)?;
        guest.abi.handles.get(node, memory.bytes(key, length)?, &mut guest.budget)
    })?;
    linker.func_wrap(MODULE, "first", |caller: Caller, node: u32| caller.data().abi.handles.first(node))?;
    linker.func_wrap(MODULE, "next", |caller: Caller, node: u32| caller.data().abi.handles.next(node))?;
    linker.func_wrap(MODULE, "read", read)?;
    linker.func_wrap(MODULE, "lookup", |mut caller: Caller, query: u32, length: u32| {
        let (memory, guest) = split(&mut caller)?;
        guest.budget.check_time()?;
        guest.abi.lookup(memory.bytes(query, length)?, &mut guest.budget)
    })?;
    linker.func_wrap(MODULE, "edit", edit)?;
    linker.func_wrap(MODULE, "report", report)?;
    linker.func_wrap(MODULE, "reply", |mut caller: Caller, json: u32, length: u32| {
        let (memory, guest) = split(&mut caller)?;
        guest.abi.take_json_reply(memory.bytes(json, length)?, &mut guest.budget)
    })?;
    linker.func_wrap(MODULE, "log", |mut caller: Caller, level: u32, text: u32, length: u32| {
        let (memory, guest) = split(&mut caller)?;
        memory.bytes(text, length).map(|text| guest.log.write(level, text))
    })?;
    linker.func_wrap(MODULE, "fail", |mut caller: Caller, text: u32, length: u32| -> Result<()> {
        Err(Failure::Other(excerpt(split(&mut caller)?.0.bytes(text, length)?)).into())
    })?;
    Ok(())
}

fn read(mut caller: Caller, wanted: u32, node: u32, buffer: u32, capacity: u32) -> Result<u32> {
    let (mut memory, guest) = split(&mut caller)?;
    let mut length = 0;
    let mut add = |bytes: &[u8]| {
        let room = (capacity as usize).saturating_sub(length);
        let at = buffer.saturating_add(length.min(capacity as usize) as u32);
        length += bytes.len();
        memory.write(at, &bytes[..bytes.len().min(room)])
    };
    match guest.abi.handles.place(node)? {
        Place::Listing(listing) if wanted == form::JSON => listing.json().try_for_each(add)?,
        place => add(&guest.abi.read(wanted, node, place)?)?,
    }
    guest.abi.written_pages |= pages_of(buffer as usize..buffer as usize + length.min(capacity as usize));
    if length > LARGE {
        guest.budget.check_time()?;
    }
    Ok(length.try_into()?)
}

fn edit(mut caller: Caller, action: u32, node: u32, json: u32, length: u32) -> Result<()> {
    let (memory, guest) = split(&mut caller)?;
    guest.abi.edit(action, node, memory.bytes(json, length)?, &mut guest.budget)
}

fn report(
    mut caller: Caller,
    kind: u32,
    node: u32,
    start: u32,
    end: u32,
    text: u32,
    length: u32,
) -> Result<()> {
    let code = super::code::read(&mut caller)?;
    let (memory, guest) = split(&mut caller)?;
    guest.budget.check_time()?;
    let span = start as usize..end as usize;
    guest.abi.report(kind, node, span, code, memory.bytes(text, length)?, &mut guest.budget)
}
