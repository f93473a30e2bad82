//! Limits what one evaluation spends. The guest's memory and what the host holds for it share one limit.

use std::sync::Arc;

use serde_json::Value;

use crate::json::Document;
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

    /// Costly host functions call this, because the engine interrupts only the guest's own code.
    pub fn check_time(&self) -> Result<(), Failure> {
        self.meter.check()
    }
}
