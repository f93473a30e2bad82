//! The code that a guest gives the report that it is making.

use wasmgate_core::abi::code;
use wasmtime::{Error, Result, format_err};

use super::session::Session;
use crate::guest::{Caller, split};

pub fn read(caller: &mut Caller<'_, Session>) -> Result<Option<String>> {
    let Some(export) = caller.get_export(code::EXPORT) else { return Ok(None) };
    let address = export.into_global().and_then(|global| global.get(&mut *caller).i32());
    let address = address.ok_or_else(|| format_err!("{} must be a global of type i32", code::EXPORT))?;
    let (memory, _) = split(caller)?;
    let pair = u64::from_le_bytes(memory.bytes(address.cast_unsigned(), 8)?.try_into()?);
    code::parse(memory.bytes(pair as u32, (pair >> 32) as u32)?).map_err(Error::msg)
}
