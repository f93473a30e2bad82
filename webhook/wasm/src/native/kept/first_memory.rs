//! A module's memory as it is before its first instruction.

use wasmgate_engine::tracking::{OVERHANG_BYTES, PAGE_BYTES};

type Page = [u8; PAGE_BYTES];

static ZEROS: Page = [0; PAGE_BYTES];

/// Most pages are zeros, and take no room here.
pub struct FirstMemory(Vec<Option<Box<Page>>>);

impl FirstMemory {
    pub fn of(memory: &[u8]) -> Self {
        Self(memory.as_chunks().0.iter().map(|page| (*page != ZEROS).then(|| Box::new(*page))).collect())
    }

    /// Undoes the writes to these pages. Returns `None` if the memory has grown, which cannot be undone.
    pub fn restore(&self, memory: &mut [u8], written_pages: u64) -> Option<()> {
        let pages: &mut [Page] = memory.as_chunks_mut().0;
        (pages.len() == self.0.len()).then_some(())?;
        for (number, (page, first)) in pages.iter_mut().zip(&self.0).enumerate() {
            let is_in = |bits: u64| bits >> (number % 64) & 1 == 1;
            let length = match (is_in(written_pages), is_in(written_pages.rotate_left(1))) {
                (true, _) => PAGE_BYTES,
                (false, true) => OVERHANG_BYTES,
                (false, false) => continue,
            };
            let (bytes, first) = (&mut page[..length], &first.as_deref().unwrap_or(&ZEROS)[..length]);
            // Writing to a page that was only suspected would make it take memory.
            if bytes != first {
                bytes.copy_from_slice(first);
            }
        }
        debug_assert!(Self::of(memory).0 == self.0, "a write to a guest's memory was not recorded");
        Some(())
    }
}
