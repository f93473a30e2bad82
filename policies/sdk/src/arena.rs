//! The allocator of the `arena` feature. An evaluation is short and starts from clean memory, so its first
//! allocations are cut from a fixed buffer. Most then never grow the memory, which costs the host two system calls.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

const BYTES: usize = 48 << 10;

#[cfg(target_family = "wasm")]
#[global_allocator]
static ARENA: Arena = Arena::new();

struct Arena {
    used: AtomicUsize,
    buffer: UnsafeCell<[u8; BYTES]>,
}

// SAFETY: `used` changes atomically, and gives each allocation a part of the buffer that no other has.
unsafe impl Sync for Arena {}

impl Arena {
    const fn new() -> Self {
        Self { used: AtomicUsize::new(0), buffer: UnsafeCell::new([0; BYTES]) }
    }

    fn start(&self) -> *mut u8 {
        self.buffer.get().cast()
    }

    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        block.addr().checked_sub(self.start().addr()).filter(|offset| *offset < BYTES)
    }

    /// Only the newest block can change its size where it is.
    fn resize(&self, offset: usize, old: usize, new: usize) -> bool {
        new <= BYTES - offset
            && self.used.compare_exchange(offset + old, offset + new, AcqRel, Acquire).is_ok()
    }
}

// SAFETY: a block is either an aligned part of the buffer that is in no other block, or the system's.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let used = self.used.load(Acquire);
        let padding = (self.start().addr() + used).wrapping_neg() & (layout.align() - 1);
        if self.resize(used, 0, padding + layout.size()) {
            return self.start().wrapping_add(used + padding);
        }
        // SAFETY: the caller's promises hold for the system's allocator too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.offset_of(block) {
            Some(offset) => _ = self.resize(offset, layout.size(), 0),
            // SAFETY: a block outside the buffer is the system's.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match self.offset_of(block) {
            Some(offset) if self.resize(offset, layout.size(), size) => block,
            // SAFETY: the caller promises a valid size, and two live blocks do not overlap.
            Some(_) => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
            // SAFETY: a block outside the buffer is the system's.
            None => unsafe { System.realloc(block, layout, size) },
        }
    }
}

#[test]
fn blocks_keep_their_contents_inside_and_beyond_the_buffer() {
    let (arena, mut live) = (Arena::new(), Vec::<(*mut u8, Layout, u8)>::new());
    // SAFETY: each block is used within its layout, and freed at most once.
    unsafe {
        for round in 0..2000_usize {
            let (size, mark) = (1 + round * 37 % 300, round as u8);
            let mut layout = Layout::from_size_align(size, 1 << (round % 7)).unwrap();
            let mut block = arena.alloc(layout);
            block.write_bytes(mark, size);
            live.push((block, layout, mark));
            if round % 3 == 0 {
                let (old, old_layout, mark) =
                    live.swap_remove(if round % 2 == 0 { live.len() - 1 } else { 0 });
                layout = Layout::from_size_align(size + 9, old_layout.align()).unwrap();
                block = arena.realloc(old, old_layout, layout.size());
                let kept = old_layout.size().min(layout.size());
                block.add(kept).write_bytes(mark, layout.size() - kept);
                live.push((block, layout, mark));
            }
            if round % 5 == 0 {
                live.pop().into_iter().for_each(|(block, layout, _)| arena.dealloc(block, layout));
            }
        }
        let inside = live.iter().filter(|(block, ..)| arena.offset_of(*block).is_some()).count();
        assert!(0 < inside && inside < live.len());
        for (block, layout, mark) in live {
            assert_eq!(block.addr() % layout.align(), 0);
            assert_eq!(std::slice::from_raw_parts(block, layout.size()), vec![mark; layout.size()]);
            arena.dealloc(block, layout);
        }
    }
}
