//! A copy of an instance's memory, which later instances map copy-on-write. They share its pages, and
//! none sees what another writes.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, Range};

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};
use wasmtime::{Result, Store, ensure, format_err};

use crate::guest::Guest;

const WASM_PAGE: usize = 64 << 10;
/// The instance gives back its memory in steps of this size, so that saving it does not double it.
const STEP: usize = 64 * WASM_PAGE;
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const IN_PLACE: MapFlags = MapFlags::PRIVATE.union(MapFlags::FIXED);

pub struct Image {
    /// The pages that a new instance starts with. They are copied, since wasmtime has a mapping of its own there.
    start: Vec<u8>,
    /// The pages that the memory has grown by.
    rest: File,
    size: usize,
}

/// A store whose memory may have an image mapped into it.
pub struct Mapped<T: 'static> {
    store: ManuallyDrop<Store<Guest<T>>>,
    range: Range<usize>,
}

impl Image {
    /// `initial_size` is the size that the memory had when the instance was new.
    pub fn take<T>(mut store: Store<Guest<T>>, initial_size: usize) -> Result<Self> {
        let memory = memory_of(&mut store)?;
        let (size, (start, grown)) = (memory.len(), memory.split_at_mut(initial_size));
        let mut rest = anonymous_file()?;
        for pages in grown.chunks_mut(STEP) {
            rest.write_all(pages)?;
            clear(pages)?;
        }
        Ok(Self { start: start.to_vec(), rest, size })
    }
}

impl<T: Send> Mapped<T> {
    pub fn new(store: Store<Guest<T>>) -> Self {
        Self { store: ManuallyDrop::new(store), range: 0..0 }
    }

    /// For a new instance of the module that the image was taken from. The image does not count towards its limit.
    pub fn restore(&mut self, image: &Image) -> Result<()> {
        let size = memory_of(&mut self.store)?.len();
        ensure!(size == image.start.len(), "the module's memory starts with another size each time");
        self.store.data_mut().shared_bytes = image.size;
        if let Some(memory) = self.store.data().memory {
            memory.grow(&mut *self.store, ((image.size - size) / WASM_PAGE) as u64)?;
        }
        let (start, grown) = memory_of(&mut self.store)?.split_at_mut(size);
        start.copy_from_slice(&image.start);
        if !grown.is_empty() {
            self.range = size..image.size;
            // SAFETY: these are whole pages of the instance's own memory, which is borrowed exclusively. They stay
            // readable and writable, the file is as long as they are, and nothing writes to it any more.
            unsafe { mmap(grown.as_mut_ptr().cast(), grown.len(), READ_WRITE, IN_PLACE, &image.rest, 0) }?;
        }
        Ok(())
    }
}

/// The pool hands the memory to another module next, and would take the image's pages for zeros.
impl<T> Drop for Mapped<T> {
    fn drop(&mut self) {
        let range = self.range.clone();
        if !range.is_empty()
            && let Err(error) = memory_of(&mut self.store).and_then(|memory| Ok(clear(&mut memory[range])?))
        {
            return tracing::error!("an instance cannot be cleaned, and will not be used again: {error}");
        }
        // SAFETY: the store is not used after this.
        unsafe { ManuallyDrop::drop(&mut self.store) }
    }
}

impl<T> Deref for Mapped<T> {
    type Target = Store<Guest<T>>;

    fn deref(&self) -> &Self::Target {
        &self.store
    }
}

impl<T> DerefMut for Mapped<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.store
    }
}

fn memory_of<T>(store: &mut Store<Guest<T>>) -> Result<&mut [u8]> {
    Ok(store.data().memory.ok_or_else(|| format_err!("the module exports no memory"))?.data_mut(store))
}

/// Puts fresh pages of zeros in the place of whole wasm pages.
fn clear(pages: &mut [u8]) -> io::Result<()> {
    // SAFETY: the pages are borrowed exclusively, and stay readable and writable.
    unsafe { mmap_anonymous(pages.as_mut_ptr().cast(), pages.len(), READ_WRITE, IN_PLACE) }?;
    Ok(())
}

/// A container's file system may be read-only.
#[cfg(target_os = "linux")]
fn anonymous_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("wasmgate-image", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn anonymous_file() -> io::Result<File> {
    tempfile::tempfile()
}

#[cfg(test)]
mod tests {
    use wasmtime::Module;

    use super::*;
    use crate::guest::{Linked, while_loading};

    #[test]
    fn an_instance_sees_the_image_and_nothing_of_the_one_before() {
        let runtime = crate::Runtime::new(None).expect("an engine");
        let wasm = wat::parse_str(r#"(module (memory (export "memory") 1))"#).expect("a module");
        let module = Module::new(&runtime.engine, wasm).expect("a module");
        let linked = Linked::new(&module, |_| Ok(())).expect("no imports");
        let result = while_loading(async |input| {
            let instance = async |more_pages| {
                let mut store = linked.store(input, ());
                linked.instantiate(&mut store).await?;
                store.data().memory.expect("it is exported").grow(&mut store, more_pages)?;
                Ok::<_, wasmtime::Error>(store)
            };
            let mut first = instance(100).await?;
            memory_of(&mut first)?.fill(7);
            let image = Image::take(first, WASM_PAGE)?;
            for _ in 0..3 {
                let mut restored = Mapped::new(instance(0).await?);
                restored.restore(&image)?;
                assert!(memory_of(&mut restored)? == vec![7; 101 * WASM_PAGE]);
                memory_of(&mut restored)?[..50 * WASM_PAGE].fill(8);
                drop(restored);
                assert!(memory_of(&mut instance(100).await?)? == vec![0; 101 * WASM_PAGE]);
            }
            Ok::<_, wasmtime::Error>(())
        });
        result.expect("no step fails");
    }
}
