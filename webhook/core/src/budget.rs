//! Limits what one evaluation spends. The guest's memory and what the host holds for it share one limit.

use std::sync::Arc;

use json_patch::PatchOperation;
use serde_json::Value;

use crate::json::{Document, MAX_DEPTH};
use crate::{Failure, Input, Meter};

/// The approximate size of one value in a `serde_json::Value`, with its key and its share of the map.
const BYTES_PER_VALUE: usize = 128;

pub struct Budget {
    pub meter: Arc<Meter>,
    limit_mib: u32,
    bytes_left: usize,
}

impl Budget {
    pub fn new(input: &Input<'_>) -> Self {
        let limits = input.limits;
        Self { meter: input.meter.clone(), limit_mib: limits.memory_mib, bytes_left: limits.memory_bytes() }
    }

    pub fn charge(&mut self, bytes: usize) -> Result<(), Failure> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Failure::OutOfMemory(self.limit_mib))?;
        self.meter.add_bytes(bytes);
        Ok(())
    }

    /// Reads a guest's JSON, charging for the tree before it is built.
    pub fn parse(&mut self, what: &str, json: &[u8]) -> Result<Value, Failure> {
        self.charge(json.len())?;
        let document = Document::parse(json.to_vec()).map_err(|error| format!("{what} is {error}"))?;
        self.charge(document.value_count() * BYTES_PER_VALUE)?;
        self.check_time().map(|()| document.root().to_value())
    }

    /// Applies the operation at `index` of a JSON patch.
    pub fn patch(
        &mut self,
        object: &mut Value,
        index: usize,
        operation: &PatchOperation,
    ) -> Result<(), Failure> {
        self.check_time()?;
        // Repeated copies and moves could grow or deepen the object without limit, so each is charged.
        let source = match operation {
            PatchOperation::Copy(copy) => Some(&copy.from),
            PatchOperation::Move(moved) => Some(&moved.from),
            _ => None,
        };
        if let Some(value) = source.and_then(|from| object.pointer(from.as_str())) {
            self.parse("a value that its patch moves", value.to_string().as_bytes())?;
        }
        if operation.path().count() > MAX_DEPTH {
            return Err(format!("patch[{index}] is nested more than {MAX_DEPTH} deep").into());
        }
        json_patch::patch_unsafe(object, std::slice::from_ref(operation))
            .map_err(|error| format!("patch[{index}] at {}: {}", error.path, error.kind).into())
    }

    /// Costly host functions call this, because the engine interrupts only the guest's own code.
    pub fn check_time(&self) -> Result<(), Failure> {
        self.meter.check()
    }
}
