//! Numbers the places that a guest can name. A handle is a position and, in its low bits, a kind.

use std::ops::Range;
use std::sync::Arc;

use wasmgate_core::abi::{NOWHERE, kind};
use wasmgate_core::json::{Document, MAX_DEPTH, Node};
use wasmgate_core::{Budget, Path, Step};
use wasmtime::{Result, bail, format_err};

#[derive(Default)]
pub struct Handles {
    /// Each document, with the position of its root. Positions run on from one document to the next.
    documents: Vec<(u32, Arc<Document>)>,
    next_position: u32,
    /// Members that were asked for and are not there: the parent's handle, and the key in `absent_keys`.
    absent: Vec<(u32, Range<usize>)>,
    absent_keys: Vec<u8>,
}

/// A node, and the position of its document's root.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub node: Node<'a>,
    base: u32,
}

impl Present<'_> {
    /// The handle of another node of the same document.
    pub fn handle_of(self, node: Node<'_>) -> u32 {
        (self.base + node.index()) << kind::BITS | node.kind()
    }
}

impl Handles {
    /// Returns the handle of the document's root. The memory limit keeps positions within their 29 bits.
    pub fn add(&mut self, document: &Arc<Document>) -> u32 {
        self.add_node(document, document.root())
    }

    pub fn add_node(&mut self, document: &Arc<Document>, node: Node<'_>) -> u32 {
        let base = self.next_position;
        self.next_position += document.value_count() as u32;
        self.documents.push((base, document.clone()));
        Present { node, base }.handle_of(node)
    }

    #[inline]
    pub fn present(&self, handle: u32) -> Result<Option<Present<'_>>> {
        if handle & kind::MASK == kind::ABSENT {
            return Ok(None);
        }
        let position = handle >> kind::BITS;
        let holder = self.documents.partition_point(|(base, _)| *base <= position).checked_sub(1);
        let found = holder.and_then(|holder| {
            let (base, document) = &self.documents[holder];
            Some(Present { node: document.node(position - base)?, base: *base })
        });
        found.map(Some).ok_or_else(|| invalid(handle))
    }

    pub fn get(&mut self, handle: u32, key: &[u8], budget: &mut Budget) -> Result<u32> {
        if handle == NOWHERE {
            return Ok(NOWHERE);
        }
        if let Some(parent) = self.present(handle)?
            && let Some(member) = parent.node.get(key)
        {
            return Ok(parent.handle_of(member));
        }
        budget.charge(2 * (key.len() + size_of::<(u32, Range<usize>)>()))?;
        let start = self.absent_keys.len();
        self.absent_keys.extend(key);
        self.absent.push((handle, start..self.absent_keys.len()));
        Ok((self.absent.len() as u32) << kind::BITS)
    }

    pub fn absent_key(&self, handle: u32) -> Option<&[u8]> {
        self.absent_entry(handle).map(|(_, key)| key)
    }

    /// The path from `root` to the handle's place, if that is inside `root`.
    pub fn path(&self, root: Node<'_>, mut handle: u32) -> Result<Option<Path>> {
        let mut absent_steps = Vec::new();
        let present = loop {
            if let Some(present) = self.present(handle)? {
                break present;
            }
            if handle == NOWHERE {
                return Ok(None);
            }
            let (parent, key) = self.absent_entry(handle).ok_or_else(|| invalid(handle))?;
            if absent_steps.len() == MAX_DEPTH {
                bail!("the module named a place nested more than {MAX_DEPTH} deep");
            }
            absent_steps.push(Step::Key(String::from_utf8_lossy(key).into_owned()));
            handle = parent;
        };
        Ok(root
            .path_to(present.node)
            .map(|path| Path(path.0.into_iter().chain(absent_steps.into_iter().rev()).collect())))
    }

    fn absent_entry(&self, handle: u32) -> Option<(u32, &[u8])> {
        let (parent, key) = self.absent.get(((handle >> kind::BITS) as usize).checked_sub(1)?)?;
        Some((*parent, &self.absent_keys[key.clone()]))
    }
}

#[cold]
fn invalid(handle: u32) -> wasmtime::Error {
    format_err!("the module passed {handle}, which is not a handle")
}
