//! Macros: the calls that declare a variable.

use cel::common::ast::{ComprehensionExpr, Expr, IdedExpr, LiteralValue, operators};

use super::{Compiled, Compiler};
use crate::program::{Instruction, LoopKind};
use crate::types::Type;

struct Loop<'a> {
    kind: LoopKind,
    range: &'a IdedExpr,
    variables: Vec<&'a str>,
    filter: Option<&'a IdedExpr>,
    body: &'a IdedExpr,
}

impl<'a> Compiler<'a> {
    /// The parser has expanded these into a general form, in which `map` would copy its result on each turn.
    pub(super) fn standard_macro(&mut self, expanded: &'a ComprehensionExpr) -> Compiled {
        let step = call_of(&expanded.loop_step);
        let (filter, step) = match step {
            Some((operators::CONDITIONAL, [condition, then, _])) => (Some(condition), call_of(then)),
            _ => (None, step),
        };
        let parts = match (&expanded.accu_init.expr, step) {
            (_, Some((operators::LOGICAL_AND, [_, body]))) => Some((LoopKind::All, None, body)),
            (_, Some((operators::LOGICAL_OR, [_, body]))) => Some((LoopKind::Exists, None, body)),
            (Expr::Literal(LiteralValue::Int(_)), _) => filter.map(|body| (LoopKind::ExistsOne, None, body)),
            (_, Some((operators::ADD, [_, IdedExpr { expr: Expr::List(added), .. }]))) => {
                added.elements.first().map(|body| (LoopKind::List, filter, body))
            }
            _ => None,
        };
        let (kind, filter, body) = parts.ok_or_else(|| "wasmgate does not know this macro".to_owned())?;
        self.run_loop(Loop {
            kind,
            range: &expanded.iter_range,
            variables: vec![&expanded.iter_var],
            filter,
            body,
        })
    }

    /// `None` if the call is no macro.
    pub(super) fn library_macro(
        &mut self,
        name: &str,
        target: &'a IdedExpr,
        arguments: &'a [IdedExpr],
    ) -> Option<Compiled> {
        let (kind, variables) = match (name, arguments) {
            ("optMap" | "optFlatMap", [variable, body]) => {
                return Some(self.map_optional(target, variable, body, name == "optMap"));
            }
            ("sortBy", [_, _]) => (LoopKind::SortBy, 1),
            ("all", [_, _, _]) => (LoopKind::All, 2),
            ("exists", [_, _, _]) => (LoopKind::Exists, 2),
            ("existsOne" | "exists_one", [_, _, _]) => (LoopKind::ExistsOne, 2),
            ("transformList", [_, _, _] | [_, _, _, _]) => (LoopKind::List, 2),
            ("transformMap", [_, _, _] | [_, _, _, _]) => (LoopKind::Map, 2),
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => (LoopKind::MapEntries, 2),
            _ => return None,
        };
        let (body, rest) = arguments.split_last()?;
        let names = rest[..variables].iter().map(variable_name).collect::<Compiled<Vec<_>>>();
        let filter = rest.get(variables);
        Some(names.and_then(|variables| self.run_loop(Loop { kind, range: target, variables, filter, body })))
    }

    pub(super) fn bind(
        &mut self,
        variable: &'a IdedExpr,
        value: &'a IdedExpr,
        body: &'a IdedExpr,
    ) -> Compiled {
        let value = self.expression(value)?;
        self.emit(Instruction::Bind);
        self.with_local(variable, value, body)
    }

    fn with_local(&mut self, variable: &'a IdedExpr, value: Type, body: &'a IdedExpr) -> Compiled {
        self.locals.push((variable_name(variable)?, value));
        let result = self.expression(body);
        self.locals.pop();
        self.emit(Instruction::Unbind);
        result
    }

    fn map_optional(
        &mut self,
        target: &'a IdedExpr,
        variable: &'a IdedExpr,
        body: &'a IdedExpr,
        wraps: bool,
    ) -> Compiled {
        let optional = self.expression(target)?;
        let jump = self.reserve();
        let mut result = self.with_local(variable, self.value_of_optional(&optional)?, body)?;
        if wraps {
            result = self.apply("optional.of", false, &[result], jump)?;
        }
        self.instructions[jump] = Instruction::BindOptional { end: self.here() };
        self.value_of_optional(&result).map(|_| result)
    }

    fn run_loop(&mut self, Loop { kind, range, variables, filter, body }: Loop<'a>) -> Compiled {
        let range = self.expression(range)?;
        let outer_locals = self.locals.len();
        let first = self.declare_loop_variables(&range, &variables)?;
        let (start, next) = (self.reserve(), self.reserve());
        if let Some(filter) = filter {
            self.condition(filter)?;
            self.emit(Instruction::Filter { next });
        }
        let result = match kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => {
                self.condition(body).map(|()| Type::Bool)?
            }
            LoopKind::List => Type::list(self.expression(body)?),
            LoopKind::Map => Type::map(first, self.expression(body)?),
            LoopKind::MapEntries => {
                let entries = self.expression(body)?;
                let any_map = Type::map(Type::Unknown, Type::Unknown);
                self.checked(entries.join(&any_map), || format!("expected a map, but the type is {entries}"))?
            }
            LoopKind::SortBy => self.expression(body).map(|_| Type::list(first))?,
        };
        self.emit(Instruction::Collect { next });
        self.locals.truncate(outer_locals);
        let (end, has_two_variables) = (self.here(), variables.len() == 2);
        self.instructions[start] = Instruction::StartLoop { kind, has_two_variables, end };
        self.instructions[next] = Instruction::Next { end };
        Ok(result)
    }

    /// Returns the type of the first.
    fn declare_loop_variables(&mut self, range: &Type, variables: &[&'a str]) -> Compiled {
        let types = match (range, variables) {
            (_, [one, other]) if one == other => return Err(format!("`{one}` is declared twice").into()),
            (Type::List(element), [_]) => [Type::clone(element), Type::Dyn],
            (Type::List(element), _) => [Type::Int, Type::clone(element)],
            (Type::Map(entry), _) => [entry.0.clone(), entry.1.clone()],
            _ => {
                let fault = || format!("a macro needs a list or a map, but the type is {range}");
                [self.checked(range.is_open().then_some(Type::Dyn), fault)?, Type::Dyn]
            }
        };
        self.locals.extend(variables.iter().copied().zip(types.clone()));
        Ok(types[0].clone())
    }
}

fn call_of(expression: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    if let Expr::Call(call) = &expression.expr { Some((&call.func_name, &call.args)) } else { None }
}

fn variable_name(expression: &IdedExpr) -> Compiled<&str> {
    match &expression.expr {
        Expr::Ident(name) => Ok(name),
        _ => Err("a macro's variable must be a simple name".to_owned().into()),
    }
}
