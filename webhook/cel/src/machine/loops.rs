//! The macros that go through a list or a map.

use super::{Evaluation, Operand, truth, unexpected};
use crate::error::Result;
use crate::library::sorted_by_keys;
use crate::program::{Instruction, LoopKind};
use crate::spending::Spending;
use crate::value::{Cursor, List, MapBuilder};
use crate::{Error, Value};

pub(super) struct Loop<'a> {
    kind: LoopKind,
    cursor: Cursor<'a>,
    is_over_map: bool,
    has_two_variables: bool,
    first_local: usize,
    /// The memory at the start of this turn.
    mark: usize,
    /// The result, once no further element can change it.
    decided: Option<Operand<'a>>,
    /// `all` and `exists` give it only if no element decides.
    error: Option<Error>,
    matches: usize,
    items: Vec<Value<'a>>,
    sort_keys: Vec<Value<'a>>,
    map: Option<MapBuilder<'a>>,
}

impl<'a> Evaluation<'a> {
    pub(super) fn step_loop(&mut self, instruction: &Instruction) -> Result<()> {
        match *instruction {
            Instruction::StartLoop { kind, has_two_variables, end } => {
                match self
                    .pop()
                    .and_then(|range| Loop::new(kind, &range, has_two_variables, self.locals.len()))
                {
                    Ok(started) => self.loops.push(started),
                    Err(error) => return self.finish_with(Err(error), end),
                }
            }
            Instruction::Next { end } => {
                if !self.bind_next()?
                    && let Some(ended) = self.loops.pop()
                {
                    return self.finish_with(ended.result(&self.spending), end);
                }
            }
            Instruction::Filter { next } => match (truth(self.pop()), self.loops.last_mut()) {
                (Err(error), Some(current)) => (current.decided, self.frame.next) = (Some(Err(error)), next),
                (Ok(false), Some(current)) => {
                    self.spending.release(current.mark);
                    self.frame.next = next;
                }
                _ => {}
            },
            Instruction::Collect { next } => {
                let body = self.pop();
                if let Some(current) = self.loops.last_mut() {
                    let element = self.locals[current.first_local].clone();
                    if let Err(error) = current.collect(element, body, &self.spending) {
                        current.decided = Some(Err(error));
                    }
                }
                self.frame.next = next;
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns whether there is another turn.
    fn bind_next(&mut self) -> Result<bool> {
        let Some(current) = self.loops.last_mut() else { return Ok(false) };
        self.locals.truncate(current.first_local);
        current.mark = self.spending.mark();
        let needs_value = current.has_two_variables || !current.is_over_map;
        let next = current.decided.is_none().then(|| current.cursor.next(needs_value, &self.spending));
        let Some((key, value)) = next.flatten().transpose()? else { return Ok(false) };
        if current.has_two_variables || current.is_over_map {
            self.locals.push(Ok(key));
        }
        if needs_value {
            self.locals.push(Ok(value));
        }
        Ok(true)
    }
}

impl<'a> Loop<'a> {
    fn new(kind: LoopKind, range: &Value<'a>, has_two_variables: bool, first_local: usize) -> Result<Self> {
        let cursor = match range {
            Value::List(list) => list.cursor(),
            Value::Map(map) if kind != LoopKind::SortBy => map.cursor(),
            other => return Err(unexpected("a list or a map", other)),
        };
        Ok(Self {
            kind,
            cursor,
            is_over_map: matches!(range, Value::Map(_)),
            has_two_variables,
            first_local,
            mark: 0,
            decided: None,
            error: None,
            matches: 0,
            items: Vec::new(),
            sort_keys: Vec::new(),
            map: matches!(kind, LoopKind::Map | LoopKind::MapEntries).then(|| MapBuilder::new(None)),
        })
    }

    /// `element` is the value of the loop's first variable.
    fn collect(&mut self, element: Operand<'a>, body: Operand<'a>, spending: &Spending<'_>) -> Result<()> {
        if body.as_ref().is_ok_and(Value::holds_no_memory) && self.kind != LoopKind::SortBy {
            spending.release(self.mark);
        }
        match self.kind {
            LoopKind::All | LoopKind::Exists => match truth(body) {
                Ok(value) if value == (self.kind == LoopKind::Exists) => {
                    self.decided = Some(Ok(value.into()))
                }
                Ok(_) => {}
                Err(error) => drop(self.error.get_or_insert(error)),
            },
            LoopKind::ExistsOne => self.matches += usize::from(truth(body)?),
            LoopKind::List => {
                spending.allocate(size_of::<Value<'_>>())?;
                self.items.push(body?);
            }
            LoopKind::SortBy => {
                spending.allocate(2 * size_of::<Value<'_>>())?;
                self.sort_keys.push(body?);
                self.items.push(element?);
            }
            LoopKind::Map => self.insert(element?, body?, spending)?,
            LoopKind::MapEntries => match body? {
                Value::Map(entries) => entries
                    .entries(spending)
                    .try_for_each(|entry| entry.and_then(|(key, value)| self.insert(key, value, spending)))?,
                other => return Err(unexpected("a map", &other)),
            },
        }
        Ok(())
    }

    fn insert(&mut self, key: Value<'a>, value: Value<'a>, spending: &Spending<'_>) -> Result<()> {
        let is_new = self.map.get_or_insert_default().insert(key, value, spending)?;
        if is_new { Ok(()) } else { Err("two entries of the new map have the same key".into()) }
    }

    fn result(self, spending: &Spending<'_>) -> Operand<'a> {
        if let Some(result) = self.decided.or(self.error.map(Err)) {
            return result;
        }
        match self.kind {
            LoopKind::All | LoopKind::Exists => Ok((self.kind == LoopKind::All).into()),
            LoopKind::ExistsOne => Ok((self.matches == 1).into()),
            LoopKind::List => List::build(self.items.into_iter().map(Ok), spending),
            LoopKind::SortBy => sorted_by_keys(&self.items, &self.sort_keys, spending),
            LoopKind::Map | LoopKind::MapEntries => Ok(self.map.unwrap_or_default().build()),
        }
    }
}
