use std::io::Read;

use wasmgate_core::abi::level;
use wasmtime::{Linker, Result};

use super::{BAD_DESCRIPTOR, MODULE, SUCCESS};
use crate::guest::{Caller, Guest, View, split};

const MAX_BUFFERS: u32 = 1024;
const MAX_STDERR: usize = 8192;

pub fn define<T: 'static>(linker: &mut Linker<Guest<T>>) -> Result<()> {
    linker.func_wrap(MODULE, "fd_read", read::<T>)?;
    linker.func_wrap(MODULE, "fd_write", write::<T>)?;
    linker.func_wrap(MODULE, "fd_fdstat_get", |mut caller: Caller<'_, T>, descriptor: u32, out: u32| {
        const CHARACTER_DEVICE: u8 = 2;
        const READ_AND_WRITE: u8 = 0x42;
        if descriptor > 2 {
            return Ok(BAD_DESCRIPTOR);
        }
        let mut status = [0; 24];
        (status[0], status[8]) = (CHARACTER_DEVICE, READ_AND_WRITE);
        split(&mut caller)?.0.write(out, &status).map(|()| SUCCESS)
    })?;
    let on_streams = |descriptor: u32| if descriptor <= 2 { SUCCESS } else { BAD_DESCRIPTOR };
    linker.func_wrap(MODULE, "fd_fdstat_set_flags", move |descriptor: u32, _: u32| on_streams(descriptor))?;
    linker.func_wrap(MODULE, "fd_close", on_streams)?;
    Ok(())
}

fn read<T: 'static>(
    mut caller: Caller<'_, T>,
    descriptor: u32,
    list: u32,
    count: u32,
    out: u32,
) -> Result<u32> {
    if descriptor != 0 {
        return Ok(BAD_DESCRIPTOR);
    }
    let (mut memory, guest) = split(&mut caller)?;
    guest.wasi.stdin.make_contiguous();
    let mut total = 0;
    for (pointer, length) in buffers(&memory, list, count)? {
        total += guest.wasi.stdin.read(memory.bytes_mut(pointer, length as usize)?)? as u32;
    }
    memory.write(out, &total.to_le_bytes()).map(|()| SUCCESS)
}

fn write<T: 'static>(
    mut caller: Caller<'_, T>,
    descriptor: u32,
    list: u32,
    count: u32,
    out: u32,
) -> Result<u32> {
    if !matches!(descriptor, 1 | 2) {
        return Ok(BAD_DESCRIPTOR);
    }
    let (mut memory, guest) = split(&mut caller)?;
    let mut total = 0_u32;
    for (pointer, length) in buffers(&memory, list, count)? {
        let bytes = memory.bytes(pointer, length)?;
        total = total.saturating_add(length);
        if descriptor == 1 {
            guest.budget.charge(bytes.len())?;
            guest.wasi.stdout.extend(bytes);
        } else {
            guest.wasi.stderr.extend(bytes.iter().take(MAX_STDERR - guest.wasi.stderr.len()));
            guest.log.write(level::DEBUG, bytes);
        }
    }
    memory.write(out, &total.to_le_bytes()).map(|()| SUCCESS)
}

fn buffers(memory: &View<'_>, list: u32, count: u32) -> Result<Vec<(u32, u32)>> {
    let words = memory.bytes(list, count.min(MAX_BUFFERS) * 8)?.as_chunks::<4>().0;
    Ok(words.chunks_exact(2).map(|pair| (u32::from_le_bytes(pair[0]), u32::from_le_bytes(pair[1]))).collect())
}
