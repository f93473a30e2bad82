//! The names that an expression may use.

use crate::types::Type;
use crate::{CompileError, Input, Program, compile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// It refuses what the API server's type checker refuses.
    Kubernetes,
    /// It also takes what is ill-typed and can still be evaluated, such as `[1, 'a']`.
    Lenient,
    /// Lenient, with Kyverno's further functions and its `orValue`, which absorbs errors.
    Kyverno,
}

/// What an expression must evaluate to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Any,
    Bool,
    String,
    StringOrNull,
    JsonPatches,
    ApplyConfiguration,
}

pub struct Environment {
    pub(crate) dialect: Dialect,
    pub(crate) inputs: Vec<Input>,
    pub(crate) variables: Vec<Variable>,
}

pub(crate) struct Variable {
    pub name: String,
    pub program: Program,
}

impl Environment {
    pub fn new(dialect: Dialect, inputs: &[Input]) -> Self {
        Self { dialect, inputs: inputs.to_vec(), variables: Vec::new() }
    }

    /// Adds `variables.NAME` for the expressions that follow. It is evaluated at its first use.
    pub fn declare(&mut self, name: &str, source: &str) -> Result<&Program, CompileError> {
        let mut program = self.compile(source, Expected::Any)?;
        program.result = program.result.of_a_variable();
        self.variables.push(Variable { name: name.to_owned(), program });
        Ok(&self.variables[self.variables.len() - 1].program)
    }

    pub fn compile(&self, source: &str, expected: Expected) -> Result<Program, CompileError> {
        let program = compile::program(self, source)?;
        let allowed = match expected {
            Expected::Bool => vec![Type::Bool],
            Expected::String => vec![Type::String],
            Expected::StringOrNull => vec![Type::String, Type::Null],
            Expected::JsonPatches => vec![Type::list(Type::named("JSONPatch"))],
            Expected::ApplyConfiguration => vec![Type::named("Object")],
            Expected::Any => return Ok(program),
        };
        if self.dialect != Dialect::Kubernetes || allowed.contains(&program.result) {
            return Ok(program);
        }
        let hint = match (expected, &program.result) {
            (Expected::Bool, Type::Dyn) => "; compare it, as in `... == true`",
            (Expected::String | Expected::StringOrNull, Type::Dyn) => "; convert it with string()",
            _ => "",
        };
        Err(format!("it must evaluate to {}, but its type is {}{hint}", allowed[0], program.result).into())
    }
}
