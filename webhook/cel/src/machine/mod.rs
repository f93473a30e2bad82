//! Runs programs.

mod access;
mod loops;

use std::future::poll_fn;
use std::task::Poll;

use crate::error::Result;
use crate::library::{self, Call};
use crate::program::Instruction;
use crate::spending::Spending;
use crate::value::{List, MapBuilder};
use crate::{Environment, Error, Host, Program, Value};
use loops::Loop;

type Operand<'a> = Result<Value<'a>>;

/// The programs of one environment on one request. They share the values of its variables.
pub struct Evaluation<'a> {
    environment: &'a Environment,
    spending: Spending<'a>,
    variables: Vec<Option<Operand<'a>>>,
    frame: Frame<'a>,
    /// Those that wait for the value of a variable.
    callers: Vec<Frame<'a>>,
    operands: Vec<Operand<'a>>,
    arguments: Vec<Value<'a>>,
    locals: Vec<Operand<'a>>,
    loops: Vec<Loop<'a>>,
}

#[derive(Clone, Copy, Default)]
struct Frame<'a> {
    instructions: &'a [Instruction],
    next: usize,
    first_local: usize,
    /// The variable that it computes, and the mark of the memory at its start.
    variable: Option<(usize, usize)>,
}

impl<'a> Evaluation<'a> {
    pub fn new(environment: &'a Environment, host: &'a dyn Host, memory_bytes: usize) -> Self {
        Self {
            environment,
            spending: Spending::new(host, memory_bytes),
            variables: vec![None; environment.variables.len()],
            frame: Frame::default(),
            callers: Vec::new(),
            operands: Vec::new(),
            arguments: Vec::new(),
            locals: Vec::new(),
            loops: Vec::new(),
        }
    }

    /// It is pending once each time that the host asks it to yield. After an error that
    /// [ends the evaluation](Error::ends_evaluation), no other program may be run.
    pub async fn run(&mut self, program: &'a Program) -> Result<Value<'a>> {
        self.spending.release(0);
        self.frame = Frame { instructions: &program.instructions, ..Frame::default() };
        poll_fn(|context| {
            let result = self.resume();
            if result.is_pending() {
                context.waker().wake_by_ref();
            }
            result
        })
        .await
    }

    pub async fn holds(&mut self, program: &'a Program) -> Result<bool> {
        truth(self.run(program).await)
    }

    pub async fn json(&mut self, program: &'a Program) -> Result<serde_json::Value> {
        self.run(program).await?.to_json(None, &self.spending)
    }

    fn resume(&mut self) -> Poll<Operand<'a>> {
        while !self.spending.take_yield() {
            let Some(instruction) = self.frame.instructions.get(self.frame.next) else {
                let Some((variable, mark)) = self.frame.variable else { return Poll::Ready(self.pop()) };
                self.variables[variable] = self.operands.last().cloned();
                self.spending.keep(mark);
                self.frame = self.callers.pop().unwrap_or_default();
                continue;
            };
            self.frame.next += 1;
            self.spending.work(1)?;
            self.execute(instruction)?;
        }
        Poll::Pending
    }

    /// Fails only with an error that ends the evaluation.
    fn execute(&mut self, instruction: &'a Instruction) -> Result<()> {
        let result = match instruction {
            Instruction::Constant(value) => Ok(value.borrowed()),
            Instruction::Input(input) => self.spending.host.input(*input),
            Instruction::Variable(index) => match &self.variables[*index] {
                Some(known) => known.clone(),
                None => {
                    self.enter_variable(*index);
                    return Ok(());
                }
            },
            Instruction::Local(position) => self.locals[self.frame.first_local + position].clone(),
            Instruction::Select { field, is_optional } => {
                self.pop().and_then(|operand| access::select(&operand, field, *is_optional, &self.spending))
            }
            Instruction::Has(field) => {
                self.pop().and_then(|operand| access::has(&operand, field)).map(Value::Bool)
            }
            Instruction::Index { is_optional } => self.take_arguments(2).and_then(|()| {
                access::index(&self.arguments[0], &self.arguments[1], *is_optional, &self.spending)
            }),
            Instruction::Call { overloads, operands } => self.take_arguments(*operands).and_then(|()| {
                library::dispatch(overloads, Call { args: &self.arguments, spending: &self.spending })
            }),
            Instruction::List(optional) => self.list(optional),
            Instruction::Map { entries, type_name } => self.map(entries, type_name.as_deref()),
            Instruction::Logical(deciding) => {
                let (right, left) = (truth(self.pop()), truth(self.pop()));
                if right == Ok(*deciding) { right } else { left.and(right) }.map(Value::Bool)
            }
            _ => return self.steer(instruction),
        };
        self.arguments.clear();
        self.push(result)
    }

    /// The instructions that jump or bind.
    fn steer(&mut self, instruction: &Instruction) -> Result<()> {
        match *instruction {
            Instruction::Bind => {
                let value = self.pop();
                self.locals.push(value);
            }
            Instruction::Unbind => drop(self.locals.pop()),
            Instruction::Jump(target) => self.frame.next = target,
            Instruction::JumpIf(deciding, target) => {
                if matches!(self.operands.last(), Some(Ok(Value::Bool(value))) if *value == deciding) {
                    self.frame.next = target;
                }
            }
            Instruction::Branch { otherwise, end } => match truth(self.pop()) {
                Ok(true) => {}
                Ok(false) => self.frame.next = otherwise,
                Err(error) => return self.finish_with(Err(error), end),
            },
            Instruction::Alternative { unwraps, absorbs_errors, end } => match self.pop() {
                Ok(Value::Optional(None)) => {}
                Err(_) if absorbs_errors => {}
                Ok(Value::Optional(Some(value))) if unwraps => {
                    return self.finish_with(Ok((*value).clone()), end);
                }
                other => return self.finish_with(other, end),
            },
            Instruction::BindOptional { end } => match self.pop() {
                Ok(Value::Optional(Some(value))) => self.locals.push(Ok((*value).clone())),
                other @ (Ok(Value::Optional(None)) | Err(_)) => return self.finish_with(other, end),
                Ok(other) => return self.finish_with(Err(unexpected("an optional", &other)), end),
            },
            _ => return self.step_loop(instruction),
        }
        Ok(())
    }

    fn enter_variable(&mut self, index: usize) {
        let frame = Frame {
            instructions: &self.environment.variables[index].program.instructions,
            next: 0,
            first_local: self.locals.len(),
            variable: Some((index, self.spending.mark())),
        };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
    }

    fn list(&mut self, optional: &[bool]) -> Operand<'a> {
        self.take_arguments(optional.len())?;
        let items = self.arguments.drain(..).zip(optional);
        List::build(
            items.filter_map(|(item, is_optional)| present(item, *is_optional).transpose()),
            &self.spending,
        )
    }

    fn map(&mut self, optional: &[bool], type_name: Option<&'a str>) -> Operand<'a> {
        self.take_arguments(2 * optional.len())?;
        let mut map = MapBuilder::new(type_name);
        for (entry, is_optional) in self.arguments.chunks(2).zip(optional) {
            if let Some(value) = present(entry[1].clone(), *is_optional)? {
                map.insert(entry[0].clone(), value, &self.spending)?;
            }
        }
        Ok(map.build())
    }

    fn take_arguments(&mut self, count: usize) -> Result<()> {
        for operand in self.operands.drain(self.operands.len() - count..) {
            self.arguments.push(operand?);
        }
        Ok(())
    }

    fn finish_with(&mut self, result: Operand<'a>, end: usize) -> Result<()> {
        self.frame.next = end;
        self.push(result)
    }

    fn push(&mut self, operand: Operand<'a>) -> Result<()> {
        match operand {
            Err(error) if error.ends_evaluation() => return Err(error),
            operand => self.operands.push(operand),
        }
        Ok(())
    }

    fn pop(&mut self) -> Operand<'a> {
        self.operands.pop().expect("the compiler gives each instruction its operands")
    }
}

fn truth(operand: Operand<'_>) -> Result<bool> {
    match operand? {
        Value::Bool(value) => Ok(value),
        other => Err(unexpected("true or false", &other)),
    }
}

/// The value of an element that may be written with `?`.
fn present(value: Value<'_>, is_optional: bool) -> Result<Option<Value<'_>>> {
    match value {
        _ if !is_optional => Ok(Some(value)),
        Value::Optional(value) => Ok(value.as_deref().cloned()),
        other => Err(unexpected("an optional", &other)),
    }
}

fn unexpected(expected: &str, found: &Value<'_>) -> Error {
    format!("expected {expected}, but found a value of type {}", found.type_name()).into()
}
