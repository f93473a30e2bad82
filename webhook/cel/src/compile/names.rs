//! Identifiers and field selections.

use cel::common::ast::{Expr, IdedExpr, SelectExpr};

use super::{Compiled, Compiler};
use crate::program::Instruction;
use crate::types::Type;
use crate::value::Text;
use crate::{Dialect, Environment, Input, Value};

const TYPE_NAMES: [&str; 13] = [
    "bool",
    "bytes",
    "double",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

impl<'a> Compiler<'a> {
    pub(super) fn identifier(&mut self, name: &str) -> Compiled {
        if let Some(position) = self.locals.iter().rposition(|(local, _)| *local == name) {
            self.emit(Instruction::Local(position));
            return Ok(self.locals[position].1.clone());
        }
        let name = name.trim_start_matches('.');
        let Environment { inputs, variables, dialect } = self.environment;
        if let Some(&input) = inputs.iter().find(|input| input.name() == name) {
            self.emit(Instruction::Input(input));
            return Ok(if *dialect == Dialect::Kyverno { Type::Dyn } else { Type::of_input(input) });
        }
        self.type_name(name).ok_or_else(|| match name {
            "authorizer" => "wasmgate does not have `authorizer`".to_owned().into(),
            "variables" => "`variables` must be followed by the name of one".to_owned().into(),
            _ => {
                let names =
                    inputs.iter().copied().map(Input::name).chain(variables.first().map(|_| "variables"));
                format!("`{name}` is not defined; the variables are {}", Vec::from_iter(names).join(", "))
                    .into()
            }
        })
    }

    pub(super) fn select(&mut self, select: &'a SelectExpr) -> Compiled {
        let field = &select.field;
        match self.global_name(&select.operand).as_deref() {
            Some("variables") if select.test => {
                self.position_of_variable(field)?;
                self.emit(Instruction::Constant(true.into()));
                return Ok(Type::Bool);
            }
            Some("google.protobuf") => {
                if let Some(found) = self.type_name(&format!("google.protobuf.{field}")) {
                    return Ok(found);
                }
            }
            _ => {}
        }
        if select.test {
            let (start, operand) = (self.here(), self.expression(&select.operand)?);
            let is_undeclared = matches!(operand, Type::Named(_)) && operand.field(field).is_none();
            if is_undeclared && self.environment.dialect == Dialect::Lenient {
                self.fold(start, false.into());
                return Ok(Type::Bool);
            }
            self.emit(Instruction::Has(field.as_str().into()));
            return self.field_of(&operand, field).map(|_| Type::Bool);
        }
        self.field(&select.operand, field, false)
    }

    pub(super) fn field(&mut self, operand: &'a IdedExpr, field: &str, is_optional: bool) -> Compiled {
        if self.global_name(operand).as_deref() == Some("variables") {
            let (start, position) = (self.here(), self.position_of_variable(field)?);
            self.emit(Instruction::Variable(position));
            let found = self.environment.variables[position].program.result.clone();
            return if is_optional { self.apply("optional.of", false, &[found], start) } else { Ok(found) };
        }
        let operand = self.expression(operand)?;
        self.emit(Instruction::Select { field: field.into(), is_optional });
        let found = self.field_of(&operand, field)?;
        Ok(if is_optional && !matches!(operand, Type::Optional(_)) { Type::optional(found) } else { found })
    }

    /// The dotted name that the expression spells, unless it starts with a macro's variable.
    pub(super) fn global_name(&self, expression: &IdedExpr) -> Option<String> {
        match &expression.expr {
            Expr::Ident(name) if self.locals.iter().all(|(local, _)| local != name) => Some(name.clone()),
            Expr::Select(select) if !select.test => {
                Some(format!("{}.{}", self.global_name(&select.operand)?, select.field))
            }
            _ => None,
        }
    }

    fn field_of(&self, operand: &Type, field: &str) -> Compiled {
        let (found, fault) = (operand.field(field), || format!("type {operand} has no field `{field}`"));
        if matches!(operand, Type::Named(_)) {
            Ok(found.ok_or_else(fault)?)
        } else {
            self.checked(found, fault)
        }
    }

    fn position_of_variable(&self, name: &str) -> Compiled<usize> {
        let position = self.environment.variables.iter().rposition(|variable| variable.name == name);
        Ok(position.ok_or_else(|| format!("`variables.{name}` is not defined before this expression"))?)
    }

    fn type_name(&mut self, name: &str) -> Option<Type> {
        let name = TYPE_NAMES.iter().find(|known| **known == name)?;
        self.emit(Instruction::Constant(Value::Type(Text::Borrowed(name))));
        Some(Type::Type)
    }
}
