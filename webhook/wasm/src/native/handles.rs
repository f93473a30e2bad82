//! Numbers the places that a guest can name. A handle is a position and, in its low bits, a kind.

use std::ops::Range;
use std::sync::Arc;

use wasmgate_core::abi::{NOWHERE, kind};
use wasmgate_core::json::{Document, MAX_DEPTH, Node};
use wasmgate_core::{Budget, Listing, Path, Step};
use wasmtime::{Result, bail, format_err};

const POSITIONS: usize = 1 << (u32::BITS - kind::BITS);

#[derive(Default)]
pub struct Handles {
    /// Each with its first position. Positions run on from one to the next.
    parts: Vec<(u32, Part)>,
    next_position: u32,
    /// Members that were asked for and are not there: the parent's handle, and the key in `absent_keys`.
    absent: Vec<(u32, Range<usize>)>,
    absent_keys: Vec<u8>,
}

enum Part {
    Document(Arc<Document>),
    /// The list itself has the first position, and the values of its objects follow.
    Listing(Arc<Listing>),
}

/// What a handle names.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Absent,
    Value(Present<'a>),
    Listing(&'a Listing),
}

/// A node, and the position of its document's root.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub node: Node<'a>,
    base: u32,
    /// Whether it is an object of a listing, and another follows it.
    has_next_object: bool,
}

impl Present<'_> {
    /// The handle of another node of the same document.
    fn handle_of(self, node: Node<'_>) -> u32 {
        handle(self.base + node.index(), node.kind())
    }
}

fn handle(position: u32, kind: u32) -> u32 {
    position << kind::BITS | kind
}

impl Handles {
    /// Returns the handle of the document's root. The request, the settings and the facts always fit.
    pub fn add(&mut self, document: &Arc<Document>) -> u32 {
        self.add_node(document, document.root())
    }

    pub fn add_node(&mut self, document: &Arc<Document>, node: Node<'_>) -> u32 {
        handle(
            self.push(Part::Document(document.clone()), document.value_count()) + node.index(),
            node.kind(),
        )
    }

    pub fn add_listing(&mut self, listing: Arc<Listing>) -> Result<u32> {
        let values = 1 + listing.value_count();
        if self.next_position as usize + values > POSITIONS {
            bail!("its lookups hold more than {POSITIONS} values in all");
        }
        Ok(handle(self.push(Part::Listing(listing), values), kind::ARRAY))
    }

    fn push(&mut self, part: Part, values: usize) -> u32 {
        let base = self.next_position;
        self.next_position += values as u32;
        self.parts.push((base, part));
        base
    }

    #[inline]
    pub fn place(&self, handle: u32) -> Result<Place<'_>> {
        if handle & kind::MASK == kind::ABSENT {
            return Ok(Place::Absent);
        }
        let position = handle >> kind::BITS;
        let holder = self.parts.partition_point(|(base, _)| *base <= position).checked_sub(1);
        let found = holder.and_then(|holder| match self.parts[holder] {
            (base, Part::Document(ref document)) => Some(Place::Value(Present {
                node: document.node(position - base)?,
                base,
                has_next_object: false,
            })),
            (base, Part::Listing(ref listing)) if position == base => Some(Place::Listing(listing)),
            (base, Part::Listing(ref listing)) => {
                let (node, start) = listing.value_at((position - base - 1) as usize)?;
                let has_next_object = node.index() == 0 && start + node.value_count() < listing.value_count();
                Some(Place::Value(Present { node, base: base + 1 + start as u32, has_next_object }))
            }
        });
        found.ok_or_else(|| invalid(handle))
    }

    pub fn first(&self, parent: u32) -> Result<u32> {
        Ok(match self.place(parent)? {
            Place::Value(parent) => parent.node.first_child().map_or(NOWHERE, |it| parent.handle_of(it)),
            Place::Listing(listing) if !listing.objects().is_empty() => {
                handle((parent >> kind::BITS) + 1, kind::OBJECT)
            }
            _ => NOWHERE,
        })
    }

    pub fn next(&self, before: u32) -> Result<u32> {
        Ok(match self.place(before)? {
            Place::Value(before) if before.has_next_object => {
                handle(before.base + before.node.value_count() as u32, kind::OBJECT)
            }
            Place::Value(before) => before.node.next_sibling().map_or(NOWHERE, |it| before.handle_of(it)),
            _ => NOWHERE,
        })
    }

    pub fn get(&mut self, handle: u32, key: &[u8], budget: &mut Budget) -> Result<u32> {
        if handle == NOWHERE {
            return Ok(NOWHERE);
        }
        if let Place::Value(parent) = self.place(handle)?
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
            match self.place(handle)? {
                Place::Value(present) => break present,
                Place::Absent if handle != NOWHERE => {}
                _ => return Ok(None),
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
